//! Finds which of many runs a signal is for, by the order in which they took their leaves.

use crate::outcome::Waits;

pub struct Routes<T> {
    /// Sorted. The leaves from this one (counted from `first_leaf`) up to the next route's belong to this run, or to
    /// none of ours.
    routes: Vec<(u32, T)>,
    first_leaf: u32,
    len_when_rebuilt: usize,
}

impl<T> Routes<T> {
    pub fn new(first_leaf: u32, runs: usize) -> Self {
        Self {
            routes: Vec::with_capacity(runs),
            first_leaf,
            len_when_rebuilt: runs,
        }
    }

    /// `run` has taken the leaves from `leaf` on.
    #[inline]
    pub fn add(&mut self, leaf: u32, run: T) {
        self.routes.push((leaf.wrapping_sub(self.first_leaf), run));
    }

    #[inline]
    pub fn find(&self, leaf: u32) -> Option<&T> {
        let leaf = leaf.wrapping_sub(self.first_leaf);
        let after = self.routes.partition_point(|&(first, _)| first <= leaf);
        Some(&self.routes[after.checked_sub(1)?].1)
    }

    /// A run that retries for ever adds routes for ever, so now and then only those still in use are kept.
    #[inline]
    pub fn wants_rebuild(&self) -> bool {
        self.routes.len() > 4 * self.len_when_rebuilt + 16
    }

    /// Keeps only the leaves that are waited for now. `list` adds those of the run with an index below `runs`, and returns that run.
    pub fn rebuild(&mut self, runs: usize, list: &dyn Fn(usize, &mut Waits) -> T)
    where
        T: Clone,
    {
        self.routes = Vec::new();
        for index in 0..runs {
            let mut waits = Waits::of_leaves_only();
            let run = list(index, &mut waits);
            for leaf in waits.leaves {
                self.add(leaf, run.clone());
            }
        }
        self.routes.sort_unstable_by_key(|&(leaf, _)| leaf);
        // The next rebuild must pay for the runs that this one searched.
        self.len_when_rebuilt = self.routes.len().max(runs);
    }
}
