//! The requests whose asks, on one core, no longer wait for them. Whoever holds a `Reply` can look here from any thread.
//!
//! Every request is answered or failed once, and that signal takes it off the list.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::outcome::ActorId;

#[derive(Default)]
pub struct CancelledRequests(Mutex<FxHashSet<(ActorId, u32)>>);

impl CancelledRequests {
    pub fn insert(&self, job: ActorId, leaf: u32) {
        self.0.lock().insert((job, leaf));
    }

    pub fn remove(&self, job: ActorId, leaf: u32) {
        self.0.lock().remove(&(job, leaf));
    }

    pub fn contains(&self, job: ActorId, leaf: u32) -> bool {
        self.0.lock().contains(&(job, leaf))
    }

    pub fn clear(&self) {
        *self.0.lock() = FxHashSet::default();
    }
}
