//! The HTTP interface: JSON in, and JSON out.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};
use serde::Deserialize;

use crate::account::{Account, AccountCalls, Statement};
use crate::http::{IdempotencyKey, Problem, events, parse};
use crate::requests::{InsufficientFunds, Line, Name, Order, Receipt};

const MAX_BODY_BYTES: usize = 4096;

#[derive(Clone)]
struct Bank {
    accounts: Entities<Account>,
    timeout: Duration,
}

pub fn router(accounts: Entities<Account>, timeout: Duration) -> Router {
    let deposit =
        |bank, name, key, body: Bytes| submit(bank, name, key, parse(&body).map(Order::Deposit));
    let pay = |bank, name, key, body: Bytes| submit(bank, name, key, parse(&body).map(Order::Pay));
    let set = |bank, name, key, body: Bytes| {
        submit(bank, name, key, parse(&body).map(Order::SetStanding))
    };
    let cancel = |bank, name, key| submit(bank, name, key, Ok(Order::CancelStanding));
    Router::new()
        .route("/accounts/{name}", get(statement))
        .route("/accounts/{name}/lines", get(lines))
        .route("/accounts/{name}/balance", get(balance))
        .route("/accounts/{name}/deposits", post(deposit))
        .route("/accounts/{name}/payments", post(pay))
        .route("/accounts/{name}/standing-order", put(set).delete(cancel))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Bank { accounts, timeout })
}

impl Bank {
    fn account(&self, name: String) -> Result<Entity<Account>, Problem> {
        let name = Name::try_from(name).map_err(Problem::bad_input)?;
        Ok(self.accounts.get(name.as_str()))
    }
}

async fn statement(
    State(bank): State<Bank>,
    Path(name): Path<String>,
) -> Result<Json<Statement>, Problem> {
    Ok(Json(
        bank.account(name)?
            .statement()
            .deadline(bank.timeout)
            .await?,
    ))
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    from: u64,
}

async fn lines(
    State(bank): State<Bank>,
    Path(name): Path<String>,
    Query(start): Query<Start>,
) -> Result<Json<Vec<Line>>, Problem> {
    Ok(Json(
        bank.account(name)?
            .lines(start.from)
            .deadline(bank.timeout)
            .await?,
    ))
}

async fn balance(State(bank): State<Bank>, Path(name): Path<String>) -> Result<Response, Problem> {
    Ok(events(bank.account(name)?.watch_balance()))
}

/// The answer leaves the account only when the order is on disk, with its key.
async fn submit(
    State(bank): State<Bank>,
    Path(name): Path<String>,
    IdempotencyKey(key): IdempotencyKey,
    order: Result<Order, Problem>,
) -> Result<Json<Receipt>, Problem> {
    let receipt = bank
        .account(name)?
        .submit(order?)
        .once(&key)
        .deadline(bank.timeout)
        .await?;
    let declined = |InsufficientFunds| {
        Problem(
            StatusCode::UNPROCESSABLE_ENTITY,
            "the balance does not cover the payment".to_owned(),
        )
    };
    receipt.map(Json).map_err(declined)
}
