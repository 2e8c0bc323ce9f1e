//! The bookkeeping of actors that issue numbered requests and add up what arrives.

use std::ops::Range;

use super::Race;

/// Adds up a known number of values, and hands in their sum with the last one.
pub struct Total {
    missing: u64,
    sum: u64,
    race: Race,
}

impl Total {
    pub fn new(values: u64, race: &Race) -> Self {
        Self {
            missing: values,
            sum: 0,
            race: race.clone(),
        }
    }

    #[inline]
    pub fn add(&mut self, value: u64) {
        self.sum += value;
        self.missing -= 1;
        if self.missing == 0 {
            self.race.finish(self.sum);
        }
    }
}

/// Requests numbered from 1, where each answer makes room for the next request.
pub struct Requests {
    unsent: Range<u64>,
    answers: Total,
}

impl Requests {
    pub fn new(count: u64, race: &Race) -> Self {
        Self {
            unsent: 1..count + 1,
            answers: Total::new(count, race),
        }
    }

    /// Starts the race and gives the first requests to send.
    pub fn start(&mut self, in_flight: u64) -> Range<u64> {
        self.answers.race.start();
        take_front(&mut self.unsent, in_flight)
    }

    /// Counts an answer and gives the next request to send.
    #[inline]
    pub fn answered(&mut self, answer: u64) -> Option<u64> {
        self.answers.add(answer);
        self.unsent.next()
    }
}

pub fn take_front(numbers: &mut Range<u64>, at_most: u64) -> Range<u64> {
    let front = numbers.start..numbers.end.min(numbers.start.saturating_add(at_most));
    numbers.start = front.end;
    front
}
