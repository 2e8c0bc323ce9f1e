//! The turns of a durable actor, each of which its manager runs as a transaction.

use std::future;
use std::pin::pin;
use std::task::Poll;

use super::turn::Turn;
use super::value::call_actor;
use crate::outcome::DeadLetterReason;
use crate::outcome::{ActorId, Cause};
use crate::raw::Payload;
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Info, Receipt, Rejection, ReplyTo, Route, TurnKind,
};

/// `call_actor` for a durable actor.
pub fn call_in_transaction<A: 'static, T>(
    id: ActorId,
    slot: &CoreSlot,
    reply: ReplyTo,
    call: impl FnOnce(&mut A, &mut Turn<A, T>),
) {
    let mut turn = Some((crate::scheduler::Promise::new(reply), call));
    _ = transaction(id, TurnKind::Call, &mut || {
        if let Some((reply, call)) = turn.take() {
            call_actor(id, slot, reply.into_reply_to(), call);
        }
        Poll::Ready(())
    });
}

/// Runs a durable actor's async handler.
pub async fn poll_in_transaction(id: ActorId, task: impl Future<Output = ()>) {
    let mut task = pin!(Some(task));
    future::poll_fn(|context| {
        transaction(id, TurnKind::Poll, &mut || {
            if let Some(running) = task.as_mut().as_pin_mut() {
                std::task::ready!(running.poll(context));
                // Puts the actor back in its slot, where its state can be read.
                task.set(None);
            }
            Poll::Ready(())
        })
    })
    .await;
}

fn transaction(id: ActorId, kind: TurnKind, code: &mut dyn FnMut() -> Poll<()>) -> Poll<()> {
    Core::running(|core| {
        let slot = core
            .slots
            .get(id)
            .expect("an actor that is running has a slot");
        if let Some(manager) = core.manager_of(slot) {
            return manager.transaction(core, id, kind, code);
        }
        let cure = "it is durable, and cannot be spawned: start it with `engine.entities(name).store(&store)`";
        core.fail_turn(Cause::error(cure.into()));
        Poll::Ready(())
    })
}

/// A stored event that no handler has taken yet. It stays in the store until one has.
pub struct WithReceipt<M>(pub M, pub Receipt);

impl<M: Payload<CoreProtocol>> Payload<CoreProtocol> for WithReceipt<M> {
    const INFO: &'static Info = M::INFO;

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        core.gate.replace_receipt(Some(self.1));
        self.0.deliver(route, core, slot);
    }

    /// It is no dead letter: a later value gets it from the store, or else it has used up a try.
    fn reject(self, _: Route, why: &Rejection) {
        Current::with(|core| {
            if let Some(core) = core.filter(|core| core.gate.is_closed())
                && why.reason() == DeadLetterReason::Unhandled
            {
                core.gate.replace_receipt(Some(self.1));
                let cause = "it has no handler for this stored event in its current state";
                core.fail_turn_of(self.1.actor, M::INFO.event(), Cause::error(cause.into()));
            }
        });
    }
}
