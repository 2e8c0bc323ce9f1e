//! The HTTP interface: JSON in, and JSON out.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;
use qb_runtime::store::Cursor;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::TIMEOUT;
use crate::customer::CustomerCalls;
use crate::http::{IdempotencyKey, Problem, events, parse};
use crate::office::OfficeCalls;
use crate::order::{OrderCalls, OrderIndexes, Status};
use crate::shop::Shop;
use crate::stock::StockCalls;

type Answer = Result<Response, Problem>;
type Name = Path<String>;

pub fn router(shop: Shop) -> Router {
    Router::new()
        .route(
            "/stock/{article}",
            get(|shop: State<Shop>, Path(key): Name| answer(shop.stock.get(key).shelf()))
                .post(supply),
        )
        .route(
            "/customers/{name}",
            delete(|shop: State<Shop>, Path(key): Name| answer(shop.customers.get(key).erase())),
        )
        .route("/customers/{name}/orders", post(checkout))
        .route("/customers/{name}/history", get(history))
        .route("/orders", get(orders))
        .route(
            "/orders/{id}",
            get(|shop: State<Shop>, Path(key): Name| answer(shop.orders.get(key).sheet())),
        )
        .route(
            "/orders/{id}/status",
            get(async |shop: State<Shop>, Path(key): Name| {
                events(shop.orders.get(key).watch_status())
            }),
        )
        .route(
            "/orders/{id}/approval",
            post(|shop: State<Shop>, Path(key): Name| answer(shop.orders.get(key).approve())),
        )
        .route(
            "/orders/{id}/cancellation",
            post(|shop: State<Shop>, Path(key): Name| answer(shop.orders.get(key).cancel())),
        )
        .route(
            "/reports",
            get(|shop: State<Shop>| answer(shop.offices.get("main").reports())),
        )
        .layer(DefaultBodyLimit::max(16 << 10))
        .with_state(shop)
}

async fn answer(ask: impl Ask<Reply: Serialize>) -> Answer {
    Ok(Json(ask.timeout(TIMEOUT).await?).into_response())
}

#[derive(Deserialize)]
struct Supply {
    count: u32,
    cents: u32,
}

async fn supply(
    shop: State<Shop>,
    Path(article): Name,
    IdempotencyKey(key): IdempotencyKey,
    body: Bytes,
) -> Answer {
    let Supply { count, cents } = parse(&body)?;
    answer(shop.stock.get(article).supply(count, cents).once(&key)).await
}

#[derive(Deserialize)]
struct Cart {
    card: String,
    items: BTreeMap<String, u16>,
}

/// A checkout that takes long is answered with 202, and goes on. Sending it again with the same key gives its result.
async fn checkout(
    shop: State<Shop>,
    Path(customer): Name,
    IdempotencyKey(key): IdempotencyKey,
    body: Bytes,
) -> Answer {
    let Cart { card, items } = parse(&body)?;
    if customer.contains(':') || items.is_empty() {
        return Err(Problem::bad_input(
            "a customer's name has no `:`, and an order has at least one item",
        ));
    }
    let id = format!("{customer}:{key}");
    let order = shop.orders.get(&id);
    match order
        .checkout(customer, card, items)
        .once(&key)
        .timeout(TIMEOUT)
        .await
    {
        Ok(cents) => Ok(Json(json!({ "order": id, "cents": cents })).into_response()),
        Err(error) if error.kind() == AskErrorKind::TimedOut => {
            match order.status().timeout(TIMEOUT).await? {
                Status::Unknown => Err(error.into()),
                status => Ok((
                    StatusCode::ACCEPTED,
                    Json(json!({ "order": id, "status": status })),
                )
                    .into_response()),
            }
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    from: u64,
}

async fn history(shop: State<Shop>, Path(customer): Name, Query(start): Query<Start>) -> Answer {
    answer(shop.customers.get(customer).history(start.from)).await
}

#[derive(Deserialize)]
struct Filter {
    status: Status,
    after: Option<Cursor>,
}

async fn orders(shop: State<Shop>, Query(filter): Query<Filter>) -> Answer {
    let page = shop
        .orders
        .by_stage(filter.status.name())
        .after(filter.after)
        .keys();
    answer(page.map(|page| json!({ "orders": page.keys(), "next": page.next() }))).await
}
