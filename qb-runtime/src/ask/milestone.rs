//! Asks that the runtime answers about an actor.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Ask;
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::actor::{Actor, Addr, Body};
use crate::outcome::{ActorId, Addressee, Exit, Survey, Wait};
use crate::raw::Resident;
use crate::scheduler::{Kind, Milestone, Port, Signal};

impl<A: Actor> Addr<A> {
    /// An ask that is answered once the actor's `on_start` has succeeded. It fails if the actor has ended.
    pub fn started(self) -> impl Ask<Reply = ()> {
        Reach::<()> {
            actor: self.id(),
            kind: Some(Body::<A>::KIND),
            milestone: Milestone::Started,
            answer: PhantomData,
        }
    }

    /// An ask for the actor's exit, answered once its `on_stop` and its `Drop` have run. A restart is not an exit.
    pub fn stopped(self) -> impl Ask<Reply = Exit> {
        Reach {
            kind: Some(Body::<A>::KIND),
            ..stopped(self.id())
        }
    }
}

pub fn stopped(actor: ActorId) -> Reach<Exit> {
    Reach {
        actor,
        kind: None,
        milestone: Milestone::Stopped,
        answer: PhantomData,
    }
}

pub struct Reach<T> {
    actor: ActorId,
    kind: Option<&'static Kind>,
    milestone: Milestone,
    answer: PhantomData<fn() -> T>,
}

impl_ask!([T] Reach<T>);

impl<T> Reach<T> {
    fn addressee(&self) -> Addressee {
        Addressee {
            request: if self.milestone == Milestone::Started {
                "started()"
            } else {
                "stopped()"
            },
            target: self.actor,
            actor: self.kind.map_or("an actor", Kind::name),
            core: Port::engine_of(self.actor).map(|(_, core)| core),
        }
    }
}

impl<T: Send + 'static> Plan for Reach<T> {
    type Output = T;
    type Run = Reaching<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        static NEXT_TICKET: AtomicU64 = AtomicU64::new(0);
        if let Some(error) = context.waiter.deadlock_with(self.actor) {
            return Started::Done(Err(error.of_request(self.addressee())));
        }
        let (leaf, ticket) = (
            context.new_leaf(),
            NEXT_TICKET.fetch_add(1, Ordering::Relaxed),
        );
        self.milestone
            .wait(self.actor, ticket, context.path_to(leaf));
        Started::Running(Reaching {
            reach: self,
            leaf,
            ticket: Some(ticket),
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.actor)
    }
}

pub struct Reaching<T> {
    reach: Reach<T>,
    leaf: u32,
    /// Until it is answered.
    ticket: Option<u64>,
}

impl<T: 'static> Run for Reaching<T> {
    type Output = T;

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        self.ticket = None;
        Resumed::Done(
            signal
                .take()
                .map_err(|error| error.of_request(self.reach.addressee())),
        )
    }

    fn survey(&self, survey: &mut Survey) {
        survey.waits(self.leaf, || Wait::Reply(self.reach.addressee()));
    }
}

impl<T> Drop for Reaching<T> {
    fn drop(&mut self) {
        self.ticket
            .into_iter()
            .for_each(|ticket| Milestone::stop_waiting(self.reach.actor, ticket));
    }
}
