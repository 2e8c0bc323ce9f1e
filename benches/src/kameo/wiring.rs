//! Kameo actors with unbounded mailboxes.

use kameo::actor::PreparedActor;
use kameo::prelude::*;

/// An address, and the means to start its actor.
pub fn reserve<A: Actor>() -> (ActorRef<A>, PreparedActor<A>) {
    let prepared = A::prepare_with_mailbox(mailbox::unbounded());
    (prepared.actor_ref().clone(), prepared)
}

/// Returns once the actor has started.
pub async fn spawn<A: Actor<Args = A>>(actor: A) -> ActorRef<A> {
    let (address, prepared) = reserve();
    spawn_reserved(prepared, actor).await;
    address
}

/// Returns once the actor has started.
pub async fn spawn_reserved<A: Actor<Args = A>>(prepared: PreparedActor<A>, actor: A) {
    let address = prepared.actor_ref().clone();
    prepared.spawn(actor);
    address.wait_for_startup().await;
}

/// The cheapest send: an unbounded mailbox needs no future.
#[inline]
pub fn tell<A: Message<M>, M: Send + 'static>(actor: &ActorRef<A>, message: M) {
    assert!(actor.tell(message).try_send().is_ok(), "the actor is gone");
}
