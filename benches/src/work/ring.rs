//! Thread-ring: a token goes round a ring and adds up the positions it visits.

use super::{Job, Race};

pub const NODES: usize = 100;

pub struct Token {
    hops_left: u64,
    sum: u64,
}

impl Token {
    pub fn new(job: &Job) -> Self {
        Self {
            hops_left: job.units,
            sum: 0,
        }
    }
}

pub struct Station {
    position: u64,
    race: Race,
}

impl Station {
    pub fn new(index: usize, job: &Job) -> Self {
        Self {
            position: index as u64 + 1,
            race: job.race.clone(),
        }
    }

    /// Gives the token back if it has further to go. The first visit starts the race.
    #[inline]
    pub fn visit(&self, token: Token) -> Option<Token> {
        if token.sum == 0 {
            self.race.start();
        }
        if token.hops_left == 0 {
            self.race.finish(token.sum);
            return None;
        }
        Some(Token {
            hops_left: token.hops_left - 1,
            sum: token.sum + self.position,
        })
    }
}

pub fn expected_sum(hops: u64) -> u64 {
    (1..=NODES as u64).cycle().take(hops as usize).sum()
}
