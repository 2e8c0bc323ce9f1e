//! What the macros say of durable actors and of events with a wire name. The code that uses it is in `durable/`.
#![cfg_attr(not(feature = "store"), allow(dead_code))]

use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{CoreSlot, Info};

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
}

/// The wire name of an event, and how to write and read it.
pub struct WireFormat<E> {
    pub(crate) name: &'static str,
    pub(crate) encode: fn(&E) -> Result<String, BoxError>,
    pub(crate) decode: fn(&[u8]) -> Result<E, BoxError>,
}
