//! One `ractor::Actor` for every state that needs no start-up code. Mailboxes are unbounded.

use std::marker::PhantomData;

use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, RpcReplyPort};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// The state of an actor, with its handler.
pub trait Behaviour: Send + Sized + 'static {
    type Message: ractor::Message;

    fn handle(
        &mut self,
        message: Self::Message,
        this: ActorRef<Self::Message>,
    ) -> impl Future<Output = ()> + Send;
}

struct Host<B>(PhantomData<fn() -> B>);

impl<B: Behaviour> Actor for Host<B> {
    type Msg = B::Message;
    type State = B;
    /// The state comes after the address, so that actors can know each other.
    type Arguments = oneshot::Receiver<B>;

    async fn pre_start(
        &self,
        _: ActorRef<B::Message>,
        state: Self::Arguments,
    ) -> Result<B, ActorProcessingErr> {
        Ok(state.await?)
    }

    async fn handle(
        &self,
        this: ActorRef<B::Message>,
        message: B::Message,
        state: &mut B,
    ) -> Result<(), ActorProcessingErr> {
        state.handle(message, this).await;
        Ok(())
    }
}

pub struct Reserved<B> {
    state: oneshot::Sender<B>,
    start: JoinHandle<Result<JoinHandle<()>, ractor::SpawnErr>>,
}

/// An address, and the means to start its actor.
pub fn reserve<B: Behaviour>() -> (ActorRef<B::Message>, Reserved<B>) {
    let (state, arguments) = oneshot::channel();
    let (address, start) =
        ActorRuntime::spawn_instant(None, Host(PhantomData), arguments).expect("it has no name");
    (address, Reserved { state, start })
}

/// Returns once the actor has started.
pub async fn spawn<B: Behaviour>(state: B) -> ActorRef<B::Message> {
    let (address, reserved) = reserve();
    spawn_reserved(reserved, state).await;
    address
}

/// Returns once the actor has started.
pub async fn spawn_reserved<B: Behaviour>(reserved: Reserved<B>, state: B) {
    reserved.state.send(state).ok();
    assert!(
        matches!(reserved.start.await, Ok(Ok(_))),
        "the actor did not start"
    );
}

#[inline]
pub fn tell<M: ractor::Message>(actor: &ActorRef<M>, message: M) {
    assert!(actor.cast(message).is_ok(), "the actor is gone");
}

/// Like `ActorRef::call`, but sends at once and does not borrow the address.
#[inline]
pub fn ask<M: ractor::Message, F: FnOnce(RpcReplyPort<u64>) -> M>(
    actor: &ActorRef<M>,
    request: F,
) -> impl Future<Output = u64> + use<M, F> {
    let (port, reply) = oneshot::channel();
    tell(actor, request(port.into()));
    async { reply.await.expect("the actor answers") }
}

#[inline]
pub fn answer(port: RpcReplyPort<u64>, value: u64) {
    assert!(port.send(value).is_ok(), "the asker is gone");
}
