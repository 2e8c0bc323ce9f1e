//! One import's events on their way to the server, and the back-pressure on their producers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use async_nats::Subject;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::buffer::Reservation;
use super::wire;
use crate::outcome::ActorId;
use crate::scheduler::{Pause, Port};

/// Producers wait from this much on, until it has halved.
const FULL_BYTES: usize = 4 << 20;

pub struct Outgoing {
    pub payload: Vec<u8>,
    /// Of the open ask, if this is a request.
    pub token: Option<u64>,
    pub deadline: Option<Instant>,
    pub trace: Option<Arc<str>>,
    /// How often the bridge had connected when the event was queued.
    pub connects: u64,
    pub reservation: Arc<Reservation>,
}

pub struct Outbox {
    pub subject: Subject,
    /// Something came back for this import, so the server lets its messages through.
    pub was_answered: AtomicBool,
    /// Why the server refuses its messages, and until when that is taken as known.
    pub refusal: Mutex<Option<(String, Instant)>>,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    /// What producers send to: the import, or the entry on its core of the topic that it exports.
    gate: ActorId,
    queue: VecDeque<Outgoing>,
    bytes: usize,
    /// The bridge's buffer is short of room, so producers wait until the queue is empty.
    is_scarce: bool,
    is_paused: bool,
    is_closed: bool,
}

impl Outbox {
    pub fn new(subject: Subject, import: ActorId) -> Arc<Self> {
        Arc::new(Self {
            subject,
            was_answered: AtomicBool::new(false),
            refusal: Mutex::default(),
            state: Mutex::new(State {
                gate: import,
                queue: VecDeque::new(),
                bytes: 0,
                is_scarce: false,
                is_paused: false,
                is_closed: false,
            }),
            changed: Notify::new(),
        })
    }

    pub fn note_answer(&self) {
        self.was_answered.store(true, Relaxed);
    }

    pub fn known_refusal(&self) -> Option<String> {
        let refusal = self.refusal.lock();
        let (why, _) = refusal
            .as_ref()
            .filter(|(_, until)| Instant::now() < *until)?;
        Some(why.clone())
    }

    /// To be called before the first event.
    pub fn set_gate(&self, gate: ActorId) {
        self.state.lock().gate = gate;
    }

    /// Returns `false` if the outbox has closed.
    pub fn push(&self, event: Outgoing) -> bool {
        let mut state = self.state.lock();
        if state.is_closed {
            return false;
        }
        state.bytes += wire::cost(event.payload.len());
        state.is_scarce = event.reservation.is_scarce;
        state.queue.push_back(event);
        state.update_pause();
        drop(state);
        self.changed.notify_one();
        true
    }

    /// `None` once it is closed and empty.
    pub async fn pop(&self) -> Option<Outgoing> {
        loop {
            {
                let mut state = self.state.lock();
                if let Some(event) = state.queue.pop_front() {
                    state.bytes -= wire::cost(event.payload.len());
                    state.update_pause();
                    return Some(event);
                } else if state.is_closed {
                    return None;
                }
            }
            self.changed.notified().await;
        }
    }

    /// Takes no more events, and lets waiting producers go on.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.update_pause();
        self.changed.notify_one();
    }

    /// Closes it, and returns how many events were still in it.
    pub fn discard(&self) -> usize {
        self.close();
        let unsent = std::mem::take(&mut self.state.lock().queue);
        unsent.len()
    }
}

impl State {
    fn update_pause(&mut self) {
        let limit = match self {
            Self {
                is_scarce: true, ..
            } => 1,
            Self {
                is_paused: true, ..
            } => FULL_BYTES / 2,
            _ => FULL_BYTES,
        };
        let is_paused = !self.is_closed && self.bytes >= limit;
        if is_paused != self.is_paused {
            self.is_paused = is_paused;
            Port::of(self.gate).inbox.update_pressure(|pressure| {
                pressure.set_paused(self.gate, Pause::Downstream, is_paused)
            });
        }
    }
}
