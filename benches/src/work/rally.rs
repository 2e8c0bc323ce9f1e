//! Ping-pong and latency: one actor serves numbers, and another returns each.

use std::time::{Duration, Instant};
use std::{mem, thread};

use super::busy::spin_for;
use super::{Job, Race, Requests, Workload};

const SHORT_PAUSE: Duration = Duration::from_micros(10);
const LONG_PAUSE: Duration = Duration::from_millis(1);

/// What comes before each timed round trip. The long pause sleeps, so that the CPU time of a run
/// is the runtime's own.
pub fn pause(workload: Workload) {
    if workload == Workload::LatencyAfterSleep {
        thread::sleep(LONG_PAUSE);
    } else {
        spin_for(SHORT_PAUSE);
    }
}

/// What the serving actor does.
pub trait Rally: Send + Unpin + 'static {
    fn new(job: &Job) -> Self;

    /// Starts the race and gives the first number to serve.
    fn serve(&mut self) -> u64;

    /// Counts a returned number and gives the next to serve.
    fn returned(&mut self, number: u64) -> Option<u64>;
}

/// Serves again at once.
pub struct Flat(Requests);

impl Rally for Flat {
    fn new(job: &Job) -> Self {
        Self(Requests::new(job.units, &job.race))
    }

    fn serve(&mut self) -> u64 {
        self.0.start(1).start
    }

    #[inline]
    fn returned(&mut self, number: u64) -> Option<u64> {
        self.0.answered(number)
    }
}

/// Times each round trip, and pauses before the next.
pub struct Paced {
    rally: Flat,
    served_at: Instant,
    round_trips: Vec<Duration>,
    wanted: usize,
    workload: Workload,
    race: Race,
}

impl Rally for Paced {
    fn new(job: &Job) -> Self {
        Self {
            rally: Flat::new(job),
            served_at: Instant::now(),
            round_trips: Vec::with_capacity(job.units as usize),
            wanted: job.units as usize,
            workload: job.workload,
            race: job.race.clone(),
        }
    }

    fn serve(&mut self) -> u64 {
        let first = self.rally.serve();
        self.served_at = Instant::now();
        first
    }

    fn returned(&mut self, number: u64) -> Option<u64> {
        self.round_trips.push(self.served_at.elapsed());
        if self.round_trips.len() == self.wanted {
            self.race
                .record(|outcome| outcome.round_trips = mem::take(&mut self.round_trips));
        }
        let next = self.rally.returned(number)?;
        pause(self.workload);
        self.served_at = Instant::now();
        Some(next)
    }
}
