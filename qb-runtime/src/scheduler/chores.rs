//! What user code asks for, and the core does once that code has returned.

use std::time::Duration;

use super::entries::Whereabouts;
use super::refusal::contain_stray;
use super::{Core, Info, Role};
use crate::outcome::{ActorId, AskError, AskErrorKind, Exit, Failure};

pub enum Chore {
    End(ActorId, Exit),
    /// Replace the value of a supervised actor that has not failed itself.
    Restart(ActorId, Duration),
    Fail(Failure),
    /// The last child of a stopping actor has ended.
    Finish(ActorId),
    /// Remove an entry that a panic left half changed.
    Discard(ActorId),
    Review(ActorId),
    /// A turn of this actor, which was part of a traced request, is over.
    LeaveRequest(Option<ActorId>),
}

impl Core {
    #[inline]
    pub fn add_chore(&self, chore: Chore) {
        self.chores.borrow_mut().push_back(chore);
        self.port.set_attention(true);
    }

    /// Settles the turn that has just ended, and all that follows from it. It never panics.
    #[inline(never)]
    pub(super) fn attend(&self) {
        loop {
            self.port.set_attention(false);
            if let Some(id) = self.unpolled_task.take()
                && !self.has_failed_turn()
            {
                self.poll_task(id);
            }
            if let Some(failure) = self.take_turn_failure() {
                self.handle_failure(failure);
                continue;
            }
            self.settle_orphans(|| AskError::new(AskErrorKind::Dropped));
            if self.port.inbox.has_kills() {
                let kills = self.port.inbox.take_kills();
                self.chores
                    .borrow_mut()
                    .extend(kills.into_iter().map(|id| Chore::End(id, Exit::Killed)));
            }
            let chore = self.chores.borrow_mut().pop_front();
            match chore {
                Some(chore) => self.run_chore(chore),
                None if self.port.wants_attention() => {}
                None => return,
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run_chore(&self, chore: Chore) {
        match chore {
            Chore::End(id, exit) => match self.actor_slot(id) {
                Some(slot) => self.end(id, slot, exit, false),
                None => self.end_other(id, &exit),
            },
            Chore::Restart(id, delay) => self
                .actor_slot(id)
                .into_iter()
                .for_each(|slot| self.restart(id, slot, delay)),
            Chore::Fail(failure) => self.handle_failure(failure),
            Chore::Finish(id) => self
                .actor_slot(id)
                .into_iter()
                .for_each(|slot| self.resume_ending(id, slot)),
            Chore::Discard(id) => self.discard(id),
            Chore::LeaveRequest(actor) => self.leave_request(actor),
            Chore::Review(id) => self
                .slot(id)
                .into_iter()
                .for_each(|slot| self.review(id, slot)),
        }
    }

    #[cold]
    fn discard(&self, id: ActorId) {
        // If the value's `Drop` panics, the second round finds the entry empty.
        for _ in 0..2 {
            contain_stray(id, Info::NO_EVENT, || self.remove(id));
        }
    }

    #[cold]
    fn end_other(&self, id: ActorId, exit: &Exit) {
        match self.locate(id) {
            _ if id == self.port.own_id() => self.kill_all(),
            Whereabouts::Live(slot) if slot.role() != Role::Actor => {
                (slot.body.kind().abort)(slot, exit)
            }
            Whereabouts::Unborn(slot) => self.end_unborn(id, slot, exit),
            _ => {}
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn settle_orphans(&self, error: impl Fn() -> AskError) {
        if !self.orphans.borrow().is_empty() {
            self.orphans
                .take()
                .into_iter()
                .for_each(|path| path.fail(error()));
        }
    }
}
