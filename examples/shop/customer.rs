//! A customer: a history of purchases, and the right to be forgotten.

use qb_runtime::prelude::*;
use qb_runtime::store::Log;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Key};
use serde::{Deserialize, Serialize};

use crate::order::{OrderCalls, OrderIndexes, Status};
use crate::shop::Shop;

const PAGE_LEN: u64 = 20;
/// A customer with so many orders in a row that were undone is not trusted.
const MAX_UNDONE: u32 = 100;

#[derive(Serialize, Deserialize)]
pub struct Purchase {
    pub order: Key,
    pub status: Status,
    pub cents: u64,
}

#[actor]
pub struct Customer {
    undone_in_a_row: u32,
    history: Log<Purchase>,
    key: Key,
    shop: Shop,
}

#[actor(durable = self.undone_in_a_row, rows = [self.history])]
impl Customer {
    pub fn new(key: &Key, shop: &Shop) -> Self {
        Self {
            undone_in_a_row: 0,
            history: Log::new("history"),
            key: key.clone(),
            shop: shop.clone(),
        }
    }

    #[call(wire)]
    pub fn record(&mut self, purchase: Purchase) {
        self.undone_in_a_row = if purchase.status == Status::Undone {
            self.undone_in_a_row + 1
        } else {
            0
        };
        self.history.push(purchase);
    }

    #[call(wire)]
    pub fn is_trusted(&self) -> bool {
        self.undone_in_a_row < MAX_UNDONE
    }

    #[call(wire)]
    pub fn history(&self, from: u64) -> impl Ask<Reply = Vec<Purchase>> {
        self.history.read(from..from.saturating_add(PAGE_LEN))
    }

    /// Erases the customer's orders, which undoes those that are open, and then the customer. Returns how many there were.
    #[workflow]
    pub async fn erase(flow: Flow<Self>) -> Result<usize, BoxError> {
        let mut count = 0;
        loop {
            let find = |customer: &Self, _| {
                customer
                    .shop
                    .orders
                    .by_customer(customer.key.to_string())
                    .keys()
                    .map(|page| page.keys().to_vec())
            };
            let keys = flow.step("find orders", find).await?;
            if keys.is_empty() {
                flow.update("forget", |_, ctx| ctx.forget()).await?;
                return Ok(count);
            }
            let erase = |key: Key| {
                flow.step("erase order", move |customer, _| {
                    customer.shop.orders.get(&key).erase()
                })
            };
            count += ask::all(keys.into_iter().map(erase)).await?.len();
        }
    }
}
