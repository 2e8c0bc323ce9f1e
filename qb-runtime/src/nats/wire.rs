//! What goes over NATS: JSON, and errors under the headers that NATS services use.

use std::any::type_name;
use std::collections::BTreeSet;
use std::ops::Not;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::{HeaderMap, Message};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::outcome::{
    ActorId, AskError, AskErrorKind, Cause, Failure, FailureSite, catch, short_name,
};
use crate::scheduler::trace_context;
use crate::sys::json;

pub const QUEUE_GROUP: &str = "qb";
/// The payload of an answer to a mark that still has events before it. An acknowledgement has none.
pub const MARK_IS_WAITING: &str = "waiting";

const ERROR_HEADER: &str = "Nats-Service-Error";
const CODE_HEADER: &str = "Nats-Service-Error-Code";
const TIME_LEFT_HEADER: &str = "Qb-Time-Left-Ms";

const MAX_RETURN_TIME: Duration = Duration::from_millis(50);
const MAX_HEADER_BYTES: usize = 128;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_PART_NAMES: usize = 1024;
const MAX_PART_NAME_BYTES: usize = 128;

/// Each kind's name and code.
const KINDS: [(AskErrorKind, &str, &str); 11] = [
    (AskErrorKind::Failed, "Failed", "500"),
    (AskErrorKind::Refused, "Refused", "400"),
    (AskErrorKind::Gone, "Gone", "503"),
    (AskErrorKind::Dropped, "Dropped", "500"),
    (AskErrorKind::Unhandled, "Unhandled", "500"),
    (AskErrorKind::TimedOut, "TimedOut", "504"),
    (AskErrorKind::Overloaded, "Overloaded", "503"),
    (AskErrorKind::WouldDeadlock, "WouldDeadlock", "500"),
    (AskErrorKind::Unavailable, "Unavailable", "503"),
    (AskErrorKind::Uncertain, "Uncertain", "500"),
    (AskErrorKind::Cancelled, "Cancelled", "409"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Each message goes to one of the subject's exporters.
    QueueGroup,
    /// Each message goes to all, and none is answered.
    Topic,
}

/// What a waiting message counts for, in buffers and in flow control.
pub fn cost(payload_bytes: usize) -> usize {
    payload_bytes + 256
}

/// Where the importers of `subject` publish their marks for flow control.
pub fn flow_subject(subject: &str) -> String {
    format!("_INBOX.qb.flow.{subject}")
}

/// The clocks of two machines differ, so a deadline travels as the time that is left.
///
/// `room` gives what the server's limit leaves beside the payload. A header that does not fit is left out.
pub fn write_headers(
    deadline: Option<Instant>,
    trace: Option<&str>,
    room: impl Fn() -> usize,
) -> Option<HeaderMap> {
    let deadline = deadline.filter(|_| room() >= MAX_HEADER_BYTES);
    let trace = trace.filter(|trace| room() >= MAX_HEADER_BYTES + trace.len());
    (deadline.is_some() || trace.is_some()).then(|| {
        let mut headers = HeaderMap::new();
        if let Some(deadline) = deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            headers.insert(TIME_LEFT_HEADER, left.as_millis().to_string());
        }
        for (name, value) in trace.into_iter().flat_map(trace_context::to_headers) {
            headers.insert(name, value);
        }
        headers
    })
}

/// Other clients may write a header's name with capitals.
pub fn read_trace(headers: &HeaderMap) -> Option<Arc<str>> {
    trace_context::from_headers(|wanted| {
        let (_, values) = headers
            .iter()
            .find(|(name, _)| AsRef::<str>::as_ref(name).eq_ignore_ascii_case(wanted))?;
        Some(values.first()?.as_str())
    })
}

/// How long a request that arrives with `millis` left may take here. It is a little less, so that the error, which names
/// what was slow, can reach the asker before its own deadline.
pub fn time_to_answer(millis: u64) -> Duration {
    let left = Duration::from_millis(millis);
    left - (left / 10).min(MAX_RETURN_TIME)
}

/// The deadline of a request that has just arrived.
pub fn read_deadline(headers: &HeaderMap) -> Option<Instant> {
    Instant::now().checked_add(time_to_answer(
        headers.get(TIME_LEFT_HEADER)?.as_str().parse().ok()?,
    ))
}

/// A panic in the user's `Serialize` is an error like any other.
pub fn encode<T: Serialize>(value: &T, max_payload: usize) -> Result<Vec<u8>, String> {
    match catch(|| json::to_vec(value)) {
        Ok(Ok(mut json)) if json.len() <= max_payload => {
            // A long string's closing quote doubles the capacity, and buffers count only the length.
            if json.len() > MAX_TEXT_BYTES {
                json.shrink_to_fit();
            }
            Ok(json)
        }
        Ok(Ok(json)) => Err(format!(
            "is {} bytes of JSON, over the server's limit of {max_payload}",
            json.len()
        )),
        Ok(Err(error)) => Err(format!("has no JSON form: {error}")),
        Err(panic) => Err(format!("has no JSON form: {panic}")),
    }
}

