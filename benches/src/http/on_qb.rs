//! keyed and gather on qb's cores.

use std::net::TcpListener;

use anyhow::{Result, bail};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use qb_runtime::prelude::*;

use crate::http_rates::Service;

#[actor]
struct Cart(u64);

#[actor]
impl Cart {
    #[call]
    fn add(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[actor]
struct Supplier(u64);

#[actor]
impl Supplier {
    #[call]
    fn price(&self, item: u64) -> u64 {
        item * self.0
    }
}

#[actor(aggregate)]
struct Quote {
    goods: u64,
    freight: u64,
    duty: u64,
}

async fn answer(ask: impl Ask<Reply = u64>) -> Result<Json<u64>, StatusCode> {
    ask.await
        .map(Json)
        .or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

pub fn serve(service: Service, listener: TcpListener) -> Result<()> {
    let engine = Engine::builder().tokio_on_cores().start()?;
    let routes = match service {
        Service::Keyed => {
            let carts = engine.entities("carts").start(|_| Cart(0))?;
            Router::new().route(
                "/carts/{key}",
                post(move |Path(key): Path<u64>| answer(carts.get(key).add())),
            )
        }
        Service::Gather => {
            let [goods, freight, duty] = [1, 2, 3].map(|factor| engine.spawn(Supplier(factor)));
            let quote = move |Path(item): Path<u64>| {
                let parts = Quote::gather()
                    .goods(goods.price(item))
                    .freight(freight.price(item))
                    .duty(duty.price(item));
                answer(parts.map(|quote| quote.goods + quote.freight + quote.duty))
            };
            Router::new().route("/quotes/{item}", post(quote))
        }
        Service::Report => bail!("the example serves reports"),
    };
    engine.serve(listener, move |listener, _| {
        axum::serve(listener, routes.clone())
    })?;
    Ok(engine.join().into_result()?)
}
