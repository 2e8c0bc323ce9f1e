//! What an entity stores beside its state and its events: *records*, each under a *path* of bytes.
//!
//! | Path | Value | Rank |
//! |---|---|---|
//! | `entry/LOG NUL NUMBER` | one entry of a log | |
//! | `id/ID` | a request and its reply; empty after `forget` | `id/EXPIRY` |
//! | `index/NAME:VERSION` | empty, or the revision that it was filled from | the path, NUL, and the value |
//! | `log/LOG` | a log's first and next number | |
//! | `map/MAP NUL KEY` | one value of a map | |
//! | `run/RUN` | the header of a workflow's run | `run/STATUS` |
//! | `run/RUN/NUMBER` | one entry of its journal | |
//!
//! Numbers are 16 hexadecimal digits. Those from `log/` on are loaded with their entity.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::Timestamp;
use super::rows::{EntityName, Revision};
use crate::entity::Key;

pub type Path = Vec<u8>;

/// With it, a name of entities and a key fit one entry of a Postgres index.
pub const MAX_PART_BYTES: usize = 1024;
pub const MAX_NAME_BYTES: usize = 64;

pub const IDS: &str = "id/";
pub const RUNS: &str = "run/";

pub fn path(parts: &[&str]) -> Path {
    parts.concat().into_bytes()
}

pub fn digits(number: u64) -> String {
    format!("{number:016x}")
}

pub fn number_in(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The first path after this one.
pub fn following(path: &[u8]) -> Path {
    [path, &[0]].concat()
}

/// All text that begins with `prefix`. No byte of UTF-8 is as high as its end's last.
pub fn starting_with(prefix: impl Into<Path>) -> Range<Path> {
    let start = prefix.into();
    let end = [&start[..], &[u8::MAX]].concat();
    start..end
}

pub fn resident() -> Range<Path> {
    b"log/".into()..b"s".into()
}

pub fn expiry_rank(time: Timestamp) -> Path {
    path(&[IDS, &digits(time.0.unsigned_abs())])
}

pub fn expiry_in(rank: &[u8]) -> Option<Timestamp> {
    let number = number_in(rank.strip_prefix(IDS.as_bytes())?)?;
    Some(Timestamp(number.try_into().ok()?))
}

#[derive(Clone, Default)]
pub struct Record {
    pub rank: Option<Path>,
    pub value: String,
}

impl Record {
    pub fn unranked(value: String) -> Self {
        Self { rank: None, value }
    }
}

/// What some turns have done to one entity's records. `cleared` is applied first.
#[derive(Default)]
pub struct RecordChanges {
    pub cleared: Vec<Range<Path>>,
    /// `None` deletes one.
    pub changed: BTreeMap<Path, Option<Record>>,
}

impl RecordChanges {
    pub fn is_empty(&self) -> bool {
        self.cleared.is_empty() && self.changed.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let bytes = |(path, record): (&Path, &Option<Record>)| {
            path.len() + record.as_ref().map_or(0, |record| record.value.len())
        };
        self.changed.iter().map(bytes).sum()
    }

    pub fn put(&mut self, path: Path, record: Record) {
        self.changed.insert(path, Some(record));
    }

    pub fn clear(&mut self, range: Range<Path>) {
        self.changed
            .extract_if(range.clone(), |_, _| true)
            .for_each(drop);
        self.cleared.push(range);
    }

    pub fn append(&mut self, later: Self) {
        later
            .cleared
            .into_iter()
            .for_each(|range| self.clear(range));
        self.changed.extend(later.changed);
    }

    /// Deletes all but the request ids, which lose their values. The stored ones lose theirs by `Changes::forgets`.
    pub fn forget(&mut self) {
        let ids = starting_with(IDS);
        self.clear(Path::new()..ids.start);
        self.clear(ids.end..vec![u8::MAX]);
        self.changed
            .values_mut()
            .flatten()
            .for_each(|record| record.value.clear());
    }
}

/// A read of one entity's records, in the order of their paths.
#[derive(Clone)]
pub struct RecordQuery {
    pub paths: Range<Path>,
    pub limit: usize,
    /// Otherwise the values are left empty.
    pub has_values: bool,
}

impl RecordQuery {
    pub fn page_of(paths: Range<Path>) -> Self {
        Self {
            paths,
            limit: 4096,
            has_values: true,
        }
    }
}

pub struct StoredRecord {
    pub path: Path,
    pub rank: Option<Path>,
    pub value: Vec<u8>,
}

#[derive(Default)]
pub struct RecordPage {
    pub records: Vec<StoredRecord>,
    pub has_more: bool,
}

impl RecordPage {
    /// It ends at `limit` records, or once it has `max_bytes`.
    pub fn collect<E>(
        all: impl Iterator<Item = Result<StoredRecord, E>>,
        limit: usize,
        max_bytes: usize,
    ) -> Result<Self, E> {
        let (mut page, mut bytes) = (Self::default(), 0);
        for record in all {
            page.has_more = page.records.len() == limit || bytes >= max_bytes;
            if page.has_more {
                break;
            }
            let record = record?;
            bytes += record.value.len();
            page.records.push(record);
        }
        Ok(page)
    }

    /// Where the next page of `paths` begins, if there is one.
    pub fn rest_of(&self, paths: Range<Path>) -> Option<Range<Path>> {
        let last = self.records.last().filter(|_| self.has_more)?;
        Some(following(&last.path)..paths.end)
    }
}

/// A read across the keys of one name.
#[derive(Clone)]
pub struct Listing {
    pub entities: Arc<str>,
    /// Otherwise it lists the keys that have a state, each of which is its own rank.
    pub is_of_records: bool,
    pub ranks: Range<Path>,
    /// At the first rank, it begins with this key.
    pub first_key: Vec<u8>,
    pub limit: usize,
}

impl Listing {
    pub fn of_ranks(entities: &Arc<str>, ranks: Range<Path>, limit: usize) -> Self {
        Self {
            entities: entities.clone(),
            is_of_records: true,
            ranks,
            first_key: Vec::new(),
            limit,
        }
    }

    pub fn go_past(&mut self, last: &Listed) {
        (self.ranks.start, self.first_key) = match self.is_of_records {
            true => (last.rank.clone(), following(last.key.as_bytes())),
            false => (following(last.key.as_bytes()), Vec::new()),
        };
    }
}

#[derive(Clone)]
pub struct Listed {
    pub rank: Path,
    pub key: Key,
}

/// Index entries that were made from a stored state. Nothing is written unless that still has `old_indexes`.
#[derive(Clone)]
pub struct Refresh {
    pub entity: EntityName,
    /// The state gets `new_indexes` only if it is still at this revision.
    pub revision: Revision,
    pub old_indexes: String,
    pub new_indexes: String,
    /// Each with its rank. None replaces one that was made from a later revision.
    pub entries: Vec<(Path, Option<Path>)>,
}

impl Refresh {
    /// Of each entry. An edit by hand gives a negative revision, which is further from zero.
    pub fn value(&self) -> String {
        digits(self.revision.unsigned_abs())
    }
}
