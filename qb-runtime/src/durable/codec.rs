//! States and events as JSON. Generated code calls the functions here; only the two traits are public API.

use std::panic::RefUnwindSafe;

use serde::Serialize;
use serde::de::DeserializeOwned;

use serde_json::value::RawValue;

use super::features::Features;
use super::upgrade::{self, Upgrade};
use crate::actor::{Actor, Event, Persistence, WireFormat, WireHandler};
use crate::outcome::BoxError;
use crate::sys::fingerprint;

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
    note = "write `#[event(wire = \"name\")]` and derive `Serialize` and `Deserialize`, or `#[call(wire)]` for a call",
    note = "a call's method, such as `account.add(1)`, is no event: in a durable turn it is stored by itself, so call it without `send_durably`, or give its event, `AccountAdd {{ .. }}`"
)]
pub trait Wire: Event {
    /// What it is stored as, whatever its type is called later.
    const NAME: &'static str;
}

/// Both of serde's traits, so that a type which has neither is one error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored or sent to another process",
    label = "this needs `Serialize` and `Deserialize`",
    note = "derive both for a durable field's type, for an event with a wire name and its reply, and for each argument and the reply of a `#[call(wire)]`",
    note = "an `AskError` has no such form: return the ask itself, as `impl Ask<Reply = T>`, or the error's text"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

/// `Storable`, with a type that is named like the argument, so that the error can name it.
#[diagnostic::on_unimplemented(
    message = "the argument `{Name}` cannot be stored or sent to another process",
    label = "its type `{Self}` needs `Serialize` and `Deserialize`",
    note = "derive both for `{Self}`, or give the argument `#[serde(with = \"..\")]`"
)]
pub trait Argument<Name>: Storable {}

#[diagnostic::do_not_recommend]
impl<T: Storable, Name> Argument<Name> for T {}

/// The event of a `#[call(wire)]` whose arguments are all storable.
pub trait WireCall: Event {
    /// The value of `Event::WIRE`.
    const FORMAT: Option<WireFormat<Self>>;
}

/// A type that cannot change behind a shared reference, as far as the compiler can tell.
#[diagnostic::on_unimplemented(
    message = "the durable state `{Self}` could change in a method that takes `&self`, and that would not be stored",
    label = "this holds a `Cell`, a `RefCell` or the like",
    note = "store the plain value and change it through `&mut self`, or move what is only a cache to another field of the actor",
    note = "give a trait object in it the bound `RefUnwindSafe`"
)]
pub trait Immutable {}

#[diagnostic::do_not_recommend]
impl<T: RefUnwindSafe> Immutable for T {}

/// For an actor that has a method with `&self`.
pub fn immutable<T: Immutable>(_: &T) {}

/// Writes and reads one type of state.
pub struct Codec<T> {
    pub write: fn(&T) -> Result<String, BoxError>,
    pub check: fn(&T, &str) -> Result<(), BoxError>,
    pub read: ReadState<T>,
}

type ReadState<T> = fn(&[u8], u32, u32, Option<Upgrade>) -> Result<T, BoxError>;

/// Saving and loading both begin here, so that rustc merges their errors.
pub fn codec_of<T: Storable>(_: &T) -> Codec<T> {
    Codec {
        write,
        check,
        read: read_state,
    }
}

/// JSON that reads back as `value`.
pub(crate) fn encode<T: Storable>(value: &T) -> Result<String, BoxError> {
    let json = write(value)?;
    check(value, &json).map(|()| json)
}

pub(crate) fn to_raw<T: Storable>(value: &T) -> Result<Box<RawValue>, BoxError> {
    Ok(RawValue::from_string(encode(value)?)?)
}

/// A call without arguments is written as `null`, and may since have gained some with defaults.
fn decode_event<E: DeserializeOwned>(json: &[u8]) -> Result<E, BoxError> {
    let event = decode(json);
    if event.is_err()
        && json == b"null"
        && let Ok(event) = decode(b"{}")
    {
        return Ok(event);
    }
    event
}

fn write<T: Serialize>(value: &T) -> Result<String, BoxError> {
    Ok(serde_json::to_string(value)?)
}

/// Fails unless `json` is within the limits, and reads back as `value`.
pub(super) fn check<T: Storable>(value: &T, json: &str) -> Result<(), BoxError> {
    check_limits(json)?;
    let written = fingerprint::of(value)?;
    let read: T = match serde_json::from_str(json) {
        Ok(read) => read,
        Err(error) => return Err(unreadable(error)),
    };
    // A value that is written differently each time, as a cipher's is, cannot be compared.
    if fingerprint::of(&read)? == written || fingerprint::of(value)? != written {
        return Ok(());
    }
    Err(read_differently(fingerprint::difference(value, &read)))
}

fn check_limits(json: &str) -> Result<(), BoxError> {
    if json.len() > MAX_BYTES {
        return Err(format!(
            "it has {} bytes as JSON, and the limit is 16 MiB",
            json.len()
        )
        .into());
    }
    if json.len() > 2 * MAX_DEPTH && depth(json.as_bytes()) > MAX_DEPTH {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep").into());
    }
    Ok(())
}

fn unreadable(error: serde_json::Error) -> BoxError {
    format!("its JSON could not be read back: {error}; see that its `Deserialize` takes all that its `Serialize` writes, as `skip_serializing_if` needs `default`").into()
}

fn read_differently(field: String) -> BoxError {
    let what = match field.as_str() {
        "" => "it".to_owned(),
        field => format!("its field `{field}`"),
    };
    format!("{what} would be read back as another value, as `Some(None)` is as `None`: use a type that JSON keeps apart, such as an enum").into()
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

pub(crate) fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, BoxError> {
    // From text, as in `check`, so that each type has one deserializer to compile.
    Ok(serde_json::from_str(str::from_utf8(json)?)?)
}

/// Reads a state that was stored as `stored` into today's `version`.
fn read_state<T: DeserializeOwned>(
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
        Some(upgrade) => decode(upgrade::apply(upgrade, stored, json)?.as_bytes()),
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
    check: fn(&A, &str) -> Result<(), BoxError>,
    load: fn(&mut A, u32, &[u8]) -> Result<(), BoxError>,
    handlers: &'static [Option<WireHandler>],
    features: &'static Features,
) -> Option<Persistence<A>> {
    assert!(version > 0, "versions begin at 1");
    Some(Persistence {
        version,
        save,
        check,
        load,
        handlers,
        features,
        is_forgetting: match &features.workflows {
            Some(workflows) => Some(workflows.is_forgetting),
            None => None,
        },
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
        decode: decode_event::<E>,
        fingerprint: |json| Ok(fingerprint::exact(&decode_event::<E>(json)?)?),
        encode_value: |reply| {
            encode(
                reply
                    .downcast_ref::<E::Reply>()
                    .expect("it is this event's reply"),
            )
        },
        decode_reply: |json| Ok(Box::new(decode::<E::Reply>(json)?)),
        answer: |json, reply| decode::<E::Reply>(json).map(|value| reply.send(Ok(value))),
        encode_reply: |mut signal| Ok(encode(&signal.take::<E::Reply>()?)),
    })
}
