//! States and events as JSON. Generated code calls the functions here; only the two traits are public API.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::actor::{
    Actor, Event, Handles, Persistence, WireFormat, WireHandler, call_in_transaction, fail_actor,
    request_record,
};
use crate::entity::send_to_key;
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{Core, CoreSlot, Info, ReplyTo, Route};
use crate::sys::json;

const MAX_BYTES: usize = 16 << 20;
/// serde_json reads no deeper.
const MAX_DEPTH: usize = 127;

/// An actor whose state is stored. `#[actor(durable = self.field)]` on its `impl` block implements it.
#[diagnostic::on_unimplemented(
    message = "the actor `{Self}` is not durable",
    label = "this needs a durable entity",
    note = "put `#[actor(durable = self.field)]` on the `impl` block of `{Self}`"
)]
pub trait Durable: Actor {}

/// An event that can be stored or cross to another process. `#[event(wire = "name")]` and `#[call(wire)]` implement it.
#[diagnostic::on_unimplemented(
    message = "the event `{Self}` has no wire name, so it cannot be stored",
    label = "no wire name",
    note = "write `#[event(wire = \"name\")]` and derive `Serialize` and `Deserialize`, or `#[call(wire)]` for a call"
)]
pub trait Wire: Event {
    /// What it is stored as, whatever its type is called later.
    const NAME: &'static str;
}

/// Both of serde's traits, so that a type which has neither is one error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored or sent to another process",
    label = "this needs `Serialize` and `Deserialize`",
    note = "derive both for a durable field's type, for an event with a wire name and its reply, and for each argument and the reply of a `#[call(wire)]`"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

/// Writes and reads one type of state.
pub struct Codec<T> {
    pub encode: fn(&T) -> Result<String, BoxError>,
    pub decode: DecodeState<T>,
}

type DecodeState<T> = fn(&[u8], u32, u32, Option<Upgrade>) -> Result<T, BoxError>;

/// Saving and loading both begin here, so that rustc merges their errors.
pub fn codec_of<T: Storable>(_: &T) -> Codec<T> {
    Codec {
        encode,
        decode: decode_state,
    }
}

/// The type of `upgrade = path`.
pub type Upgrade = fn(u32, Value) -> Result<Value, BoxError>;

/// JSON that can be read back.
pub fn encode<T: Serialize>(value: &T) -> Result<String, BoxError> {
    let json = json::to_vec(value)?;
    if json.len() > MAX_BYTES {
        return Err(format!(
            "it has {} bytes as JSON, and the limit is 16 MiB",
            json.len()
        )
        .into());
    }
    if json.len() > 2 * MAX_DEPTH && depth(&json) > MAX_DEPTH {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep").into());
    }
    Ok(String::from_utf8(json)?)
}

fn depth(json: &[u8]) -> usize {
    let (mut bytes, mut is_in_text, mut depth, mut deepest) = (json.iter(), false, 0_usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_text = !is_in_text,
            b'[' | b'{' if !is_in_text => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' if !is_in_text => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, BoxError> {
    Ok(serde_json::from_slice(json)?)
}

/// Reads a state that was stored as `stored` into today's `version`.
fn decode_state<T: DeserializeOwned>(
    json: &[u8],
    stored: u32,
    version: u32,
    upgrade: Option<Upgrade>,
) -> Result<T, BoxError> {
    match upgrade {
        _ if stored == version => decode(json),
        _ if stored > version => Err(format!(
            "it has version {stored}, and this program knows none after {version}"
        )
        .into()),
        Some(upgrade) => Ok(serde_json::from_value(upgrade(stored, decode(json)?)?)?),
        None => Err(format!(
            "it has version {stored}, and the actor has no `upgrade` to version {version}"
        )
        .into()),
    }
}

/// The value of `Handlers::PERSISTENCE`.
pub const fn persistence<A>(
    version: u32,
    save: fn(&A) -> Result<String, BoxError>,
    load: fn(&mut A, u32, &[u8]) -> Result<(), BoxError>,
    handlers: &'static [Option<WireHandler>],
) -> Option<Persistence<A>> {
    assert!(version > 0, "versions begin at 1");
    Some(Persistence {
        version,
        save,
        load,
        handlers,
    })
}

/// The value of `Event::WIRE`.
pub const fn wire_format<E>(name: &'static str) -> Option<WireFormat<E>>
where
    E: Event<Reply: Storable> + Storable,
{
    Some(WireFormat {
        name,
        encode: encode::<E>,
        decode: decode::<E>,
        answer: |json, reply| decode::<E::Reply>(json).map(|value| reply.send(Ok(value))),
        encode_reply: |mut signal| Ok(encode(&signal.take::<E::Reply>()?)),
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
) -> Result<(), BoxError> {
    // Only a cluster calls it, so other programs need not compile its records.
    if let Some(wire) = E::WIRE
        && cfg!(all(feature = "nats", feature = "postgres"))
    {
        let request = request_record::<A, E>((wire.decode)(json)?, reply);
        send_to_key(None, Route::to(directory), &key.into(), request);
    }
    Ok(())
}

fn call_from_json<A: Handles<E>, E: Event>(id: ActorId, slot: &CoreSlot, json: &[u8]) {
    let Some(wire) = E::WIRE else { return };
    call_in_transaction(
        id,
        slot,
        ReplyTo::Nowhere,
        |actor: &mut A, turn| match (wire.decode)(json) {
            Ok(event) => actor.handle(event, turn),
            Err(error) => fail_actor(format!("the stored event cannot be read: {error}").into()),
        },
    );
}

/// The turn's method takes `&self`, so its state need not be compared.
#[inline]
pub fn read_only() {
    Core::running(|core| core.gate.replace_read_only(true));
}
