//! Events for a pool member that was given up go to another member, which is of the same type.

use super::send::send_record;
use crate::outcome::ActorId;
use crate::scheduler::core::Core;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::Record;
use crate::scheduler::shared::Stage;

impl Core {
    /// The redirect outlasts the actor, for the events that are still on their way to it.
    pub fn set_redirect(&self, from: ActorId, to: Option<ActorId>) {
        self.exits.set_redirect(from, to);
    }

    /// The member that gets the events of `from` now.
    pub fn redirect_of(&self, from: ActorId) -> Option<ActorId> {
        let to = self.exits.redirect_of(from);
        to.filter(|_| self.shared.stage() < Stage::Stopping)
    }

    /// Returns the record if it is not sent on.
    pub(super) fn redirect<'a>(&self, mut record: Record<'a>) -> Option<Record<'a>> {
        let is_job = record.info().class == Class::Event && !record.info().is_copy;
        match self.redirect_of(record.route.target) {
            Some(other) if is_job => {
                record.route.target = other;
                send_record(Some(self), record);
                None
            }
            _ => Some(record),
        }
    }
}
