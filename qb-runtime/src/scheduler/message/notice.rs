//! Events that the runtime makes for an actor: from a timer, a watch, a socket or a child.

use std::any::TypeId;

use super::dynamic::Dynamic;
use super::header::{Class, Info, Route};
use super::protocol::CoreProtocol;
use super::rejection::Rejection;
use crate::outcome::{ActorId, ChildFailed, DeadLetterReason};
use crate::raw::Payload;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::ties::Tie;

/// A notice that has to wait. It is dropped unseen if its tie has been cut by then.
pub struct Tied<E>(E, Tie);

impl<E: Send + 'static> Payload<CoreProtocol> for Tied<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Notice);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        if slot.extend().links().ties().untie(self.1) {
            core.turn.set_notice_source(self.1.source);
            let deliver = || Dynamic::new(self.0).deliver(route, core, slot);
            match self.1.source {
                Some(source) => core.working_for_source(source, deliver),
                None => deliver(),
            }
        }
    }

    fn reject(self, route: Route, why: &Rejection) {
        let untie = |core: &Core| {
            core.slots
                .get(route.target)?
                .read_links(|links| Some(links.ties().untie(self.1)))
        };
        let is_wanted = Current::with(|core| untie(core?)) != Some(false);
        // Nobody misses the failure of a child of an actor that has ended.
        let is_about_child = TypeId::of::<E>() == TypeId::of::<ChildFailed>()
            && why.reason() != DeadLetterReason::Unhandled;
        if is_wanted && !is_about_child {
            Dynamic::new(self.0).reject(route, why);
        }
    }
}

impl Core {
    /// Like `begin_turn`, for a notice that is handed straight to its handler. See `Ties` for `source`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_notice(&self, route: Route, info: &'static Info, source: Option<ActorId>) {
        self.turn.set_notice_source(source);
        self.begin_turn(route, info);
    }

    /// Voids the postponed notices that `actor` has had from `source`. Returns whether there were any.
    #[inline]
    pub fn cancel_notices(&self, actor: ActorId, source: ActorId) -> bool {
        let slot = self.slots.get(actor);
        slot.and_then(|slot| slot.read_links(|links| Some(links.ties().cut(source)))) == Some(true)
    }

    pub(in crate::scheduler) fn tie<E>(
        &self,
        slot: &CoreSlot,
        event: E,
        source: Option<ActorId>,
    ) -> Tied<E> {
        Tied(event, slot.extend().links().ties().tie(source))
    }

    /// Tells the value of `parent` that spawned the child, if it still lives and has a handler.
    pub(in crate::scheduler) fn offer_child_failed(&self, parent: ActorId, notice: ChildFailed) {
        if let Some(slot) = self.slots.actor(parent)
            && !slot.state().is_ending()
            && !slot.state().is_down()
            && slot.vtable().handles(TypeId::of::<ChildFailed>())
        {
            let route = Route {
                target: parent,
                sender: Some(notice.child),
            };
            self.offer(route, self.tie(slot, notice, None));
        }
    }
}
