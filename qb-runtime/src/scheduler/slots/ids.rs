//! The ids of one port that no core has taken yet.

use std::ops::Range;
use std::sync::Arc;

use crate::outcome::{ActorId, MAX_GENERATION, MAX_SLOTS};
use crate::raw::CHUNK_LEN;

const SLOTS_PER_REFILL: usize = 64;
/// The last slot is never handed out: its id addresses the core itself.
const USABLE_SLOTS: usize = MAX_SLOTS - 1;

#[derive(Default)]
pub struct IdPool {
    next_fresh: usize,
    given_back: Vec<ActorId>,
    /// By chunk of slots: earlier engines used only generations below this.
    floors: Arc<[u32]>,
    /// By chunk of slots: the highest generation of this engine, known once its core has closed.
    peaks: Vec<u32>,
}

pub fn is_from_earlier_engine(floors: &[u32], id: ActorId) -> bool {
    floors
        .get(id.slot() / CHUNK_LEN)
        .is_some_and(|&floor| id.generation() < floor)
}

impl IdPool {
    pub fn floors(&self) -> Arc<[u32]> {
        self.floors.clone()
    }

    fn floor(&self, slot: usize) -> u32 {
        self.floors.get(slot / CHUNK_LEN).copied().unwrap_or(0)
    }

    fn take_fresh(&mut self, wanted: usize) -> Range<usize> {
        while self.floor(self.next_fresh) > MAX_GENERATION {
            self.next_fresh += CHUNK_LEN;
        }
        let first = self.next_fresh;
        assert!(
            first < USABLE_SLOTS,
            "a core holds at most {USABLE_SLOTS} actors, timers and asks: use more cores"
        );
        self.next_fresh = (first + wanted)
            .min((first + 1).next_multiple_of(CHUNK_LEN))
            .min(USABLE_SLOTS);
        first..self.next_fresh
    }

    pub fn take_fresh_slots(&mut self) -> Range<usize> {
        self.take_fresh(SLOTS_PER_REFILL)
    }

    pub fn take_id(&mut self, port: usize) -> ActorId {
        self.given_back.pop().unwrap_or_else(|| {
            let slot = self.take_fresh(1).start;
            ActorId::new(port, slot, self.floor(slot))
        })
    }

    pub fn give_back(&mut self, unused: ActorId) {
        self.given_back.push(unused);
    }

    pub fn set_peaks(&mut self, peaks: Vec<u32>) {
        self.peaks = peaks;
    }

    /// Prepares for another engine, which must share no id with this one.
    pub fn reset_for_next_engine(&mut self) {
        let used_chunks = self.next_fresh.div_ceil(CHUNK_LEN);
        let floor = |chunk: usize| {
            let old = self.floor(chunk * CHUNK_LEN);
            if chunk < used_chunks {
                self.peaks
                    .get(chunk)
                    .map_or(old, |&peak| peak.max(old))
                    .saturating_add(1)
            } else {
                old
            }
        };
        *self = Self {
            floors: (0..used_chunks.max(self.floors.len())).map(floor).collect(),
            ..Self::default()
        };
    }
}
