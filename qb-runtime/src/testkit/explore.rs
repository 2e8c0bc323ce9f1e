use std::env;
use std::ops::{Range, RangeInclusive};

use super::sim::Sim;

/// The seeds for [`Sim::explore`]: a count, a range, an array or a `Vec`.
pub trait Seeds: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn into_seeds(self) -> impl Iterator<Item = u64>;
    }
}

impl<S: sealed::Sealed> Seeds for S {}

impl sealed::Sealed for u64 {
    fn into_seeds(self) -> impl Iterator<Item = u64> {
        0..self
    }
}

macro_rules! listed_seeds {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> sealed::Sealed for $list {
            fn into_seeds(self) -> impl Iterator<Item = u64> {
                self.into_iter()
            }
        }
    )*};
}

listed_seeds!([] Range<u64>, [] RangeInclusive<u64>, [] Vec<u64>, [const N: usize] [u64; N]);

/// Tells how to replay the run if it is dropped by a panic.
struct Replay(u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "qb: the simulation failed with seed {0}; replay it with QB_SEED={0}",
                self.0
            );
        }
    }
}

impl Sim {
    /// Runs `test` on a new two-core simulator for each seed. If it panics, the seed is printed.
    ///
    /// If the variable `QB_SEED` is set, only that seed runs.
    ///
    /// # Panics
    /// If `test` does, if there are no seeds, or if `QB_SEED` is not a number.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// use qb_runtime::testkit::Sim;
    ///
    /// Sim::explore(20, |sim| {
    ///     let counters = [1, 2].map(|n| sim.spawn(Counter(n)));
    ///     let sums = ask::all(counters.map(|counter| counter.ask(Get)));
    ///     assert_eq!(sim.run(sums).unwrap(), [1, 2]);
    /// });
    #[doc = end_example!()]
    pub fn explore(seeds: impl Seeds, test: impl FnMut(&Self)) {
        Self::explore_with(seeds, Self::new, test);
    }

    /// Like [`explore`](Self::explore), on the simulators that `make` builds from the seeds.
    ///
    /// # Panics
    /// As `explore`.
    pub fn explore_with(
        seeds: impl Seeds,
        mut make: impl FnMut(u64) -> Self,
        mut test: impl FnMut(&Self),
    ) {
        each_seed(seeds, |seed| test(&make(seed)));
    }
}

pub(super) fn each_seed(seeds: impl Seeds, mut test: impl FnMut(u64)) {
    let mut seeds = seeds.into_seeds().peekable();
    assert!(
        seeds.peek().is_some(),
        "there are no seeds to explore, so nothing would be tested: give at least 1"
    );
    let mut run = |seed| {
        let _replay = Replay(seed);
        test(seed);
    };
    match env::var("QB_SEED")
        .ok()
        .filter(|seed| !seed.trim().is_empty())
    {
        Some(seed) => run(seed
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("QB_SEED is {seed:?}: set it to a whole number"))),
        None => seeds.for_each(run),
    }
}