/// A panic in the user's `Deserialize` is an error like any other.
pub fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T, String> {
    let json = if payload.is_empty() { b"null" } else { payload };
    let reason = match catch(|| serde_json::from_slice(json)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic.to_string(),
    };
    Err(format!(
        "is not the JSON of {}: {}",
        short_name(type_name::<T>()),
        cut(&reason)
    ))
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

/// The payload of an error reply.
#[derive(Serialize, Deserialize)]
pub struct WireError {
    kind: String,
    message: String,
    #[serde(default)]
    parts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<WireFailure>,
    /// Left out unless it is sure, so an error from any other program may have had an effect.
    #[serde(default, skip_serializing_if = "Not::not")]
    no_effect: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct WireFailure {
    actor_type: String,
    actor_name: Option<String>,
    core: usize,
    event: Option<String>,
    is_panic: bool,
    message: String,
    location: Option<String>,
}

impl WireError {
    pub fn new(kind: AskErrorKind, message: &str) -> Self {
        let (_, name, _) = KINDS
            .into_iter()
            .find(|(known, ..)| *known == kind)
            .unwrap_or(KINDS[0]);
        Self {
            kind: name.to_owned(),
            message: cut(message),
            parts: Vec::new(),
            failure: None,
            no_effect: false,
        }
    }

    /// For a request that surely reached no handler.
    pub fn without_effect(self) -> Self {
        Self {
            no_effect: true,
            ..self
        }
    }

    /// A kind from a later version reads as `Failed`.
    fn kind(&self) -> (AskErrorKind, &'static str, &'static str) {
        KINDS
            .into_iter()
            .find(|(_, name, _)| *name == self.kind)
            .unwrap_or(KINDS[0])
    }

    /// The headers are fixed words, so no user's text can break out of one. Details that do not fit are left out.
    pub fn write(&self, max_payload: usize) -> (HeaderMap, Vec<u8>) {
        let (_, name, code) = self.kind();
        let mut headers = HeaderMap::new();
        headers.insert(ERROR_HEADER, name);
        headers.insert(CODE_HEADER, code);
        (
            headers,
            encode(self, max_payload.saturating_sub(MAX_HEADER_BYTES)).unwrap_or_default(),
        )
    }

    /// The error in a reply, if it is one.
    pub fn read(reply: &Message) -> Option<Self> {
        let description = reply.headers.as_ref()?.get(ERROR_HEADER)?;
        let details = serde_json::from_slice(&reply.payload);
        Some(details.unwrap_or_else(|_| {
            let named = KINDS
                .into_iter()
                .find(|(_, name, _)| *name == description.as_str());
            Self::new(
                named.map_or(AskErrorKind::Refused, |(kind, ..)| kind),
                description.as_str(),
            )
        }))
    }

    /// An id means nothing outside its process, so `import` stands in for the actor that failed.
    pub fn into_ask_error(self, subject: &str, import: ActorId) -> AskError {
        let (kind, ..) = self.kind();
        let failure = self.failure.map(|remote| {
            let site = FailureSite {
                actor: import,
                actor_type: remote.actor_type.into(),
                name: remote.actor_name.map(Into::into),
                is_entity: false,
                core: remote.core,
                event: remote.event.map(Into::into),
            };
            let WireFailure {
                message,
                is_panic,
                location,
                ..
            } = remote;
            Failure::new(
                site,
                Cause {
                    message,
                    is_panic,
                    location,
                    source: None,
                },
            )
        });
        let parts = self.parts.into_iter().filter_map(intern).collect();
        let error = AskError::relayed(
            kind,
            format!("got an error from {subject:?}: {}", self.message),
            parts,
            failure,
        );
        if self.no_effect {
            error.without_effect()
        } else {
            error
        }
    }
}

impl From<AskError> for WireError {
    fn from(error: AskError) -> Self {
        let failure = error.failure().map(|failure| WireFailure {
            actor_type: failure.actor_type().to_owned(),
            actor_name: Some(failure.actor_name().to_owned()),
            core: failure.core(),
            event: failure.event().map(str::to_owned),
            is_panic: failure.is_panic(),
            message: cut(failure.message()),
            location: failure.location().map(str::to_owned),
        });
        let parts = error.parts().iter().map(ToString::to_string).collect();
        Self {
            parts,
            failure,
            no_effect: !error.may_have_had_effect(),
            ..Self::new(error.kind(), &error.to_string())
        }
    }
}

/// The names of parts are `'static`, so each is leaked once. The limits keep a peer from leaking more than a program has fields.
fn intern(name: String) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    if !names.contains(&*name) && names.len() < MAX_PART_NAMES && name.len() <= MAX_PART_NAME_BYTES
    {
        names.insert(name.clone().leak());
    }
    names.get(&*name).copied()
}
