//! Sparse: a producer sends events of many types to random ones of as many actors as there are
//! events, so that little is in the cache. All are on one core.

use std::cell::RefCell;

use fastrand::Rng;

use super::{Job, Total};

const KINDS: u64 = 50;

/// Calls a macro with a handler name, a type name and the number of each kind of event.
macro_rules! with_kinds {
    ($callback:ident) => {
        $callback! {
            k0 K0 0, k1 K1 1, k2 K2 2, k3 K3 3, k4 K4 4,
            k5 K5 5, k6 K6 6, k7 K7 7, k8 K8 8, k9 K9 9,
            k10 K10 10, k11 K11 11, k12 K12 12, k13 K13 13, k14 K14 14,
            k15 K15 15, k16 K16 16, k17 K17 17, k18 K18 18, k19 K19 19,
            k20 K20 20, k21 K21 21, k22 K22 22, k23 K23 23, k24 K24 24,
            k25 K25 25, k26 K26 26, k27 K27 27, k28 K28 28, k29 K29 29,
            k30 K30 30, k31 K31 31, k32 K32 32, k33 K33 33, k34 K34 34,
            k35 K35 35, k36 K36 36, k37 K37 37, k38 K38 38, k39 K39 39,
            k40 K40 40, k41 K41 41, k42 K42 42, k43 K43 43, k44 K44 44,
            k45 K45 45, k46 K46 46, k47 K47 47, k48 K48 48, k49 K49 49,
        }
    };
}
pub(crate) use with_kinds;

thread_local! {
    /// Kept outside the actors, since no one of them knows when the last event has come.
    static HANDLED: RefCell<Option<Total>> = const { RefCell::new(None) };
}

/// Call this on the actors' thread, before the first event.
pub fn begin(job: &Job) {
    HANDLED.set(Some(Total::new(job.units, &job.race)));
}

/// The index of the actor that gets the event with this number, and the event's kind.
#[inline]
pub fn aim(number: u64, actors: usize) -> (usize, u64) {
    let mut rng = Rng::with_seed(number);
    (rng.usize(..actors), rng.u64(..KINDS))
}

/// The state of one actor.
pub struct Record {
    index: u64,
    latest: u64,
}

impl Record {
    pub fn new(index: u64) -> Self {
        Self { index, latest: 0 }
    }

    /// An event for the wrong actor or the wrong handler spoils the sum.
    #[inline]
    pub fn touch<const KIND: u64>(&mut self, number: u64) {
        self.latest = number * (KIND + 1);
        HANDLED.with_borrow_mut(|total| {
            let total = total.as_mut().expect("the run has begun on this thread");
            total.add(self.latest + self.index);
        });
    }
}

pub fn expected_sum(events: u64) -> u64 {
    let value = |number| {
        let (index, kind) = aim(number, events as usize);
        number * (kind + 1) + index as u64
    };
    (1..=events).map(value).sum()
}
