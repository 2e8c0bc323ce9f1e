use std::fmt;

use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::{Current, PooledRecord, Rejection, Variant};

/// An event that no handler took, as `#[on_unhandled]` gets it.
///
/// Unless it is postponed, it becomes a dead letter when it is dropped, and an ask behind it fails as `Unhandled`.
pub struct Unhandled {
    event: Option<PooledRecord>,
    name: &'static str,
    actor: ActorId,
    state: Variant,
}

impl Unhandled {
    pub(super) fn new(actor: ActorId, event: PooledRecord, state: Variant) -> Self {
        Self {
            name: event.info().event().unwrap_or_default(),
            event: Some(event),
            actor,
            state,
        }
    }

    /// The name of the event's type.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Keeps the event until the actor's state field changes to another variant.
    ///
    /// Postponed events are then offered again in order, ahead of newer ones. They do not count against a capacity.
    pub fn postpone(mut self) {
        Current::with(|core| {
            if let Some(core) = core
                && let Some(slot) = core.slots.get(self.actor)
                && let Some(event) = self.event.take()
            {
                core.postpone(self.actor, slot, event, self.state);
            }
        });
    }
}

impl Drop for Unhandled {
    fn drop(&mut self) {
        if let Some(event) = self.event.take() {
            event.open(|record| Rejection::because(DeadLetterReason::Unhandled).apply(record));
        }
    }
}

impl fmt::Debug for Unhandled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unhandled").field(&self.name).finish()
    }
}
