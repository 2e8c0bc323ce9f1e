//! A provider of payments over HTTP that is slow, and fails before or after it has acted. And a client for it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use qb_runtime::BoxAsk;
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::provider::Provider;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Charge {
    card: String,
    cents: u64,
    #[serde(default)]
    is_refunded: bool,
}

#[derive(Default)]
struct Mock {
    charges: Mutex<BTreeMap<String, Charge>>,
    requests: AtomicU64,
}

pub fn router() -> Router {
    let list = async |State(mock): State<Arc<Mock>>| Json(mock.charges.lock().unwrap().clone());
    Router::new()
        .route("/charges", get(list))
        .route("/charges/{id}", put(charge).delete(refund))
        .with_state(Arc::default())
}

impl Mock {
    async fn unreliably<T>(
        &self,
        act: impl FnOnce(&mut BTreeMap<String, Charge>) -> T,
    ) -> Result<Json<T>, StatusCode> {
        let number = self.requests.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(number * 37 % 100)).await;
        let answer = (number % 10 != 3).then(|| act(&mut self.charges.lock().unwrap()));
        answer
            .filter(|_| number % 10 != 7)
            .map(Json)
            .ok_or(StatusCode::SERVICE_UNAVAILABLE)
    }
}

async fn charge(
    State(mock): State<Arc<Mock>>,
    Path(id): Path<String>,
    Json(charge): Json<Charge>,
) -> Result<Json<bool>, StatusCode> {
    match &*charge.card {
        "stuck" => Err(StatusCode::BAD_GATEWAY),
        "declined" => Ok(Json(false)),
        _ => {
            mock.unreliably(|charges| !charges.entry(id).or_insert(charge).is_refunded)
                .await
        }
    }
}

async fn refund(
    State(mock): State<Arc<Mock>>,
    Path(id): Path<String>,
) -> Result<Json<()>, StatusCode> {
    mock.unreliably(|charges| charges.entry(id).or_default().is_refunded = true)
        .await
}

pub struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    pub fn new(url: String) -> reqwest::Result<Self> {
        Ok(Self {
            http: reqwest::Client::builder()
                .no_proxy()
                .timeout(Duration::from_secs(2))
                .build()?,
            url,
        })
    }
}

fn send<T: serde::de::DeserializeOwned + Send + 'static>(
    request: reqwest::RequestBuilder,
) -> BoxAsk<T> {
    ask::try_future(async { request.send().await?.error_for_status()?.json().await }).boxed()
}

impl Provider for Client {
    fn charge(&self, id: String, card: String, cents: u64) -> BoxAsk<bool> {
        send(
            self.http
                .put(format!("{}/charges/{id}", self.url))
                .json(&Charge {
                    card,
                    cents,
                    is_refunded: false,
                }),
        )
    }

    fn refund(&self, id: String) -> BoxAsk<()> {
        send(self.http.delete(format!("{}/charges/{id}", self.url)))
    }
}
