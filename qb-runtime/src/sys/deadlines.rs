//! The queue behind every timer: those of a core, of the executor and of an ask that runs outside the cores.
//!
//! Cancelling is lazy. The owner says which items are still live, and the others are skipped or swept.

use std::cmp::Ordering;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::clock::Time;

/// Earliest first. Equal deadlines keep the order in which they were pushed.
pub struct DeadlineQueue<T> {
    heap: BinaryHeap<Item<T>>,
    pushed: u64,
}

struct Item<T> {
    key: Reverse<(Time, u64)>,
    value: T,
}

impl<T> DeadlineQueue<T> {
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    pub fn push(&mut self, deadline: Time, value: T) {
        self.pushed += 1;
        let key = Reverse((deadline, self.pushed));
        self.heap.push(Item { key, value });
    }

    /// The earliest deadline of a live item. Cancelled items before it are dropped.
    #[inline]
    pub fn next(&mut self, is_live: impl Fn(&T) -> bool) -> Option<Time> {
        while let Some(first) = self.heap.peek() {
            if is_live(&first.value) {
                return Some(first.key.0.0);
            }
            self.heap.pop();
        }
        None
    }

    /// Removes the earliest live item if it is due. `now` is called only if there is one.
    #[inline]
    pub fn pop_due(
        &mut self,
        now: impl FnOnce() -> Time,
        is_live: impl Fn(&T) -> bool,
    ) -> Option<(Time, T)> {
        let deadline = self.next(is_live).filter(|&deadline| deadline <= now())?;
        self.heap.pop().map(|item| (deadline, item.value))
    }

    /// Drops the cancelled items once they are the majority, which costs less than pushing them did.
    #[inline]
    pub fn sweep(&mut self, live: usize, is_live: impl Fn(&T) -> bool) {
        if live == 0 {
            self.heap.clear();
        } else if self.heap.len() > 2 * live + 64 {
            self.heap.retain(|item| is_live(&item.value));
        }
    }
}

impl<T> Default for DeadlineQueue<T> {
    fn default() -> Self {
        Self {
            heap: BinaryHeap::new(),
            pushed: 0,
        }
    }
}

impl<T> Ord for Item<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl<T> PartialOrd for Item<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Item<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Item<T> {}
