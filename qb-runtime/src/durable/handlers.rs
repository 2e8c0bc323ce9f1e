//! What generated code says of a durable actor's handlers.

use std::any::{Any, TypeId};
use std::marker::PhantomData;

use super::codec::Durable;
use super::features::Awake;
use super::writes::divert;
use crate::actor::{
    AtOnce, DurableHandler, Event, Handles, NoReply, Order, WireHandler, call_in_transaction,
    fail_actor, request_record,
};
use crate::ask::Ask;
use crate::entity::send_in_order;
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{Core, CoreSlot, Dynamic, Info, ReplyTo, Route};

/// A durable actor that can take `E` as a stored event: it has a handler for it, which does not return an ask.
///
/// It is the bound that generic code needs to call `send_durably` or `remind`.
pub trait HandlesStored<E>: Durable + Handles<E, Answer: IsFinal> {}

impl<A: Durable + Handles<E, Answer: IsFinal>, E> HandlesStored<E> for A {}

#[diagnostic::on_unimplemented(
    message = "this event cannot be stored, because its handler returns an ask",
    label = "a crash would cut that ask off, and nobody would hear of it",
    note = "have the handler answer at once and send its own writes, which are stored with its turn",
    note = "for an effect outside qb, set a reminder, run the ask with `.on_reply`, and cancel the reminder there"
)]
pub trait IsFinal {}

#[diagnostic::do_not_recommend]
impl IsFinal for AtOnce {}

/// `Returned::<T>::IS_ASK` says whether `T` is an ask, and `HOLDS_ASK` whether it is a `Result` of one.
pub struct Returned<T>(PhantomData<T>);

/// An inherent constant is chosen ahead of these, if its bounds hold.
pub trait NoAsk {
    /// See `Returned`.
    const IS_ASK: bool = false;
    /// See `Returned`.
    const HOLDS_ASK: bool = false;
}

impl<T> NoAsk for Returned<T> {}

impl<Q: Ask> Returned<Q> {
    /// See `Returned`.
    pub const IS_ASK: bool = true;
}

impl<Q: Ask, Error> Returned<Result<Q, Error>> {
    /// See `Returned`.
    pub const HOLDS_ASK: bool = true;
}

/// The value of `Handles::DURABLE`.
pub const fn durable_handler<A: Handles<E>, E: Event>(
    returns_ask: bool,
) -> Option<DurableHandler<E>> {
    Some(DurableHandler {
        returns_ask,
        divert: divert::<A, E>,
        send_once: super::built_in::send_once,
    })
}

/// `None` if the event has no wire name.
pub const fn wire_handler<A: Handles<E>, E: Event>() -> Option<WireHandler> {
    match E::WIRE {
        Some(wire) => Some(WireHandler {
            name: wire.name,
            info: &const { Info::addressed::<A, E>() },
            call: call_from_json::<A, E>,
            receive: receive::<A, E>,
            forward: forward::<A, E>,
            has_reply: || TypeId::of::<E::Reply>() != TypeId::of::<NoReply>(),
            event: TypeId::of::<E>,
            fingerprint: wire.fingerprint,
            pass_reply: |mut signal, asker| asker.send(signal.take::<E::Reply>()),
            encode_reply: wire.encode_reply,
        }),
        None => None,
    }
}

fn receive<A: Handles<E>, E: Event>(
    directory: ActorId,
    key: &str,
    json: &[u8],
    reply: ReplyTo,
    order: Option<Box<Order>>,
) -> Result<(), BoxError> {
    // Only a cluster calls it, so other programs need not compile its records.
    if let Some(wire) = E::WIRE
        && cfg!(all(feature = "nats", feature = "postgres"))
    {
        let request = request_record::<A, E>((wire.decode)(json)?, reply);
        send_in_order(Route::to(directory), &key.into(), request, order);
    }
    Ok(())
}

fn forward<A: Handles<E>, E: Event>(route: Route, key: &str, event: &mut dyn Any) {
    if cfg!(all(feature = "nats", feature = "postgres"))
        && let Some(Dynamic { event, reply }) = event.downcast_mut().and_then(Option::take)
    {
        send_in_order(
            route,
            &key.into(),
            request_record::<A, E>(event, reply.into_reply_to()),
            None,
        );
    }
}

fn call_from_json<A: Handles<E>, E: Event>(
    id: ActorId,
    slot: &CoreSlot,
    json: &[u8],
    reply: ReplyTo,
) {
    let Some(wire) = E::WIRE else { return };
    if let Some(built_in) = A::BUILT_IN {
        return match (wire.decode)(json) {
            Ok(event) => (built_in.handle)(id, slot, event, reply),
            Err(error) => {
                _ = Awake::with(id, |awake| {
                    awake.read_only_turn(|| {
                        fail_actor(format!("the stored event cannot be read: {error}").into())
                    })
                })
            }
        };
    }
    call_in_transaction(id, slot, reply, |actor: &mut A, turn| {
        match (wire.decode)(json) {
            Ok(event) => crate::actor::handle_unless_forgetting(actor, event, turn),
            Err(error) => fail_actor(format!("the stored event cannot be read: {error}").into()),
        }
    });
}

/// The turn's method takes `&self`, so its state need not be compared.
#[inline]
pub fn read_only() {
    Core::running(|core| core.gate().replace_read_only(true));
}
