use std::fmt;

use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::{Current, PooledRecord, Rejection, Variant};

/// An event that no handler took, as `#[on_unhandled]` gets it.
///
/// Unless it is postponed, it becomes a dead letter when it is dropped, and an ask behind it fails as `Unhandled`.
pub struct Unhandled {
    /// A stored event has none.
    event: Option<PooledRecord>,
    name: &'static str,
    actor: ActorId,
    state: Variant,
}

impl Unhandled {
    pub(super) fn new(
        actor: ActorId,
        name: &'static str,
        event: Option<PooledRecord>,
        state: Variant,
    ) -> Self {
        Self {
            name,
            event,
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
                && let Some(slot) = core.slots().get(self.actor)
            {
                match self.event.take() {
                    Some(event) => core.postpone(self.actor, slot, event, self.state),
                    None => core.gate().postpone_unhandled(self.state),
                }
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
