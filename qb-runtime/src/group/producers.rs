//! The producers that wait for room in a pool's queue, in order of arrival.

use std::collections::BTreeMap;
use std::task::Waker;

/// Producers are held back from this many jobs on.
const LIMIT: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProducerId(u64);

/// A ticket either waits or holds a place. Wakers are handed back, so that none runs or is dropped under a lock.
#[derive(Default)]
pub struct Producers {
    waiting: BTreeMap<ProducerId, Waker>,
    /// Places that are given and not yet filled.
    granted: usize,
    last_ticket: u64,
}

impl Producers {
    /// A ticket that holds a place, if there is room beside `jobs` and nobody came earlier.
    pub fn try_admit(&mut self, jobs: usize) -> Option<ProducerId> {
        (self.waiting.is_empty() && jobs + self.granted < LIMIT).then(|| {
            self.granted += 1;
            self.new_ticket()
        })
    }

    pub fn enqueue(&mut self, waker: Waker) -> ProducerId {
        let ticket = self.new_ticket();
        self.waiting.insert(ticket, waker);
        ticket
    }

    /// `None` once the ticket holds a place.
    pub fn waker_of(&mut self, ticket: ProducerId) -> Option<&mut Waker> {
        self.waiting.get_mut(&ticket)
    }

    pub fn remove(&mut self, ticket: ProducerId) -> Option<Waker> {
        let waker = self.waiting.remove(&ticket);
        if waker.is_none() {
            self.granted -= 1;
        }
        waker
    }

    /// Gives out the free places once half are free, so that a fast producer is not woken for every job.
    pub fn grant(&mut self, jobs: usize) -> Vec<Waker> {
        let taken = jobs + self.granted;
        self.grant_to(if taken <= LIMIT / 2 { LIMIT - taken } else { 0 })
    }

    /// For when no job can get in any more, which each producer has to find out.
    pub fn grant_all(&mut self) -> Vec<Waker> {
        self.grant_to(usize::MAX)
    }

    fn grant_to(&mut self, count: usize) -> Vec<Waker> {
        let first = std::iter::from_fn(|| Some(self.waiting.pop_first()?.1));
        let woken: Vec<_> = first.take(count).collect();
        self.granted += woken.len();
        woken
    }

    fn new_ticket(&mut self) -> ProducerId {
        self.last_ticket += 1;
        ProducerId(self.last_ticket)
    }
}
