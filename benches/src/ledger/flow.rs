//! Three steps with an outside effect, as a workflow and by hand. Each run has a key of its own.

use std::time::Duration;

use anyhow::Result;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Store};
use serde::{Deserialize, Serialize};

use super::load::Load;

const STEPS: [&str; 3] = ["reserve", "charge", "ship"];

fn effect(value: u64) -> impl Ask<Reply = u64> {
    ask::future(async move { value + 1 })
}

#[actor]
struct Order(());

#[actor(durable = self.0)]
impl Order {
    #[workflow]
    async fn checkout(flow: Flow<Self>, value: u64) -> Result<u64, BoxError> {
        let mut value = value;
        for name in STEPS {
            value = flow.step(name, move |_, _| effect(value)).await?;
        }
        Ok(value)
    }
}

#[event(reply = u64)]
struct Checkout(u64);

#[event(wire = "resume")]
#[derive(Serialize, Deserialize)]
struct Resume;

#[actor]
struct ByHand {
    /// Steps that are done, and the last one's answer.
    progress: (usize, u64),
    asker: Option<Reply<u64>>,
}

#[actor(durable = self.progress)]
impl ByHand {
    #[on]
    fn checkout(&mut self, Checkout(value): Checkout, reply: Reply<u64>, ctx: &mut Ctx<Self>) {
        (self.progress, self.asker) = ((0, value), Some(reply));
        self.resume(Resume, ctx);
    }

    #[on]
    fn resume(&mut self, _: Resume, ctx: &mut Ctx<Self>) {
        let (step, value) = self.progress;
        if step == STEPS.len() {
            ctx.cancel_reminder("guard");
            self.asker
                .take()
                .into_iter()
                .for_each(|asker| asker.send(value));
            return;
        }
        ctx.remind("guard", Duration::from_secs(30), Resume);
        effect(value).on_reply(ctx, move |order, answer, ctx| {
            if let (Ok(value), true) = (answer, order.progress.0 == step) {
                order.progress = (step + 1, value);
                order.resume(Resume, ctx);
            }
        });
    }
}

fn is_right(number: u64) -> impl Fn(u64) -> bool + Clone {
    move |value| value == number + STEPS.len() as u64
}

pub fn as_workflow(store: &Store, runs: u64, in_flight: usize) -> Result<Duration> {
    let load = Load::new()?;
    let orders = load
        .engine
        .entities("orders")
        .store(store)
        .start(|_| Order(()))?;
    let time = load.run(0..runs, in_flight, move |number| {
        orders.get(number).checkout(number).map(is_right(number))
    })?;
    load.finish()?;
    Ok(time)
}

pub fn by_hand(store: &Store, runs: u64, in_flight: usize) -> Result<Duration> {
    let load = Load::new()?;
    let orders = load
        .engine
        .entities("orders")
        .store(store)
        .start(|_| ByHand {
            progress: (0, 0),
            asker: None,
        })?;
    let time = load.run(0..runs, in_flight, move |number| {
        orders
            .get(number)
            .ask(Checkout(number))
            .map(is_right(number))
    })?;
    load.finish()?;
    Ok(time)
}
