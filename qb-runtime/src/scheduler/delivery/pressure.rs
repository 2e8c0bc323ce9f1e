//! The one place that decides whether a producer outside the engine is held back. It lives under the inbox's lock.
//!
//! `backpressure.rs` keeps it informed, and has the limits for a core's own queues and for an actor's backlog.

use std::mem;
use std::task::Waker;

use rustc_hash::FxHashSet;

use crate::outcome::ActorId;

/// Producers wait once this much is in the inbox.
const FULL_INBOX_BYTES: usize = 512 * 1024;
/// A small event may own heap memory that its size does not show, so it counts for at least this much.
const MIN_EVENT_BYTES: usize = 256;

#[derive(Default)]
pub struct Pressure {
    inbox_bytes: usize,
    is_core_overloaded: bool,
    /// Actors with a long backlog.
    congested_actors: FxHashSet<ActorId>,
    waiting_producers: Vec<Waker>,
}

impl Pressure {
    /// The target to put on the producer's event, or `None` if it must wait. `waker` is then called when that may have
    /// changed. `claim` takes a place within the actor's capacity.
    pub fn admit(
        &mut self,
        target: ActorId,
        waker: Option<Waker>,
        claim: impl FnOnce() -> Option<ActorId>,
    ) -> Option<ActorId> {
        let has_room = self.inbox_bytes < FULL_INBOX_BYTES
            && !self.is_core_overloaded
            && !self.congested_actors.contains(&target);
        let admitted = has_room.then(claim).flatten();
        if admitted.is_none() {
            self.waiting_producers.extend(waker);
        }
        admitted
    }

    pub fn add_queued(&mut self, bytes: usize) {
        self.inbox_bytes += bytes.max(MIN_EVENT_BYTES);
    }

    pub fn clear_queued(&mut self) {
        self.inbox_bytes = 0;
    }

    pub fn set_core_overloaded(&mut self, is_overloaded: bool) {
        self.is_core_overloaded = is_overloaded;
    }

    pub fn set_congested(&mut self, actor: ActorId, is_congested: bool) {
        if is_congested {
            self.congested_actors.insert(actor)
        } else {
            self.congested_actors.remove(&actor)
        };
    }

    pub fn take_waiting(&mut self) -> Vec<Waker> {
        mem::take(&mut self.waiting_producers)
    }
}
