//! One event on its way to its key's owner, and the back-pressure that such events make.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::node::Name;
use super::wire::{Envelope, Message};
use crate::entity::{Key, Outgoing};
use crate::nats::{CLOSED, Reservation};
use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Load, Pause, Rejection, in_span, trace_context};
use crate::sys::Time;

/// Outside producers wait from this much on: those of the keys that have much, and all if that is so for `FULL_KEYS`.
const FULL_BYTES: usize = 4 << 20;
const FULL_KEYS: usize = 8;

pub struct Job {
    /// It is there until the job ends.
    pub event: Option<Box<dyn Outgoing>>,
    pub name: Arc<Name>,
    pub wire_name: &'static str,
    pub json: String,
    pub trace: Option<Arc<str>>,
    /// The token of its first try, which orders it among the others.
    pub number: u64,
    /// Since when no host has been known to have its key.
    pub unreachable_since: Option<Time>,
    /// How often it has had to wait.
    pub tries: u32,
    pub _charge: Charge,
    /// These are dropped after the answer, so a shutdown and a closing bridge wait for that.
    pub _delays: (Reservation, Option<watch::Receiver<()>>),
}

impl Job {
    pub fn event(&self) -> &dyn Outgoing {
        self.event.as_deref().expect("the job has not ended")
    }

    pub fn take_event(&mut self) -> Box<dyn Outgoing> {
        self.event.take().expect("the job has not ended")
    }

    /// Its key has turned out to be this host's.
    pub fn send_here(mut self) {
        let name = format_args!("{} {}", self.name.entities, self.wire_name);
        let span = trace_context::resume(self.trace.as_deref(), name);
        in_span(span.as_ref(), || self.take_event().send_here());
    }

    pub fn payload(&self, token: u64) -> Bytes {
        let (event, reply) = (self.event(), self.event().reply());
        let envelope = Envelope {
            from: (*self.name.node.id).into(),
            token,
            entities: (*self.name.entities).into(),
            key: event.key().as_str().into(),
            wire: self.wire_name.into(),
            trace: self.trace.as_deref().map(Into::into),
            is_asked: reply.is_awaited(),
            time_left_ms: reply
                .reply_to()
                .time_left()
                .and_then(|left| left.as_millis().try_into().ok()),
            order: event
                .order()
                .map(|order| ((*order.sender).into(), order.sent)),
        };
        Message::Event(envelope).write(self.json.as_bytes())
    }
}

/// The bridge's thread has ended, and has dropped what was still to be sent.
impl Drop for Job {
    fn drop(&mut self) {
        if let Some(event) = self.event.take() {
            reject(
                event,
                AskErrorKind::Unavailable,
                format!("was not sent: {CLOSED}"),
            );
        }
    }
}

/// For an event that surely was not handled.
pub fn reject(event: Box<dyn Outgoing>, kind: AskErrorKind, why: String) {
    reject_with(event, AskError::explained(kind, why));
}

pub fn reject_with(event: Box<dyn Outgoing>, error: AskError) {
    let reason = match error.kind() {
        AskErrorKind::Overloaded => DeadLetterReason::Overloaded,
        AskErrorKind::Refused | AskErrorKind::Unhandled => DeadLetterReason::Unhandled,
        AskErrorKind::TimedOut => DeadLetterReason::Expired,
        _ => DeadLetterReason::Gone,
    };
    event.reject(&Rejection::because(reason).with_error(error));
}

/// The bytes of all jobs of one `Entities`, by their keys' home core.
pub struct Outstanding(Box<[Mutex<(Load, BytesByKey)>]>);

type BytesByKey = FxHashMap<u32, usize>;

pub struct Charge {
    outstanding: Arc<Outstanding>,
    core: usize,
    key: u32,
    bytes: usize,
}

impl Outstanding {
    pub fn new(directories: &[ActorId]) -> Arc<Self> {
        let load = |&id| {
            Load::new(
                id,
                Pause::Downstream,
                FULL_BYTES / directories.len(),
                FULL_KEYS,
            )
        };
        Arc::new(Self(
            directories
                .iter()
                .map(|id| Mutex::new((load(id), FxHashMap::default())))
                .collect(),
        ))
    }

    pub fn charge(self: &Arc<Self>, core: usize, key: &Key, bytes: usize) -> Charge {
        let charge = Charge {
            outstanding: self.clone(),
            core,
            key: key.secret_hash(),
            bytes,
        };
        charge.apply(|before| before + bytes);
        charge
    }
}

impl Charge {
    fn apply(&self, change: impl FnOnce(usize) -> usize) {
        let (load, by_key) = &mut *self.outstanding.0[self.core].lock();
        let before = by_key.remove(&self.key).unwrap_or(0);
        let after = change(before);
        by_key.extend((after > 0).then_some((self.key, after)));
        load.update(before, after, || self.key);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.apply(|before| before - self.bytes);
    }
}
