//! An entity may answer only while no other process can have it: its store has the claim, or its host the shard's lease.

use std::cell::{RefCell, RefMut};

use super::storage::{DurableEntity, DurableStorage};
use crate::outcome::{ActorId, AskError, AskErrorKind, Unconfirmed};
use crate::scheduler::{Core, Output, Rejection};

pub const LOST: &str =
    "its host has lost its lease, so what it had in hand may or may not have had an effect";

pub fn no_lease() -> Rejection {
    Rejection::gone(None).with_error(AskError::explained(
        AskErrorKind::Uncertain,
        format!("has no answer: {LOST}"),
    ))
}

fn no_claim() -> Rejection {
    Rejection::gone(None).with_error(AskError::explained(
        AskErrorKind::Uncertain,
        "has no answer: this process has been cut off from the store, so another may have its entities",
    ))
}

impl DurableStorage {
    /// Lets output go whose state is stored. Without the lease a reply may be stale, so its asker gets an error.
    pub fn release(&self, core: &Core, entity: RefMut<'_, DurableEntity>, outputs: Vec<Output>) {
        let lease = self
            .router
            .as_ref()
            .map(|router| (router, entity.name.key.clone()));
        drop(entity);
        for output in outputs {
            match &lease {
                Some((router, key)) if output.is_reply() && !router.has_lease(key) => {
                    core.withhold(output, &no_lease())
                }
                None if output.is_reply() && !self.attachment.is_claimed() => {
                    core.withhold(output, &no_claim())
                }
                _ => core.release(output),
            }
        }
    }

    /// Fails the entity if this host has lost the shard's lease. Returns `true` if it did.
    pub fn fail_if_lease_is_lost(
        &self,
        core: &Core,
        id: ActorId,
        entity: &RefCell<DurableEntity>,
    ) -> bool {
        let is_lost = self
            .router
            .as_ref()
            .is_some_and(|router| !router.has_lease(&entity.borrow().name.key));
        if is_lost {
            self.give_up(core, id, Unconfirmed(LOST.to_owned()).into());
        }
        is_lost
    }
}
