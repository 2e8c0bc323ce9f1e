//! An order, and its checkout.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Key};
use serde::{Deserialize, Serialize};

use crate::customer::{CustomerCalls, Purchase};
use crate::shop::Shop;
use crate::stock::StockCalls;

/// An order of this much waits for an approval.
const LARGE_CENTS: u64 = 10_000;
const DAY: Duration = Duration::from_secs(86_400);

/// It stands for a deploy, which would simply have the step or not.
pub static CHECKS_FRAUD: AtomicBool = AtomicBool::new(true);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Unknown,
    Placed,
    AwaitingApproval,
    Shipped,
    Undone,
}

impl Status {
    pub fn name(self) -> &'static str {
        [
            "unknown",
            "placed",
            "awaiting_approval",
            "shipped",
            "undone",
        ][self as usize]
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheet {
    pub status: Status,
    /// `None` once the customer is being erased.
    customer: Option<String>,
    pub items: BTreeMap<String, u16>,
    pub cents: u64,
    is_approved: bool,
    is_cancelled: bool,
}

#[actor]
pub struct Order {
    sheet: Sheet,
    key: Key,
    shop: Shop,
}

#[actor(durable = self.sheet)]
impl Order {
    pub fn new(key: &Key, shop: &Shop) -> Self {
        Self {
            sheet: Sheet::default(),
            key: key.clone(),
            shop: shop.clone(),
        }
    }

    /// Returns what was charged.
    #[workflow]
    pub async fn checkout(
        flow: Flow<Self>,
        customer: String,
        card: String,
        items: BTreeMap<String, u16>,
    ) -> Result<u64, BoxError> {
        let sheet = Sheet {
            status: Status::Placed,
            customer: Some(customer),
            items: items.clone(),
            ..Sheet::default()
        };
        flow.update("place", |order, _| order.place(sheet))
            .await??;
        flow.undo_update("close", |order, _| order.close(Status::Undone));

        let reserve = |(article, count): (String, u16)| {
            let (same, name) = (article.clone(), article.clone());
            flow.step("reserve", move |order, _| {
                order.shop.stock.get(&article).reserve(count)
            })
            .undo("release", move |order, _, price| {
                price.map(|_| order.shop.stock.get(&same).release(count))
            })
            .map(move |price| price.ok_or(format!("there is too little of {name:?}")))
        };
        let prices = ask::all(items.into_iter().map(reserve)).await?;
        let cents = prices.into_iter().sum::<Result<u64, _>>()?;

        if CHECKS_FRAUD.load(Ordering::Relaxed) && flow.added("fraud check") {
            let is_trusted = flow.step("fraud check", |order, _| {
                order
                    .shop
                    .customers
                    .get(order.sheet.customer.clone().unwrap_or_default())
                    .is_trusted()
            });
            is_trusted
                .await?
                .then_some(())
                .ok_or("the customer is not trusted")?;
        }

        // A charge may be made without an answer, so its undo comes first.
        flow.undo("refund", |order, id| order.shop.provider.refund(id.run()));
        let charge = flow.step("charge", move |order, id| {
            order.shop.provider.charge(id.run(), card.clone(), cents)
        });
        charge.await?.then_some(()).ok_or("the card was declined")?;

        if cents >= LARGE_CENTS {
            flow.update("hold", |order, _| {
                order.sheet.status = Status::AwaitingApproval
            })
            .await?;
            flow.until("approval", |order| order.sheet.is_approved)
                .timeout(DAY)
                .await?;
        }
        flow.update("ship", move |order, _| order.ship(cents))
            .await??;
        Ok(cents)
    }

    #[call(wire)]
    pub fn approve(&mut self) -> Status {
        self.sheet.is_approved |= self.is_open();
        self.sheet.status
    }

    /// Unless it has been shipped, it is undone.
    #[call(wire)]
    pub fn cancel(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> Status {
        self.sheet.is_cancelled |= self.is_open();
        ctx.cancel_workflow("checkout");
        self.sheet.status
    }

    #[call(wire)]
    pub fn erase(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> Status {
        (self.sheet.customer, self.sheet.is_cancelled) = (None, true);
        ctx.forget();
        self.sheet.status
    }

    #[call(wire)]
    pub fn sheet(&self) -> Sheet {
        self.sheet.clone()
    }

    #[call(wire, watch)]
    pub fn status(&self) -> Status {
        self.sheet.status
    }

    #[index]
    pub fn stage(&self) -> Option<&'static str> {
        Some(self.sheet.status.name())
    }

    #[index]
    pub fn customer(&self) -> Option<String> {
        self.sheet.customer.clone()
    }

    fn is_open(&self) -> bool {
        matches!(self.sheet.status, Status::Placed | Status::AwaitingApproval)
    }

    /// An idempotency key is forgotten after a day, and its order is not.
    fn place(&mut self, sheet: Sheet) -> Result<(), String> {
        (self.sheet.status == Status::Unknown)
            .then(|| self.sheet = sheet)
            .ok_or("the order has been placed before".to_owned())
    }

    /// Its sends are stored with the turn, so all of this happens or none.
    fn ship(&mut self, cents: u64) -> Result<(), String> {
        if self.sheet.is_cancelled {
            return Err("the order was cancelled".to_owned());
        }
        for (article, &count) in &self.sheet.items {
            self.shop.stock.get(article).ship(count);
        }
        self.sheet.cents = cents;
        self.close(Status::Shipped);
        Ok(())
    }

    fn close(&mut self, status: Status) {
        self.sheet.status = status;
        if let Some(customer) = &self.sheet.customer {
            self.shop.customers.get(customer).record(Purchase {
                order: self.key.clone(),
                status,
                cents: self.sheet.cents,
            });
        }
    }
}
