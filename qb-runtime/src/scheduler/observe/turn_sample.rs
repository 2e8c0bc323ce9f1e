//! What a core is doing right now, where other threads can read it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use crate::outcome::ActorId;
use crate::raw::AtomicRef;
use crate::scheduler::message::header::Info;
use crate::scheduler::slots::vtable::VTable;

/// The core writes it with plain stores. The fields agree with each other once the same turn has gone on for a moment.
#[derive(Default)]
pub struct TurnSample {
    actor: AtomicU64,
    vtable: AtomicRef<VTable>,
    info: AtomicRef<Info>,
    /// Rises whenever the core attends to an interrupt, which it does between two turns.
    answers: AtomicU64,
    /// For the threads that probe: a value of `answers`, and when the first of them saw it.
    first_seen: Mutex<Option<(u64, Instant)>>,
}

/// Names are worked out by the reader, since this is written at every turn.
#[derive(Clone, Copy)]
pub struct Running {
    pub actor: ActorId,
    pub vtable: &'static VTable,
    pub info: &'static Info,
}

impl TurnSample {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn set_actor(&self, actor: Option<ActorId>) {
        self.actor
            .store(actor.map_or(0, ActorId::bits), Ordering::Relaxed);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn set_vtable(&self, vtable: &'static VTable) {
        self.vtable.set(vtable);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn set_info(&self, info: &'static Info) {
        self.info.set(info);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn info(&self) -> &'static Info {
        self.info.get().unwrap_or(Info::NO_EVENT)
    }

    pub(super) fn reset(&self) {
        self.set_actor(None);
        *self.first_seen.lock() = None;
    }

    pub fn get(&self) -> Option<Running> {
        let actor = ActorId::from_bits(self.actor.load(Ordering::Relaxed))?;
        Some(Running {
            actor,
            vtable: self.vtable.get()?,
            info: self.info.get()?,
        })
    }

    #[inline]
    pub(in crate::scheduler) fn answer_probes(&self) {
        let answers = self.answers.load(Ordering::Relaxed).wrapping_add(1);
        self.answers.store(answers, Ordering::Release);
    }

    /// Calls `interrupt`, and returns the time of the first such call that the core has not answered.
    pub(in crate::scheduler) fn probe(&self, interrupt: impl FnOnce()) -> Instant {
        let mut first_seen = self.first_seen.lock();
        let answers = self.answers.load(Ordering::Acquire);
        interrupt();
        first_seen.take_if(|(seen, _)| *seen != answers);
        first_seen
            .get_or_insert_with(|| (answers, Instant::now()))
            .1
    }
}
