//! A WebSocket, reqwest and sqlx work unchanged on qb's cores, in tasks and in handlers.
#![cfg(feature = "defaults")]

#[path = "../../../tests/postgres_fixture/mod.rs"]
mod postgres_fixture;

use axum::Router;
use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::routing::get;
use futures_util::{SinkExt, StreamExt};
use qb_runtime::prelude::*;
use sqlx::PgPool;

use crate::postgres_fixture::Postgres;

#[actor]
struct Adder(PgPool);

#[actor]
impl Adder {
    #[call]
    async fn add_one(&self, number: i32) -> i32 {
        sqlx::query_scalar("SELECT $1 + 1")
            .bind(number)
            .fetch_one(&self.0)
            .await
            .unwrap()
    }

    #[call]
    fn fetch(&self, url: String) -> impl Ask<Reply = String> {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        ask::try_future(async move { client.get(url).send().await?.text().await })
    }
}

#[test]
fn a_request_and_a_websocket_reach_postgres_through_an_actor() {
    let postgres = Postgres::start().unwrap();
    let (url, engine) = (
        postgres.new_url(),
        Engine::builder().cores(2).tokio_on_cores().start().unwrap(),
    );
    let pool = engine.spawn_task_on(1, async move || PgPool::connect(&url).await);
    let adder = engine.spawn(Adder(pool.wait().unwrap().unwrap()));
    let count = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket| {
            while let Some(Ok(Message::Text(number))) = socket.recv().await {
                let next = adder.add_one(number.parse().unwrap()).await.unwrap();
                socket.send(next.to_string().into()).await.unwrap();
            }
        })
    };
    let routes = Router::new()
        .route(
            "/",
            get(async move || adder.add_one(41).await.unwrap().to_string()),
        )
        .route("/count", get(count));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    engine
        .serve(listener, move |listener, stop| {
            axum::serve(listener, routes.clone()).with_graceful_shutdown(stop)
        })
        .unwrap();

    for _ in 0..4 {
        assert_eq!(
            adder.fetch(format!("http://{address}/")).wait().unwrap(),
            "42"
        );
    }
    let client = engine.spawn_task_on(0, async move || {
        let (mut socket, _) = tokio_tungstenite::connect_async(format!("ws://{address}/count"))
            .await
            .unwrap();
        let mut number = "0".to_owned();
        for _ in 0..100 {
            socket.send(number.into()).await.unwrap();
            number = socket.next().await.unwrap().unwrap().to_string();
        }
        number
    });
    assert_eq!(client.wait().unwrap(), "100");
    engine.shutdown().into_result().unwrap();
}
