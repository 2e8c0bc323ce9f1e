//! Ping-pong and latency: one actor serves numbers, and another returns each.

use std::time::{Duration, Instant};
use std::{hint, mem};

use super::{Job, Race, Requests};

const PAUSE: Duration = Duration::from_micros(10);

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

/// Times each round trip, and spins through a pause before the next: timers are too coarse.
pub struct Paced {
    rally: Flat,
    served_at: Instant,
    round_trips: Vec<Duration>,
    wanted: usize,
    race: Race,
}

impl Rally for Paced {
    fn new(job: &Job) -> Self {
        Self {
            rally: Flat::new(job),
            served_at: Instant::now(),
            round_trips: Vec::with_capacity(job.units as usize),
            wanted: job.units as usize,
            race: job.race.clone(),
        }
    }

    fn serve(&mut self) -> u64 {
        let first = self.rally.serve();
        self.served_at = Instant::now();
        first
    }

    fn returned(&mut self, number: u64) -> Option<u64> {
        let returned_at = Instant::now();
        self.round_trips.push(returned_at - self.served_at);
        if self.round_trips.len() == self.wanted {
            self.race
                .record(|outcome| outcome.round_trips = mem::take(&mut self.round_trips));
        }
        let next = self.rally.returned(number)?;
        while self.served_at < returned_at + PAUSE {
            hint::spin_loop();
            self.served_at = Instant::now();
        }
        Some(next)
    }
}
