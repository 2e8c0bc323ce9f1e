//! The HTTP interface: JSON in, and JSON out.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, Entities, Entity};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::account::{Account, AccountCalls, Statement};
use crate::requests::{Name, Order, Receipt, Refusal, RequestId};

const MAX_BODY_BYTES: usize = 4096;

#[derive(Clone)]
struct Bank {
    accounts: Entities<Account>,
    timeout: Duration,
}

pub fn router(accounts: Entities<Account>, timeout: Duration) -> Router {
    let set = |bank, name, body| submit(bank, name, body, Order::SetStanding);
    let cancel = |bank, name, body| submit(bank, name, body, |()| Order::CancelStanding);
    Router::new()
        .route("/accounts/{name}", get(statement))
        .route(
            "/accounts/{name}/deposits",
            post(|bank, name, body| submit(bank, name, body, Order::Deposit)),
        )
        .route(
            "/accounts/{name}/payments",
            post(|bank, name, body| submit(bank, name, body, Order::Pay)),
        )
        .route("/accounts/{name}/standing-order", put(set).delete(cancel))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Bank { accounts, timeout })
}

impl Bank {
    fn account(&self, name: String) -> Result<Entity<Account>, Problem> {
        let name = Name::try_from(name).map_err(Problem::BadInput)?;
        Ok(self.accounts.get(name.as_str()))
    }
}

async fn statement(
    State(bank): State<Bank>,
    Path(name): Path<String>,
) -> Result<Json<Statement>, Problem> {
    let statement = bank.account(name)?.statement().deadline(bank.timeout);
    Ok(Json(statement.await.map_err(Problem::NoAnswer)?))
}

#[derive(Deserialize)]
struct Body<T> {
    id: RequestId,
    #[serde(flatten)]
    details: T,
}

/// The answer leaves the account only when the order is on disk.
async fn submit<T: DeserializeOwned>(
    State(bank): State<Bank>,
    Path(name): Path<String>,
    body: Bytes,
    order: fn(T) -> Order,
) -> Result<Json<Receipt>, Problem> {
    // Unlike the `Json` extractor, this takes a body that `curl -d` labels as a form.
    let Body { id, details } =
        serde_json::from_slice(&body).map_err(|error| Problem::BadInput(error.to_string()))?;
    let answer = bank.account(name)?.submit(id, order(details));
    let answer = answer.deadline(bank.timeout).await;
    let receipt = answer.map_err(Problem::NoAnswer)?;
    receipt.map(Json).map_err(Problem::Refused)
}

enum Problem {
    BadInput(String),
    Refused(Refusal),
    NoAnswer(AskError),
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, message) = match self {
            Self::BadInput(why) => (StatusCode::BAD_REQUEST, why),
            Self::Refused(Refusal::InsufficientFunds) => (
                StatusCode::UNPROCESSABLE_ENTITY,
                "the balance does not cover the payment".to_owned(),
            ),
            Self::Refused(Refusal::IdReused) => (
                StatusCode::CONFLICT,
                "this id has been used for a different order: choose a new one".to_owned(),
            ),
            Self::NoAnswer(error) => (status_of(error.kind()), error.to_string()),
        };
        (status, Json(json!({ "error": message }))).into_response()
    }
}

/// After any of these, the client finds out what became of its order by sending it again with the same id.
fn status_of(kind: AskErrorKind) -> StatusCode {
    match kind {
        // This attempt surely had no effect.
        AskErrorKind::Unavailable | AskErrorKind::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        // It may have had one.
        AskErrorKind::Uncertain | AskErrorKind::TimedOut | AskErrorKind::Gone => {
            StatusCode::GATEWAY_TIMEOUT
        }
        // The account has failed, as it does when its stored state cannot be read.
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
