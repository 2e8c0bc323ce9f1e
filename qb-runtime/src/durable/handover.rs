//! Ends the entities whose keys go to another host, and passes on what they have not handled.

use super::lease::{LOST, no_lease};
use super::storage::DurableStorage;
use crate::entity::Key;
use crate::outcome::{ActorId, Exit, Unconfirmed};
use crate::scheduler::{Activity, Core, Deferred, Info, Rejection, Route};

/// What an entity needs in order to end.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Only that no new event comes.
    Quiet,
    /// It waits for something, perhaps an event.
    Events,
}

impl DurableStorage {
    /// Takes the next step towards the end of an entity whose key is to move. No user code may be running.
    pub fn hand_over(&self, core: &Core, id: ActorId, key: &Key) -> Need {
        let is_open = self
            .router
            .as_ref()
            .is_some_and(|router| router.accepts(key));
        let entity = self.entity(id);
        if !is_open {
            self.pass_events_on(core, id, key);
        } else if let Some(entity) = &entity {
            // It has passed over its stored events while it was closed.
            self.advance(core, id, entity);
        }
        let end = move |core: &Core| core.defer(Deferred::End(id, Exit::Stopped));
        match core.activity_of(id) {
            Activity::Waiting => {
                core.if_idle(id, end);
                return Need::Events;
            }
            Activity::KeepingReplies if !self.can_repeat_requests(core, id) => return Need::Events,
            Activity::Idle | Activity::KeepingReplies if !is_open => {
                if let Some(entity) = entity {
                    entity.borrow_mut().is_moving = true;
                }
                end(core);
            }
            _ => {}
        }
        Need::Quiet
    }

    /// They go back to the directory, which gives them to the router. An event without a wire name cannot go.
    fn pass_events_on(&self, core: &Core, id: ActorId, key: &Key) {
        let (all, route, key) = (self.format, Route::to(self.directory), key.clone());
        let why = Rejection::moved(move |event| {
            for handler in all.handlers() {
                (handler.forward)(route, key.as_str(), event);
            }
        });
        let has_wire_name = |info: &Info| {
            all.handlers()
                .any(|handler| info.has_event_of(handler.info))
        };
        core.reject_waiting_events(id, has_wire_name, &why);
    }

    /// Ends an entity whose key another host may have. Nothing that it still does has any effect.
    pub fn evict(&self, core: &Core, id: ActorId, key: &Key) {
        self.pass_events_on(core, id, key);
        match self.entity(id) {
            Some(entity)
                if core.activity_of(id) == Activity::Idle && entity.borrow().journal.is_empty() =>
            {
                self.abandon(core, id, &entity, no_lease());
                core.defer(Deferred::End(id, Exit::Stopped));
            }
            Some(entity) if !entity.borrow().status().is_discarded() => {
                self.give_up(core, id, Unconfirmed(LOST.to_owned()).into());
            }
            _ => core.defer(Deferred::End(id, Exit::Killed)),
        }
    }

    /// Whether the requests whose `Reply` it keeps can go to the next owner, as a long poll can.
    fn can_repeat_requests(&self, core: &Core, id: ActorId) -> bool {
        let has_only_waited = self
            .entity(id)
            .is_some_and(|entity| !entity.borrow().has_acted_on_requests);
        let is_remote = |asker| {
            self.router
                .as_ref()
                .is_some_and(|router| router.can_send_again(asker))
        };
        has_only_waited && core.askers_of(id).iter().all(is_remote)
    }

    /// The value is about to be dropped, and `on_stop` has had its say.
    pub(super) fn turn_requests_away(&self, core: &Core, id: ActorId) {
        let is_moving = self.entity(id).is_some_and(|entity| {
            let entity = entity.borrow();
            entity.is_moving && entity.status().is_live()
        });
        if let Some(router) = self
            .router
            .as_ref()
            .filter(|_| is_moving && self.can_repeat_requests(core, id))
        {
            core.askers_of(id)
                .into_iter()
                .for_each(|asker| router.turn_away(asker));
        }
    }
}
