//! The few highest of very many, in constant time for each.

use std::cmp::Reverse;

pub struct Ranking<K, T> {
    places: usize,
    entries: Vec<(K, T)>,
    /// `places` entries are at least this high.
    floor: Option<K>,
}

impl<K: Ord + Copy, T> Ranking<K, T> {
    pub fn new(places: usize) -> Self {
        Self {
            places,
            entries: Vec::new(),
            floor: None,
        }
    }

    /// `value` is called only if the key may be among the highest. Of equal keys, the first stay.
    pub fn offer(&mut self, key: K, value: impl FnOnce() -> T) {
        if Some(key) > self.floor {
            self.entries.push((key, value()));
            if self.entries.len() == 2 * self.places {
                self.trim();
                self.floor = self.entries.last().map(|entry| entry.0);
            }
        }
    }

    fn trim(&mut self) {
        self.entries.sort_by_key(|entry| Reverse(entry.0));
        self.entries.truncate(self.places);
    }

    /// Highest first.
    pub fn into_values(mut self) -> impl Iterator<Item = T> {
        self.trim();
        self.entries.into_iter().map(|entry| entry.1)
    }
}
