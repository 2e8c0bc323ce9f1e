//! The turns of a durable actor, each of which its manager runs as a transaction.

use std::future;
use std::pin::pin;
use std::task::Poll;

use super::turn::Turn;
use super::value::call_actor;
use crate::outcome::{ActorId, Cause};
use crate::scheduler::{Core, CoreSlot, ReplyTo, TurnKind};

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
            .slots()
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
