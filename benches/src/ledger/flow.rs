//! Three steps with an outside effect, as a workflow and by hand. Each run has a key of its own.

use std::time::Duration;

use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use serde::{Deserialize, Serialize};

const STEPS: [&str; 3] = ["reserve", "charge", "ship"];

fn effect(value: u64) -> impl Ask<Reply = u64> {
    ask::future(async move { value + 1 })
}

#[actor]
#[derive(Default)]
pub struct Order(());

#[actor(durable = self.0)]
impl Order {
    #[workflow]
    pub async fn checkout(flow: Flow<Self>, value: u64) -> Result<u64, BoxError> {
        let mut value = value;
        for name in STEPS {
            value = flow.step(name, move |_, _| effect(value)).await?;
        }
        Ok(value)
    }
}

#[event(reply = u64)]
pub struct Checkout(pub u64);

#[event(wire = "resume")]
#[derive(Serialize, Deserialize)]
struct Resume;

#[actor]
#[derive(Default)]
pub struct ByHand {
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
