//! Events for a pool member that was given up go to another member, which is of the same type.

use super::post::post_record;
use super::{Class, Core, Record, Stage};
use crate::outcome::ActorId;

impl Core {
    /// Holds even after the actor has ended, for the events that are still on their way to it.
    pub fn set_heir(&self, actor: ActorId, heir: Option<ActorId>) {
        let mut heirs = self.heirs.borrow_mut();
        match heir {
            Some(heir) => heirs.insert(actor, heir),
            None => heirs.remove(&actor),
        };
    }

    /// Returns the record if nobody inherits it.
    pub(super) fn hand_to_heir<'a>(&self, mut record: Record<'a>) -> Option<Record<'a>> {
        let heir = self.heirs.borrow().get(&record.route.target).copied();
        let is_work = record.info().class == Class::Event && !record.info().is_copy;
        match heir {
            Some(heir) if is_work && self.shared.stage() < Stage::Stopping => {
                record.route.target = heir;
                post_record(Some(self), record);
                None
            }
            _ => Some(record),
        }
    }
}
