//! What the macros say of durable actors and of events with a wire name. The code that uses it is in `durable/`.
#![cfg_attr(not(all(feature = "nats", feature = "postgres")), allow(dead_code))]

use std::any::Any;
use std::sync::Arc;

use crate::outcome::{ActorId, AskError, BoxError};
use crate::scheduler::{CoreSlot, Info, ReplyTo, Route, Signal};

/// How an actor's durable field is stored.
pub struct Persistence<A> {
    pub(crate) version: u32,
    pub(crate) save: fn(&A) -> Result<String, BoxError>,
    /// Fails unless the JSON reads back as the field's value.
    pub(crate) check: fn(&A, &str) -> Result<(), BoxError>,
    /// It is given the version that the JSON was stored as.
    pub(crate) load: fn(&mut A, u32, &[u8]) -> Result<(), BoxError>,
    /// For each event that the actor handles, if that has a wire name.
    pub(crate) handlers: &'static [Option<WireHandler>],
    /// Its `durable::Features`.
    pub(crate) features: &'static (dyn Any + Sync),
    /// For an actor with workflows: whether its events must wait for the entity's next value.
    pub(crate) is_forgetting: Option<fn(ActorId) -> bool>,
}

/// The handler of an event that qb itself sends to durable entities of any type.
pub struct BuiltInHandler<E> {
    pub(crate) handle: fn(ActorId, &CoreSlot, E, ReplyTo),
    /// The event has to wait in line for this actor.
    pub(crate) expect: fn(&E, ActorId),
}

/// A request to a durable entity, without its type.
pub struct WireRequest {
    pub(crate) directory: ActorId,
    pub(crate) key: Arc<str>,
    pub(crate) wire: &'static str,
    pub(crate) json: Result<String, String>,
    /// From `.once`.
    pub(crate) id: Option<Arc<str>>,
    pub(crate) returns_ask_and_writes: bool,
}

/// Reads an event from JSON, and calls its handler.
pub struct WireHandler {
    pub(crate) name: &'static str,
    pub(crate) info: &'static Info,
    pub(crate) call: fn(ActorId, &CoreSlot, &[u8], ReplyTo),
    /// Sends an event from another process to a key of this directory. It fails if the JSON cannot be read.
    pub(crate) receive: Receive,
    /// Sends an `Option<Dynamic<E>>` to a key of this directory, if it holds this handler's event.
    pub(crate) forward: fn(Route, &str, &mut dyn std::any::Any),
    pub(crate) has_reply: fn() -> bool,
    pub(crate) event: fn() -> std::any::TypeId,
    /// Of the event in this JSON, as a value.
    pub(crate) fingerprint: fn(&[u8]) -> Result<u64, BoxError>,
    /// Gives a handler's reply to an asker of this process.
    pub(crate) pass_reply: fn(Signal<'_>, ReplyTo),
    /// The outer error is the ask's own.
    pub(crate) encode_reply: fn(Signal<'_>) -> Result<Result<String, BoxError>, AskError>,
}

/// The wire name of an event, and how to write and read it.
pub struct WireFormat<E> {
    pub(crate) name: &'static str,
    pub(crate) encode: fn(&E) -> Result<String, BoxError>,
    pub(crate) decode: fn(&[u8]) -> Result<E, BoxError>,
    pub(crate) fingerprint: fn(&[u8]) -> Result<u64, BoxError>,
    /// It is given the reply.
    pub(crate) encode_value: fn(&dyn Any) -> Result<String, BoxError>,
    /// Gives a `Box` of the reply.
    pub(crate) decode_reply: DecodeReply,
    /// Answers with a reply that came as JSON. It fails if that cannot be read.
    pub(crate) answer: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
    pub(crate) encode_reply: fn(Signal<'_>) -> Result<Result<String, BoxError>, AskError>,
}

type DecodeReply = fn(&[u8]) -> Result<Box<dyn Any>, BoxError>;
type Receive = fn(ActorId, &str, &[u8], ReplyTo, Option<Box<Order>>) -> Result<(), BoxError>;

/// What senders need to know of a durable actor's handlers for one event.
pub struct DurableHandler<E> {
    pub(crate) returns_ask: bool,
    /// Takes the event if another durable entity of the same store is sending it, and else gives it back. It is given
    /// the key if the route leads to a directory.
    pub(crate) divert: Divert<E>,
    /// Sends a request that has an id. Its reply is JSON.
    pub(crate) send_once: fn(&WireRequest, Route, ReplyTo),
}

type Divert<E> = fn(Route, Option<&[u8]>, E, ReplyTo) -> Option<(E, ReplyTo)>;

/// The place of an event that is not stored among the stored events of its sender.
pub struct Order {
    pub(crate) sender: Arc<str>,
    /// In microseconds since 1970.
    pub(crate) sent: i64,
    /// The sender's later stored events wait until this is dropped.
    pub(crate) _in_transit: Option<Box<dyn Any + Send>>,
}
