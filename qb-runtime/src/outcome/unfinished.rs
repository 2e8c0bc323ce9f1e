//! What a shutdown's timeout cut off.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// What a shutdown's timeout cut off. See [`RunReport::unfinished`](crate::RunReport::unfinished).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unfinished {
    events: u64,
    asks: u64,
    actors: u64,
}

/// Work that was cut off, and that `Unfinished` has no count for.
#[derive(Clone, Copy)]
pub enum LostWork {
    Hold,
    Blocking,
    Bytes,
    Task,
}

impl LostWork {
    const NAMES: [&str; 4] = [
        "the work of a `Hold` or a bridge",
        "blocking work",
        "bytes that a connection had not sent",
        "a task from `spawn_task_on`",
    ];
}

impl Unfinished {
    /// Events that had been accepted and became dead letters, requests among them.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Requests that failed as `Gone` for want of time, whether they were waiting or in progress.
    pub fn asks(&self) -> u64 {
        self.asks
    }

    /// Actors that were killed with a handler, an `on_stop` or a commit still to finish, or were left behind on a stuck core.
    pub fn actors(&self) -> u64 {
        self.actors
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let s = |count| if count == 1 { "" } else { "s" };
        let Self {
            events,
            asks,
            actors,
        } = *self;
        write!(
            f,
            "{events} event{}, {asks} ask{} and {actors} actor{}",
            s(events),
            s(asks),
            s(actors)
        )
    }
}

/// The counts of an [`Unfinished`], while the cores add to them.
#[derive(Default)]
pub struct UnfinishedCounters {
    events: AtomicU64,
    asks: AtomicU64,
    actors: AtomicU64,
    others: [AtomicBool; LostWork::NAMES.len()],
}

impl UnfinishedCounters {
    pub fn add_event(&self) {
        self.events.fetch_add(1, Ordering::Relaxed);
    }

    pub fn add_ask(&self) {
        self.asks.fetch_add(1, Ordering::Relaxed);
    }

    pub fn add_actors(&self, actors: u64) {
        self.actors.fetch_add(actors, Ordering::Relaxed);
    }

    pub fn add_other(&self, work: LostWork) {
        self.others[work as usize].store(true, Ordering::Relaxed);
    }

    /// All that was cut off, in words. `None` if nothing was.
    pub fn describe(&self) -> Option<String> {
        let counted = Some(self.read()).filter(|counts| *counts != Unfinished::default());
        let others = (LostWork::NAMES.iter().zip(&self.others))
            .filter(|(_, is_lost)| is_lost.load(Ordering::Relaxed))
            .map(|(name, _)| name.to_string());
        let all = counted
            .map(|counts| counts.to_string())
            .into_iter()
            .chain(others);
        all.reduce(|all, next| format!("{all}, and {next}"))
    }

    pub fn read(&self) -> Unfinished {
        Unfinished {
            events: self.events.load(Ordering::Relaxed),
            asks: self.asks.load(Ordering::Relaxed),
            actors: self.actors.load(Ordering::Relaxed),
        }
    }
}
