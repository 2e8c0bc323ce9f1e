//! `POST /reports` on Tokio's default runtime, with the example's bounds and timeout.
//!
//! The task of each request joins the parts itself, so there is no generator actor.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use clap::Args;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::forecast::{Parameters, Report, Series, Trajectory, calculate, plot, render};

const CAPACITY: usize = 4_096;
const BATCH: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Peer {
    /// Make each report within its request's task
    #[arg(long)]
    no_actors: bool,
}

impl Peer {
    pub fn serve(&self) -> Result<()> {
        Runtime::new()?.block_on(async {
            let reports = if self.no_actors {
                post(directly)
            } else {
                post(through_actors).with_state(Arc::new(Actors::start()))
            };
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            println!("listening on {}", listener.local_addr()?);
            Ok(axum::serve(listener, Router::new().route("/reports", reports)).await?)
        })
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
    fn start(handle: impl Fn(Request) -> Reply + Send + 'static) -> Self {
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
