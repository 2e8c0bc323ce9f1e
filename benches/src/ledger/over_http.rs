//! payments and flow behind axum, under wrk. The routes are those that Restate gives its services.

use std::env;
use std::net::TcpListener;
use std::process::Command;

use anyhow::{Result, ensure};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use qb_runtime::prelude::*;
use qb_runtime::{Entities, Store};
use serde::Serialize;

use super::flow::{ByHand, Checkout, Order, OrderCalls};
use crate::http::{Server, Wrk};

#[derive(Clone, Copy, strum::Display)]
pub enum Request {
    #[strum(to_string = "payments")]
    Payment,
    #[strum(to_string = "flow")]
    Flow,
    FlowByHand,
}

#[actor]
struct Account {
    balance: i64,
    accounts: Entities<Account>,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire)]
    fn pay(&mut self, to: u64) -> i64 {
        self.balance -= 1;
        self.accounts.get(to).credit(1);
        self.balance
    }

    #[call(wire)]
    fn credit(&mut self, amount: i64) {
        self.balance += amount;
    }
}

#[derive(clap::Args)]
pub struct Service {
    /// A SQLite file or a Postgres URL
    store: String,
}

async fn answer<T: Serialize>(ask: impl Ask<Reply = T>) -> Result<Json<T>, StatusCode> {
    ask.await
        .map(Json)
        .or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

impl Service {
    pub fn serve(&self) -> Result<()> {
        let store = match self.store.starts_with("postgres://") {
            true => Store::postgres(&self.store)?,
            false => Store::sqlite(&self.store)?,
        };
        // The other CPU is the store's and wrk's.
        let engine = Engine::builder().cores(1).tokio_on_cores().start()?;
        let accounts = engine
            .entities("accounts")
            .store(&store)
            .start(|me| Account {
                balance: 0,
                accounts: me.entities(),
            })?;
        let orders = engine
            .entities("orders")
            .store(&store)
            .start(|_| Order::default())?;
        let by_hand = engine
            .entities("by-hand")
            .store(&store)
            .start(|_| ByHand::default())?;
        let pay = move |Path(from): Path<u64>, Json(to)| answer(accounts.get(from).pay(to));
        let checkout = move |Json(key): Json<u64>| answer(orders.get(key).checkout(key));
        let checkout_by_hand =
            move |Json(key): Json<u64>| answer(by_hand.get(key).ask(Checkout(key)));
        let routes = Router::new()
            .route("/Account/{key}/pay", post(pay))
            .route("/Order/checkout", post(checkout))
            .route("/ByHand/checkout", post(checkout_by_hand));
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        engine.serve(listener, move |listener, _| {
            axum::serve(listener, routes.clone())
        })?;
        println!("listening on {address}");
        Ok(engine.join().into_result()?)
    }
}

pub fn start(store: &str) -> Result<Server> {
    Server::start(Command::new(env::current_exe()?).args(["durable-service", store]))
}

/// For a server that has had no payment.
pub fn check(server: &Server) -> Result<()> {
    let answers = [
        server.post("/Account/1/pay", "2")?,
        server.post("/Order/checkout", "4")?,
    ];
    ensure!(answers == ["-1", "7"], "the answers are {answers:?}");
    Ok(())
}

/// Requests a second. A payment is between two of 10,000 accounts, and each run has a key of its own.
pub fn rate(server: &Server, request: Request, connections: u32, seconds: u32) -> Result<f64> {
    let (path, body) = match request {
        Request::Payment => (
            "'/Account/' .. math.random(10000) .. '/pay'",
            "math.random(10000)",
        ),
        Request::Flow => ("'/Order/checkout'", "number"),
        Request::FlowByHand => ("'/ByHand/checkout'", "number"),
    };
    let first = fastrand::u32(..1_000_000);
    let script = format!(
        "local number = {first} * 1e7
        math.randomseed({first})
        wrk.headers['Content-Type'] = 'application/json'
        function request()
            number = number + 1
            return wrk.format('POST', {path}, nil, string.format('%d', {body}))
        end"
    );
    Ok(Wrk::with_script(&script, None)?
        .load(server, connections, seconds)?
        .per_second)
}
