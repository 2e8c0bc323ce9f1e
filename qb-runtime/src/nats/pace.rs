//! Bounds, in bytes, what the bridge has passed on and an actor has not handled yet.
//!
//! A core counts the events that wait for an actor, but not their heap. So a receipt follows the events now and then,
//! and the bridge stays within two receipts of the actor.

use std::future;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::{
    self, Admission, Class, Closed, Core, CoreProtocol, CoreSlot, Demand, Info, Rejection, Route,
};
use crate::sys::{Budget, Permit};

const BYTES_PER_RECEIPT: usize = 2 << 20;

pub struct Pace {
    bytes: usize,
    /// One round of receipts is on its way at a time.
    rounds: Arc<Budget>,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            bytes: 0,
            rounds: Budget::new(1),
        }
    }
}

impl Pace {
    /// Waits until an event with so much JSON may go to `targets`.
    pub async fn keep(&mut self, targets: &[ActorId], bytes: usize) {
        if self.bytes >= BYTES_PER_RECEIPT {
            let (grant, granted) = oneshot::channel();
            let permit = Arc::new(
                match self.rounds.acquire(1, |permit| _ = grant.send(permit)) {
                    Some(permit) => permit,
                    None => granted.await.expect("a budget calls each grant"),
                },
            );
            self.bytes = 0;
            for &target in targets {
                scheduler::send(
                    target,
                    Receipt {
                        _round: permit.clone(),
                    },
                );
            }
        }
        self.bytes += bytes;
    }
}

/// Waits, as any outside producer does, while the actor or its core has no room. Returns the target to put on the event.
pub async fn admit(demand: Demand) -> Result<ActorId, Closed> {
    let mut admission = Admission::new(demand);
    future::poll_fn(|context| admission.poll(context.waker())).await
}

/// Waits in line with the actor's events. Dropping it tells the bridge that the actor has come this far.
struct Receipt {
    _round: Arc<Permit>,
}

impl Payload<CoreProtocol> for Receipt {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, _: Route, _: &Core, _: &CoreSlot) {}

    fn reject(self, _: Route, _: &Rejection) {}
}
