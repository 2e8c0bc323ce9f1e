//! What the macros say of durable actors and of events with a wire name. The code that uses it is in `durable/`.
#![cfg_attr(not(all(feature = "nats", feature = "postgres")), allow(dead_code))]

use crate::outcome::{ActorId, AskError, BoxError};
use crate::scheduler::{CoreSlot, Info, ReplyTo, Signal};

/// How an actor's durable field is stored.
pub struct Persistence<A> {
    pub(crate) version: u32,
    pub(crate) save: fn(&A) -> Result<String, BoxError>,
    /// It is given the version that the JSON was stored as.
    pub(crate) load: fn(&mut A, u32, &[u8]) -> Result<(), BoxError>,
    /// For each event that the actor handles, if that has a wire name.
    pub(crate) handlers: &'static [Option<WireHandler>],
}

/// Reads an event from JSON, and calls its handler.
pub struct WireHandler {
    pub(crate) name: &'static str,
    pub(crate) info: &'static Info,
    pub(crate) call: fn(ActorId, &CoreSlot, &[u8]),
    /// Sends an event from another process to a key of this directory. It fails if the JSON cannot be read.
    pub(crate) receive: fn(ActorId, &str, &[u8], ReplyTo) -> Result<(), BoxError>,
    /// The outer error is the ask's own.
    pub(crate) encode_reply: fn(Signal<'_>) -> Result<Result<String, BoxError>, AskError>,
}

/// The wire name of an event, and how to write and read it.
pub struct WireFormat<E> {
    pub(crate) name: &'static str,
    pub(crate) encode: fn(&E) -> Result<String, BoxError>,
    pub(crate) decode: fn(&[u8]) -> Result<E, BoxError>,
    /// Answers with a reply that came as JSON. It fails if that cannot be read.
    pub(crate) answer: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
    pub(crate) encode_reply: fn(Signal<'_>) -> Result<Result<String, BoxError>, AskError>,
}
