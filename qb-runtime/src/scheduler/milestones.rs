//! Waiting for an actor to have started or ended.

use super::entries::Whereabouts;
use super::slot::Extra;
use super::{Core, Phase, ReturnPath, Role, errand};
use crate::outcome::{ActorId, AskError, Exit};

/// `Started` is answered with `()`, and `Stopped` with an `Exit`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Milestone {
    Started,
    Stopped,
}

impl Milestone {
    /// `ticket` is unique, and `stop_waiting` takes it.
    pub fn wait(self, actor: ActorId, ticket: u64, path: ReturnPath) {
        errand(actor, move |core| match core {
            Some(core) => core.add_waiter(actor, self, ticket, path),
            None => self.answer_after(&Exit::Gone, path),
        });
    }

    pub fn stop_waiting(actor: ActorId, ticket: u64) {
        errand(actor, move |core| {
            if let Some(Whereabouts::Live(slot) | Whereabouts::Unborn(slot)) =
                core.map(|core| core.locate(actor))
                && let Some(extra) = slot.extra()
            {
                let _dropped_after_the_borrow = extra.waiters.borrow_mut().remove(&ticket);
            }
        });
    }

    fn answer_after(self, exit: &Exit, path: ReturnPath) {
        match self {
            Self::Started => path.fail(AskError::after(exit)),
            Self::Stopped => path.send(Ok(exit.clone())),
        }
    }
}

impl Core {
    fn add_waiter(&self, actor: ActorId, milestone: Milestone, ticket: u64, path: ReturnPath) {
        match self.locate(actor) {
            Whereabouts::Live(slot)
                if milestone == Milestone::Started
                    && (slot.role() != Role::Actor
                        || slot.started.get() && slot.phase.get() != Phase::Stopping) =>
            {
                path.send(Ok(()));
            }
            Whereabouts::Unborn(_) if self.cause_of_death.get().is_some() => {
                milestone.answer_after(&self.exit_of_dead(actor), path)
            }
            Whereabouts::Live(slot) | Whereabouts::Unborn(slot) => {
                slot.ensure_extra()
                    .waiters
                    .borrow_mut()
                    .insert(ticket, (milestone, path));
            }
            Whereabouts::Dead => milestone.answer_after(&self.exit_of_dead(actor), path),
            Whereabouts::Foreign => milestone.answer_after(&Exit::Gone, path),
        }
    }
}

impl Extra {
    pub(super) fn tell_start_waiters(&self) {
        let waiting: Vec<_> = self
            .waiters
            .borrow_mut()
            .extract_if(.., |_, waiter| waiter.0 == Milestone::Started)
            .collect();
        waiting
            .into_iter()
            .for_each(|(_, (_, path))| path.send(Ok(())));
    }

    #[inline(never)]
    pub(super) fn tell_waiters(&self, exit: &Exit) {
        self.waiters
            .take()
            .into_values()
            .for_each(|(milestone, path)| milestone.answer_after(exit, path));
    }
}
