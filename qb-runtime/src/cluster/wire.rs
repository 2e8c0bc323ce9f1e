//! A cluster's messages: a line of JSON, and then a body.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::nats::WireError;

/// An answer's line is no longer.
pub const MAX_ANSWER_LINE: usize = 64;

#[derive(Serialize, Deserialize)]
pub enum Message<'a> {
    /// The body is the event.
    Event(#[serde(borrow)] Envelope<'a>),
    /// To the event with this token.
    Answer(u64, Verdict),
    /// To an ask whose request was a stored event.
    StoredAnswer(u64, Verdict),
    /// A handler has the request of such an ask.
    Working(u64),
    /// The key has stored events.
    Due {
        entities: Cow<'a, str>,
        key: Cow<'a, str>,
    },
    Probe(Probe),
    /// The answer to a probe.
    Alive {
        from: String,
        upto: u64,
    },
    /// The owners have changed.
    Changed,
    /// The host takes no more events. For each process, the highest token that it has taken.
    Left {
        from: String,
        taken: BTreeMap<String, u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Envelope<'a> {
    #[serde(borrow)]
    pub from: Cow<'a, str>,
    /// It rises with each event that the process sends.
    pub token: u64,
    #[serde(borrow)]
    pub entities: Cow<'a, str>,
    #[serde(borrow)]
    pub key: Cow<'a, str>,
    #[serde(borrow)]
    pub wire: Cow<'a, str>,
    /// A request is answered by its handler, and any other event when it has arrived.
    pub is_asked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_left_ms: Option<u64>,
    /// Its W3C trace context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Cow<'a, str>>,
    /// The durable entity that sent it, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<(Cow<'a, str>, i64)>,
}

/// Asks a host what became of some events. The sender needs no answer to any other token in the range.
#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub from: String,
    pub after: u64,
    pub upto: u64,
    /// In order, each with whether its asker has left.
    pub open: Vec<(u64, bool)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// The body is the reply.
    Replied,
    /// The body is a `WireError`.
    Failed,
    /// The host has the event, and will not answer it.
    Accepted,
    /// It was not handled, and never will be under this token.
    TurnedAway,
    /// The same, by a host that is handing its key over.
    Moving,
}

#[derive(Clone)]
pub struct Answer(pub Verdict, pub Vec<u8>);

impl Answer {
    pub fn bare(verdict: Verdict) -> Self {
        Self(verdict, Vec::new())
    }

    pub fn failed(error: &WireError, max_payload: usize) -> Self {
        Self(
            Verdict::Failed,
            error.write(max_payload.saturating_sub(MAX_ANSWER_LINE)).1,
        )
    }
}

impl<'a> Message<'a> {
    pub fn write(&self, body: &[u8]) -> Bytes {
        let mut payload = Vec::with_capacity(160 + body.len());
        serde_json::to_writer(&mut payload, self).expect("it is text and numbers");
        payload.push(b'\n');
        payload.extend_from_slice(body);
        payload.into()
    }

    pub fn read(payload: &'a [u8]) -> serde_json::Result<(Self, &'a [u8])> {
        let mut parts = payload.splitn(2, |&byte| byte == b'\n');
        Ok((
            serde_json::from_slice(parts.next().unwrap_or_default())?,
            parts.next().unwrap_or_default(),
        ))
    }
}
