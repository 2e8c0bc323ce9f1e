//! Big: every player pings random players, itself among them, and answers their pings.

use fastrand::Rng;

use super::{Job, Requests};

pub const PLAYERS: usize = 120;

pub struct Ping {
    pub from: usize,
    number: u64,
}

pub struct Game {
    index: usize,
    pings: Requests,
    peers: Rng,
}

impl Game {
    pub fn new(index: usize, job: &Job) -> Self {
        let pings = Requests::new(job.units / PLAYERS as u64, &job.race);
        Self {
            index,
            pings,
            peers: peers_of(index),
        }
    }

    /// Starts the race and gives the first ping, with the player to send it to.
    pub fn start(&mut self) -> (usize, Ping) {
        let number = self.pings.start(1).start;
        self.aim(number)
    }

    #[inline]
    pub fn answer(&self, ping: &Ping) -> u64 {
        ping.number + self.index as u64
    }

    /// Counts an answer and gives the next ping, with the player to send it to.
    #[inline]
    pub fn answered(&mut self, answer: u64) -> Option<(usize, Ping)> {
        self.pings.answered(answer).map(|number| self.aim(number))
    }

    #[inline]
    fn aim(&mut self, number: u64) -> (usize, Ping) {
        (
            self.peers.usize(..PLAYERS),
            Ping {
                from: self.index,
                number,
            },
        )
    }
}

fn peers_of(index: usize) -> Rng {
    Rng::with_seed(index as u64)
}

pub fn expected_sum(round_trips: u64) -> u64 {
    let answers_to = |index| {
        let mut peers = peers_of(index);
        (1..=round_trips / PLAYERS as u64).map(move |number| number + peers.usize(..PLAYERS) as u64)
    };
    (0..PLAYERS).flat_map(answers_to).sum()
}
