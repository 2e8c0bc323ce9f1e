//! One event for many actors of this core.

use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::core::Core;
use crate::scheduler::lifecycle::stop::final_exit;
use crate::scheduler::message::dynamic::{Dynamic, PostponedRead};
use crate::scheduler::message::header::{Class, Info, Route};
use crate::scheduler::message::protocol::{CoreProtocol, PooledRecord};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::observe::spans::current_span;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::turn::TurnContext;

/// An event that is meant for its target alone, so it is never redirected to another pool member.
struct Copied<E>(E);

impl<E: Send + 'static> Payload<CoreProtocol> for Copied<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event).as_copy();

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        Dynamic::new(self.0).deliver(route, core, slot);
    }

    fn reject(self, route: Route, why: &Rejection) {
        Dynamic::new(self.0).reject(route, why);
    }
}

impl Core {
    /// The event of the turn in progress, ready to be offered again. It can be redirected only if it could before.
    pub fn repack<E: Send + 'static>(
        &self,
        target: ActorId,
        event: Dynamic<E>,
        writes: bool,
    ) -> PooledRecord {
        let TurnContext { info, sender, .. } = self.turn.context();
        let route = Route { target, sender };
        if info.class == Class::Notice
            && let Some(slot) = self.slots.get(target)
        {
            PooledRecord::new(
                route,
                self.tie(slot, event.event, self.turn.notice_source()),
            )
        } else if info.is_copy {
            PooledRecord::new(route, Copied(event.event))
        } else if !writes && event.reply.is_awaited() {
            PooledRecord::new(route, PostponedRead(event))
        } else {
            PooledRecord::new(route, event)
        }
    }

    /// Offers a clone to each target that is still there, now, so that the sender's later events stay behind it.
    ///
    /// No user code may be running. A panic in a clone or a handler fails that one target.
    pub fn fan_out<E: Clone + Send + 'static>(
        &self,
        sender: Option<ActorId>,
        targets: impl IntoIterator<Item = ActorId>,
        event: &E,
    ) {
        let span = current_span();
        if span.is_some() {
            // Ends the turn that carried the event here, since each target enters the span in a turn of its own.
            self.run_deferred();
        }
        for target in targets {
            if self
                .slots
                .get(target)
                .is_some_and(|slot| final_exit(slot).is_none())
            {
                let route = Route { target, sender };
                self.switch_turn(TurnContext::of(route, Copied::<E>::INFO));
                if let Some(span) = &span {
                    self.enter_span(Some(target), span.clone());
                }
                self.run_turn(|| self.offer(route, Copied(event.clone())));
            }
        }
        self.switch_turn(TurnContext::NONE);
    }
}
