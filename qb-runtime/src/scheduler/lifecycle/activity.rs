//! What keeps a managed actor from ending, for a cluster that wants to move it.

use super::state::State;
use crate::outcome::ActorId;
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::header::{Class, Info};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::reply_to::ReplyTo;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// It is starting, handling events or ending, and will get on by itself.
    Running,
    /// It has an ask in progress, a busy child, or a child on another core.
    Waiting,
    /// It has nothing but `Reply`s that are awaited, and perhaps postponed events.
    KeepingReplies,
    /// It has at most postponed events.
    Idle,
}

impl Core {
    /// No user code may be running.
    pub fn activity_of(&self, id: ActorId) -> Activity {
        let is_free = self.slots.get(id).is_some_and(|slot| {
            slot.state() == State::Running
                && slot
                    .extension()
                    .is_none_or(|extension| extension.backlog.is_empty())
        });
        if !is_free {
            return Activity::Running;
        }
        self.close_answered_requests();
        match self.remote_descendants(id, false) {
            Some(remote) if remote.is_empty() && self.requests.is_any_awaited(id) => {
                Activity::KeepingReplies
            }
            Some(remote) if remote.is_empty() => Activity::Idle,
            _ => Activity::Waiting,
        }
    }

    /// Who waits for the `Reply`s that the actor has.
    pub fn askers_of(&self, id: ActorId) -> Vec<ReplyTo> {
        self.requests.askers_of(id)
    }

    /// Rejects the chosen events that wait for the actor, the postponed ones first. No user code may be running.
    pub fn reject_waiting_events(
        &self,
        id: ActorId,
        is_chosen: impl Fn(&Info) -> bool,
        why: &Rejection,
    ) {
        let Some(extension) = self.slots.get(id).and_then(|slot| slot.extension()) else {
            return;
        };
        let taken = extension.backlog.extract(&mut |record| {
            let info = record.info();
            info.class == Class::Event && !info.is_copy && is_chosen(info)
        });
        if !taken.is_empty() {
            self.reject_taken(id, &extension.backlog, &taken, why);
            self.defer(Deferred::Reschedule(id));
        }
    }
}
