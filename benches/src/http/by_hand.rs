//! The services on Tokio alone. Reports have the example's bounds and timeout.
//!
//! The task of each request joins the parts itself, so there is no generator actor.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::KEYS;
use super::forecast::{Parameters, Report, Series, Trajectory, calculate, plot, render};
use crate::http_rates::Service;

const CAPACITY: usize = 4_096;
const BATCH: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(2);

pub fn without_actors(service: Service) -> Router {
    match service {
        Service::Keyed => {
            let carts = Arc::from_iter((0..KEYS).map(|_| AtomicU64::new(0)));
            let add = async |State(carts): State<Arc<[AtomicU64]>>, Path(key): Path<usize>| {
                Json(carts[key].fetch_add(1, Relaxed) + 1)
            };
            Router::new().route("/carts/{key}", post(add).with_state(carts))
        }
        Service::Gather => Router::new().route(
            "/quotes/{item}",
            post(async |Path(item): Path<u64>| Json(item * 6)),
        ),
        Service::Report => Router::new().route("/reports", post(directly)),
    }
}

/// The carts are all there from the start, so a key needs no map and no lock.
pub fn with_actors(service: Service) -> Router {
    match service {
        Service::Keyed => {
            let cart = |mut count| {
                Actor::start(move |()| {
                    count += 1;
                    count
                })
            };
            let carts = Arc::from_iter([0; KEYS].map(cart));
            let add = async |State(carts): State<Arc<[Actor<(), u64>]>>, Path(key): Path<usize>| {
                carts[key].ask(()).await.map(Json)
            };
            Router::new().route("/carts/{key}", post(add).with_state(carts))
        }
        Service::Gather => {
            let suppliers =
                Arc::new([1, 2, 3].map(|factor| Actor::start(move |item| item * factor)));
            let quote = async |State(all): State<Arc<[Actor<u64, u64>; 3]>>,
                               Path(item): Path<u64>| {
                let parts = tokio::try_join!(all[0].ask(item), all[1].ask(item), all[2].ask(item));
                parts.map(|(goods, freight, duty)| Json(goods + freight + duty))
            };
            Router::new().route("/quotes/{item}", post(quote).with_state(suppliers))
        }
        Service::Report => Router::new().route(
            "/reports",
            post(through_actors).with_state(Arc::new(Actors::start())),
        ),
    }
}

async fn directly(body: Bytes) -> Result<Json<Report>, StatusCode> {
    let series = parse(body)?;
    let (parameters, trajectory) = (calculate(&series.values), plot(&series.values));
    Ok(Json(render(series.name, parameters, trajectory)))
}

async fn through_actors(
    State(actors): State<Arc<Actors>>,
    body: Bytes,
) -> Result<Json<Report>, StatusCode> {
    let report = timeout(TIMEOUT, actors.report(parse(body)?)).await;
    report.or(Err(StatusCode::GATEWAY_TIMEOUT))?.map(Json)
}

fn parse(body: Bytes) -> Result<Series, StatusCode> {
    let series = serde_json::from_slice(&body).ok();
    series
        .filter(Series::is_valid)
        .ok_or(StatusCode::BAD_REQUEST)
}

struct Actors {
    calculator: Actor<Vec<f64>, Parameters>,
    plotter: Actor<Vec<f64>, Trajectory>,
    renderer: Actor<(String, Parameters, Trajectory), Report>,
}

impl Actors {
    fn start() -> Self {
        Self {
            calculator: Actor::start(|values: Vec<f64>| calculate(&values)),
            plotter: Actor::start(|values: Vec<f64>| plot(&values)),
            renderer: Actor::start(|(name, parameters, trajectory)| {
                render(name, parameters, trajectory)
            }),
        }
    }

    async fn report(&self, Series { name, values }: Series) -> Result<Report, StatusCode> {
        let (parameters, trajectory) = tokio::try_join!(
            self.calculator.ask(values.clone()),
            self.plotter.ask(values)
        )?;
        self.renderer.ask((name, parameters, trajectory)).await
    }
}

struct Actor<Request, Reply>(mpsc::Sender<(Request, oneshot::Sender<Reply>)>);

impl<Request: Send + 'static, Reply: Send + 'static> Actor<Request, Reply> {
    fn start(mut handle: impl FnMut(Request) -> Reply + Send + 'static) -> Self {
        let (address, mut mailbox) = mpsc::channel::<(_, oneshot::Sender<_>)>(CAPACITY);
        tokio::spawn(async move {
            let mut batch = Vec::with_capacity(BATCH);
            while mailbox.recv_many(&mut batch, BATCH).await > 0 {
                for (request, asker) in batch.drain(..) {
                    // The client may have hung up.
                    _ = asker.send(handle(request));
                }
            }
        });
        Self(address)
    }

    async fn ask(&self, request: Request) -> Result<Reply, StatusCode> {
        let (asker, reply) = oneshot::channel();
        self.0
            .try_send((request, asker))
            .or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
        reply.await.or(Err(StatusCode::INTERNAL_SERVER_ERROR))
    }
}
