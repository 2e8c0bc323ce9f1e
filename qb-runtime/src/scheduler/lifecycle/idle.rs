//! Whether a managed actor could end now without cutting off work that anybody wants, its children's included.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::spawn::RemoteChild;
use super::state::State;
use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

type IfIdle = Box<dyn FnOnce(&Core) + Send + Sync>;

/// Goes from core to core through an actor's descendants. The last to let go of it has the answer.
struct Survey {
    actor: ActorId,
    is_busy: AtomicBool,
    then: Option<IfIdle>,
}

impl Core {
    /// Calls `then` if the actor and its descendants are idle: at once, or when the cores of the others have answered.
    /// Timers do not count. No user code may be running.
    pub fn if_idle(&self, id: ActorId, then: impl FnOnce(&Self) + Send + Sync + 'static) {
        match self.remote_descendants_if_idle(id) {
            None => {}
            Some(remote) if remote.is_empty() => then(self),
            Some(remote) => Arc::new(Survey {
                actor: id,
                is_busy: AtomicBool::new(false),
                then: Some(Box::new(then)),
            })
            .visit(remote),
        }
    }

    /// Whether the actor has a `Reply` whose asker is still waiting.
    pub fn has_open_request(&self, id: ActorId) -> bool {
        self.requests.is_any_awaited(id)
    }

    /// A quick test for the usual case of `if_idle`: an actor that owns nothing, and that nothing waits for.
    #[inline]
    pub fn is_plainly_idle(&self, id: ActorId) -> bool {
        self.slots.get(id).is_some_and(|slot| {
            self.slots.children(slot).next().is_none() && self.is_idle_itself(id, slot)
        })
    }

    /// `None` unless the actor and its descendants on this core are idle.
    fn remote_descendants_if_idle(&self, id: ActorId) -> Option<Vec<ActorId>> {
        self.remote_descendants(id, true)
    }

    /// The same, but the actor's own events and requests count only if it `checks_root`.
    pub(super) fn remote_descendants(
        &self,
        root: ActorId,
        checks_root: bool,
    ) -> Option<Vec<ActorId>> {
        let (mut to_visit, mut remote) = (Vec::new(), Vec::new());
        let mut next = Some(root);
        while let Some(id) = next {
            self.drop_unwanted_requests(id);
            let slot = self
                .slots
                .get(id)
                .filter(|slot| id == root && !checks_root || self.is_idle_itself(id, slot))?;
            for child in self.slots.children(slot) {
                match child.role() {
                    Role::Ask => return None,
                    Role::Actor => to_visit.push(self.slots.id_of(child)),
                    Role::RemoteChild => remote.push(child.value.borrow_mut::<RemoteChild>()?.0),
                    _ => {}
                }
            }
            next = to_visit.pop();
        }
        Some(remote)
    }

    #[inline]
    fn is_idle_itself(&self, id: ActorId, slot: &CoreSlot) -> bool {
        if self.requests.is_any_awaited(id) {
            self.close_answered_requests();
        }
        matches!(slot.state(), State::Running | State::BackingOff)
            && slot.extension().is_none_or(|extension| {
                extension.backlog.len() + extension.backlog.postponed_len() == 0
            })
            && !self.requests.is_any_awaited(id)
    }

    /// A write whose asker has left must still take effect, unless its deadline has passed.
    fn drop_unwanted_requests(&self, id: ActorId) {
        let Some(extension) = self.slots.get(id).and_then(CoreSlot::extension) else {
            return;
        };
        let unwanted = extension.backlog.extract_postponed(&mut |record| {
            let asker = record.asker();
            asker.time_left().is_some_and(|left| left.is_zero())
                || record.info().is_read && asker.is_closed()
        });
        if !unwanted.is_empty() {
            let why = Rejection::because(DeadLetterReason::Expired);
            self.reject_taken(id, &extension.backlog, &unwanted, &why);
            self.defer(Deferred::Reschedule(id));
        }
    }
}

impl Survey {
    fn visit(self: &Arc<Self>, actors: Vec<ActorId>) {
        for actor in actors {
            let survey = self.clone();
            run_on_live_core_of(actor, move |core| {
                match core.remote_descendants_if_idle(actor) {
                    Some(remote) => survey.visit(remote),
                    None => survey.is_busy.store(true, Ordering::Relaxed),
                }
            });
        }
    }
}

impl Drop for Survey {
    fn drop(&mut self) {
        if let Some(then) = self.then.take().filter(|_| !*self.is_busy.get_mut()) {
            let actor = self.actor;
            run_on_live_core_of(actor, move |core| {
                if core.remote_descendants_if_idle(actor).is_some() {
                    then(core);
                }
            });
        }
    }
}
