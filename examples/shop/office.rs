//! The nightly job: at 02:00 local time it counts the orders that have been shipped.

use std::time::SystemTime;

use jiff::{Zoned, civil::time};
use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::store::Map;
use qb_runtime::workflow::Flow;

use crate::order::{OrderIndexes, Status};
use crate::shop::Shop;

#[actor]
pub struct Office {
    is_open: bool,
    /// By date.
    shipped: Map<String, u64>,
    shop: Shop,
}

/// On a day without that hour, it is the hour after.
fn next_two_o_clock(now: SystemTime) -> Result<SystemTime, jiff::Error> {
    let now = Zoned::try_from(now)?;
    let on = |day: jiff::civil::Date| {
        day.to_datetime(time(2, 0, 0, 0))
            .to_zoned(now.time_zone().clone())
    };
    let today = on(now.date())?;
    Ok(if today > now {
        today
    } else {
        on(now.date().tomorrow()?)?
    }
    .into())
}

#[actor(durable = self.is_open, rows = [self.shipped])]
impl Office {
    pub fn new(shop: &Shop) -> Self {
        Self {
            is_open: false,
            shipped: Map::new("shipped"),
            shop: shop.clone(),
        }
    }

    /// Each start of the program calls it.
    #[call(wire)]
    pub fn open(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        if !std::mem::replace(&mut self.is_open, true) {
            Self::plan_next_night(ctx);
        }
    }

    #[workflow]
    async fn close_day(flow: Flow<Self>) -> Result<(), BoxError> {
        flow.update("plan", |_, ctx| Self::plan_next_night(ctx))
            .await?;
        let count = flow
            .step("count", |office, _| {
                office.shop.orders.by_stage(Status::Shipped.name()).count()
            })
            .await?;
        let report = move |office: &mut Self, ctx: &mut Ctx<Self>| {
            let date = Zoned::try_from(ctx.system_time())
                .map_err(|error| error.to_string())?
                .date();
            office.shipped.insert(date.to_string(), count);
            Ok::<_, String>(())
        };
        Ok(flow.update("report", report).await??)
    }

    #[call(wire)]
    pub fn reports(&self) -> Vec<(String, u64)> {
        self.shipped
            .iter()
            .map(|(date, count)| (date.clone(), *count))
            .collect()
    }

    fn plan_next_night(ctx: &mut Ctx<Self>) {
        match next_two_o_clock(ctx.system_time()) {
            Ok(time) => ctx.remind_at("nightly", time, OfficeCloseDay),
            Err(error) => ctx.fail(error),
        }
    }
}
