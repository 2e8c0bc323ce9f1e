//! Bounds, in bytes, what the bridge has passed on and an actor has not handled yet.
//!
//! A core counts the events that wait for an actor, but not their heap. So a receipt follows the events now and then,
//! and the bridge stays within two receipts of the actor.

use std::future;
use std::mem;

use tokio::sync::oneshot;

use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::{
    self, Admission, Class, Closed, Core, CoreProtocol, CoreSlot, Demand, Info, Rejection, Route,
};

const BYTES_PER_RECEIPT: usize = 2 << 20;

#[derive(Default)]
pub struct Pace {
    bytes: usize,
    receipts: Vec<oneshot::Receiver<()>>,
}

impl Pace {
    /// Waits until an event with so much JSON may go to `targets`.
    pub async fn keep(&mut self, targets: &[ActorId], bytes: usize) {
        if self.bytes >= BYTES_PER_RECEIPT {
            self.bytes = 0;
            let receipts = targets.iter().map(|&target| {
                let (sender, receipt) = oneshot::channel();
                scheduler::send(target, Receipt { _sender: sender });
                receipt
            });
            for earlier in mem::replace(&mut self.receipts, receipts.collect()) {
                _ = earlier.await;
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
    _sender: oneshot::Sender<()>,
}

impl Payload<CoreProtocol> for Receipt {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, _: Route, _: &Core, _: &CoreSlot) {}

    fn reject(self, _: Route, _: &Rejection) {}
}
