//! One event on its way to its key's owner, and the back-pressure that such events make.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use tokio::sync::watch;

use super::node::Name;
use super::wire::{Envelope, Message};
use crate::entity::{Directory, Outgoing};
use crate::nats::{CLOSED, Reservation};
use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Rejection, run_on_live_core_of};
use crate::sys::Time;

/// Outside producers wait from this much on, until it has halved.
const FULL_BYTES: usize = 4 << 20;

pub struct Job {
    /// It is there until the job ends.
    pub event: Option<Box<dyn Outgoing>>,
    pub name: Arc<Name>,
    pub wire_name: &'static str,
    pub json: String,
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

    pub fn payload(&self, token: u64) -> Bytes {
        let (event, reply) = (self.event(), self.event().reply());
        let envelope = Envelope {
            from: (*self.name.node.id).into(),
            token,
            entities: (*self.name.entities).into(),
            key: event.key().as_str().into(),
            wire: self.wire_name.into(),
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

/// The bytes of all jobs of one `Entities`.
pub struct Load {
    directories: Box<[ActorId]>,
    bytes: AtomicUsize,
    is_full: AtomicBool,
}

pub struct Charge(Arc<Load>, usize);

impl Load {
    pub fn new(directories: Box<[ActorId]>) -> Arc<Self> {
        Arc::new(Self {
            directories,
            bytes: AtomicUsize::new(0),
            is_full: AtomicBool::new(false),
        })
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        // The charge is still held, so whoever drops the last one sees the flag.
        if self.bytes.fetch_add(bytes, SeqCst) + bytes >= FULL_BYTES
            && !self.is_full.swap(true, SeqCst)
        {
            self.tell_directories();
        }
        Charge(self.clone(), bytes)
    }

    fn tell_directories(self: &Arc<Self>) {
        for &id in &self.directories {
            let load = self.clone();
            run_on_live_core_of(id, move |core| {
                if let Some(directory) = Directory::at(core, id) {
                    directory.set_router_full(core, load.is_full.load(SeqCst));
                }
            });
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let Self(load, bytes) = self;
        if load.bytes.fetch_sub(*bytes, SeqCst) - *bytes <= FULL_BYTES / 2
            && load.is_full.swap(false, SeqCst)
        {
            load.tell_directories();
        }
    }
}
