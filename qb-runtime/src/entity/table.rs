//! One core's awake entities: by key, by actor, and in the order of their last use.
//!
//! The rows link to each other by index. A `HashMap` beside a list would hold each key twice.

use std::ptr;

use super::key::Key;
use crate::outcome::ActorId;
use crate::raw::{prefetch, prefetch_value};
use crate::scheduler::MAX_HINTS;

/// It is valid until its row is removed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RowId(u32);

const NONE: u32 = u32::MAX;

pub struct Row {
    pub key: Key,
    actor: ActorId,
    /// Events that were sent to the key and wait for its actor.
    pub waiting: u32,
    /// The directory's tick at the last use.
    pub used_at: u16,
    pub has_failed_start: bool,
    /// Whether it is in the order of use. It leaves that when it begins to end.
    is_listed: bool,
    hash: u32,
    /// The next row of its bucket, or the next free one.
    chain: u32,
    older: u32,
    newer: u32,
}

impl Row {
    #[inline]
    pub fn actor(&self) -> ActorId {
        self.actor
    }
}

pub struct Table {
    rows: Vec<Row>,
    /// Their number is a power of two.
    buckets: Vec<u32>,
    /// By the actor's slot.
    by_slot: Vec<u32>,
    first_free: u32,
    oldest: u32,
    newest: u32,
    len: usize,
    listed: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            buckets: vec![NONE; 8],
            by_slot: Vec::new(),
            first_free: NONE,
            oldest: NONE,
            newest: NONE,
            len: 0,
            listed: 0,
        }
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many rows are in the order of use.
    pub fn listed(&self) -> usize {
        self.listed
    }

    #[inline]
    pub fn row(&mut self, id: RowId) -> &mut Row {
        &mut self.rows[id.0 as usize]
    }

    #[inline]
    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline]
    pub fn find(&self, key: &Key) -> Option<RowId> {
        let mut index = self.buckets[self.bucket(key.secret_hash())];
        loop {
            let row = self.rows.get(index as usize)?;
            if row.key == *key {
                return Some(RowId(index));
            }
            index = row.chain;
        }
    }

    /// Brings into the cache what `find` needs for keys with these hashes, and shows `found` their likely actors.
    ///
    /// Each round asks for the next link of every chain, and waits for none.
    #[inline]
    pub fn prefetch(&self, hashes: &[u32], mut found: impl FnMut(ActorId)) {
        let fetch_row =
            |index: u32| prefetch_value(self.rows.as_ptr().wrapping_add(index as usize));
        for &hash in hashes {
            prefetch(ptr::from_ref(&self.buckets[self.bucket(hash)]).cast());
        }
        let (mut chains, mut len) = ([(0, NONE); MAX_HINTS], 0);
        for &hash in hashes.iter().take(MAX_HINTS) {
            let first = self.buckets[self.bucket(hash)];
            fetch_row(first);
            chains[len] = (hash, first);
            len += 1;
        }
        while len > 0 {
            for at in 0..std::mem::take(&mut len) {
                let (hash, index) = chains[at];
                match self.rows.get(index as usize) {
                    Some(row) if row.hash == hash => found(row.actor),
                    Some(row) => {
                        fetch_row(row.chain);
                        chains[len] = (hash, row.chain);
                        len += 1;
                    }
                    None => {}
                }
            }
        }
    }

    pub fn find_actor(&self, actor: ActorId) -> Option<RowId> {
        let index = *self.by_slot.get(actor.slot())?;
        (self.rows.get(index as usize)?.actor == actor).then_some(RowId(index))
    }

    /// The key must not be there. The row is the newest.
    pub fn insert(&mut self, key: Key, actor: ActorId, tick: u16) -> RowId {
        if 2 * self.len >= self.buckets.len() {
            self.grow();
        }
        let hash = key.secret_hash();
        let bucket = self.bucket(hash);
        let row = Row {
            key,
            actor,
            waiting: 0,
            used_at: tick,
            has_failed_start: false,
            is_listed: false,
            hash,
            chain: self.buckets[bucket],
            older: NONE,
            newer: NONE,
        };
        let index = match self.rows.get_mut(self.first_free as usize) {
            Some(free) => {
                std::mem::replace(&mut self.first_free, std::mem::replace(free, row).chain)
            }
            None => {
                self.rows.push(row);
                self.rows.len() as u32 - 1
            }
        };
        self.buckets[bucket] = index;
        self.len += 1;
        self.set_actor(RowId(index), actor, tick);
        RowId(index)
    }

    fn grow(&mut self) {
        let grown = vec![NONE; 2 * self.buckets.len()];
        for mut index in std::mem::replace(&mut self.buckets, grown) {
            while index != NONE {
                let bucket = self.bucket(self.rows[index as usize].hash);
                let next = std::mem::replace(&mut self.buckets[bucket], index);
                index = std::mem::replace(&mut self.rows[index as usize].chain, next);
            }
        }
    }

    /// Gives a row that is not listed to a new actor, and makes it the newest.
    pub fn set_actor(&mut self, id: RowId, actor: ActorId, tick: u16) {
        self.forget_actor(id);
        if self.by_slot.len() <= actor.slot() {
            self.by_slot.resize(actor.slot() + 1, NONE);
        }
        self.by_slot[actor.slot()] = id.0;
        let row = self.row(id);
        (row.actor, row.has_failed_start, row.is_listed, row.used_at) = (actor, false, true, tick);
        self.listed += 1;
        self.link(id.0);
    }

    fn forget_actor(&mut self, id: RowId) {
        let slot = self.row(id).actor.slot();
        if let Some(index) = self.by_slot.get_mut(slot).filter(|index| **index == id.0) {
            *index = NONE;
        }
    }

    /// An empty table gives its memory back.
    pub fn remove(&mut self, id: RowId) -> Key {
        self.unlist(id);
        self.forget_actor(id);
        let Row { hash, chain, .. } = *self.row(id);
        let bucket = self.bucket(hash);
        let mut before = self.buckets[bucket];
        if before == id.0 {
            self.buckets[bucket] = chain;
        } else {
            while self.rows[before as usize].chain != id.0 {
                before = self.rows[before as usize].chain;
            }
            self.rows[before as usize].chain = chain;
        }
        self.row(id).chain = std::mem::replace(&mut self.first_free, id.0);
        let key = std::mem::replace(&mut self.row(id).key, Key::EMPTY);
        self.len -= 1;
        if self.len == 0 && self.rows.len() > 64 {
            *self = Self::default();
        }
        key
    }

    /// Every key, with its actor.
    #[cfg(all(feature = "nats", feature = "postgres"))]
    pub fn entities(&self) -> impl Iterator<Item = (&Key, ActorId)> {
        let rows = self
            .by_slot
            .iter()
            .filter_map(|&index| self.rows.get(index as usize));
        rows.map(|row| (&row.key, row.actor))
    }

    pub fn oldest(&self) -> Option<RowId> {
        (self.oldest != NONE).then_some(RowId(self.oldest))
    }

    /// Makes the row the newest, if it is listed.
    #[inline]
    pub fn touch(&mut self, id: RowId, tick: u16) {
        let row = self.row(id);
        row.used_at = tick;
        if row.is_listed && self.newest != id.0 {
            self.unlink(id.0);
            self.link(id.0);
        }
    }

    pub fn unlist(&mut self, id: RowId) {
        if std::mem::take(&mut self.row(id).is_listed) {
            self.listed -= 1;
            self.unlink(id.0);
        }
    }

    #[inline]
    fn link(&mut self, index: u32) {
        let older = std::mem::replace(&mut self.newest, index);
        let row = self.row(RowId(index));
        (row.older, row.newer) = (older, NONE);
        match self.rows.get_mut(older as usize) {
            Some(row) => row.newer = index,
            None => self.oldest = index,
        }
    }

    #[inline]
    fn unlink(&mut self, index: u32) {
        let Row { older, newer, .. } = *self.row(RowId(index));
        match self.rows.get_mut(older as usize) {
            Some(row) => row.newer = newer,
            None => self.oldest = newer,
        }
        match self.rows.get_mut(newer as usize) {
            Some(row) => row.older = older,
            None => self.newest = older,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_in_order_of_use() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut table, mut model) = (Table::default(), Vec::<(u64, ActorId)>::new());
            for step in 0..3000 {
                let number = rng.u64(..150);
                let (key, place) = (
                    Key::from(number),
                    model.iter().position(|row| row.0 == number),
                );
                assert_eq!(table.find(&key).is_some(), place.is_some(), "seed {seed}");
                let mut found = Vec::new();
                table.prefetch(&[key.secret_hash()], |actor| found.push(actor));
                // Another key may have the same hash, though hardly ever.
                assert!(place.is_none() || found.len() == 1, "seed {seed}");
                let is_emptying = step % 1500 > 600;
                match table.find(&key).zip(place) {
                    Some((row, place)) => {
                        let known = model.remove(place);
                        assert_eq!(table.find_actor(known.1), Some(row), "seed {seed}");
                        if is_emptying || rng.u8(..4) == 0 {
                            assert_eq!(table.remove(row), key, "seed {seed}");
                            assert_eq!(table.find_actor(known.1), None, "seed {seed}");
                        } else {
                            table.touch(row, 0);
                            model.push(known);
                        }
                    }
                    None if is_emptying => {}
                    None => {
                        let actor = ActorId::new(1, number as usize, step);
                        table.insert(key, actor, 0);
                        model.push((number, actor));
                    }
                }
                let oldest = table.oldest().map(|row| table.row(row).actor());
                assert_eq!(oldest, model.first().map(|row| row.1), "seed {seed}");
                assert_eq!((table.len(), table.listed()), (model.len(), model.len()));
            }
        }
    }
}
