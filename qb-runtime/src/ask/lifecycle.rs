//! Asks that the runtime answers about an actor.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use super::algebra::Ask;
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::actor::{Actor, ActorValue, Addr};
use crate::outcome::{ActorId, Addressee, Exit, Wait, Waits};
use crate::raw::HasVTable;
use crate::scheduler::{LifecycleEvent, Signal, VTable};

impl<A: Actor> Addr<A> {
    /// An ask that is answered once the actor's `on_start` has succeeded. It fails if the actor has ended.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.started().wait()?;
    /// assert_eq!(engine.stats().actors(), 1);
    #[doc = end_example!()]
    pub fn started(self) -> impl Ask<Reply = ()> {
        LifecycleAsk::<()> {
            actor: self.id(),
            vtable: Some(ActorValue::<A>::VTABLE),
            event: LifecycleEvent::Started,
            answer: PhantomData,
        }
    }

    /// An ask for the actor's exit, answered once its `on_stop` and its `Drop` have run. A restart is not an exit.
    pub fn stopped(self) -> impl Ask<Reply = Exit> {
        LifecycleAsk {
            vtable: Some(ActorValue::<A>::VTABLE),
            ..stopped(self.id())
        }
    }
}

pub fn stopped(actor: ActorId) -> LifecycleAsk<Exit> {
    LifecycleAsk {
        actor,
        vtable: None,
        event: LifecycleEvent::Stopped,
        answer: PhantomData,
    }
}

pub struct LifecycleAsk<T> {
    actor: ActorId,
    vtable: Option<&'static VTable>,
    event: LifecycleEvent,
    answer: PhantomData<fn() -> T>,
}

impl_ask!([T] LifecycleAsk<T>);

impl<T> LifecycleAsk<T> {
    fn addressee(&self) -> Addressee {
        let request = match self.event {
            LifecycleEvent::Started => "started()",
            LifecycleEvent::Stopped => "stopped()",
        };
        Addressee::new(
            request,
            self.actor,
            self.vtable.map_or("an actor", VTable::name),
        )
    }
}

impl<T: Send + 'static> Plan for LifecycleAsk<T> {
    type Output = T;
    type Run = AwaitingLifecycle<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        static NEXT_TICKET: AtomicU64 = AtomicU64::new(0);
        if let Some(error) = context.waiter.deadlock_with(self.actor) {
            return Started::Done(Err(error.of_request(self.addressee())));
        }
        let (leaf, ticket) = (
            context.new_leaf(),
            NEXT_TICKET.fetch_add(1, Ordering::Relaxed),
        );
        self.event.wait(self.actor, ticket, context.path_to(leaf));
        Started::Running(AwaitingLifecycle {
            ask: self,
            leaf,
            ticket: Some(ticket),
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.actor)
    }
}

pub struct AwaitingLifecycle<T> {
    ask: LifecycleAsk<T>,
    leaf: u32,
    /// Until it is answered.
    ticket: Option<u64>,
}

impl<T: 'static> Run for AwaitingLifecycle<T> {
    type Output = T;

    fn may_act() -> bool {
        false
    }

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        self.ticket = None;
        Resumed::Done(
            signal
                .take()
                .map_err(|error| error.of_request(self.ask.addressee())),
        )
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.add(self.leaf, || Wait::Reply(self.ask.addressee()));
    }
}

impl<T> Drop for AwaitingLifecycle<T> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            LifecycleEvent::stop_waiting(self.ask.actor, ticket);
        }
    }
}
