//! Where the cores' time goes, found by looking now and then at whose turn it is.

use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::outcome::ActorId;
use crate::scheduler::{Role, Running, Shared, Stage};

/// For how long to sample, and how often. Each sample wakes a thread, which may take the CPU from a core.
#[derive(Clone, Copy)]
pub struct Window {
    pub length: Duration,
    pub pause: Duration,
}

#[cfg(any(feature = "metrics", all(feature = "console", unix)))]
impl Window {
    /// For a reader that may go on for ever.
    pub const STEADY: Self = Self {
        length: Duration::from_secs(1),
        pause: Duration::from_millis(10),
    };
}

pub struct Samples {
    /// How often each core was looked at.
    pub rounds: u32,
    /// By core: each actor that was seen in a turn, its last such turn, and how often.
    pub cores: Vec<FxHashMap<ActorId, (Running, u32)>>,
}

impl Samples {
    pub fn none(engine: &Shared) -> Self {
        Self {
            rounds: 0,
            cores: vec![FxHashMap::default(); engine.ports.len()],
        }
    }

    /// Takes `window`, unless the engine closes first.
    pub fn take(engine: &Shared, window: Window) -> Self {
        let (mut samples, start) = (Self::none(engine), Instant::now());
        while start.elapsed() < window.length && engine.stage() != Stage::Closed {
            samples.rounds += 1;
            for (port, seen) in engine.ports.iter().zip(&mut samples.cores) {
                if let (Some(turn), _) = port.probe() {
                    let (last, count) = seen.entry(turn.actor).or_insert((turn, 0));
                    *count += 1;
                    if turn.vtable.role == Role::Actor {
                        *last = turn;
                    }
                }
            }
            thread::sleep(window.pause);
        }
        samples
    }

    /// The turns of actors on that core, with how often each was seen. The rest were of the runtime's own entries.
    pub fn actors(&self, core: usize) -> impl Iterator<Item = (Running, u32)> {
        let turns = self.cores[core].values().copied();
        turns.filter(|(turn, _)| turn.vtable.role == Role::Actor)
    }

    /// How often the core was in a turn.
    pub fn busy(&self, core: usize) -> u32 {
        self.cores[core].values().map(|(_, count)| count).sum()
    }
}
