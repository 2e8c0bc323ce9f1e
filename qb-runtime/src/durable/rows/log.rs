use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use super::{Collection, Place, is_at, note_made, rows_within};
use crate::ask::{self, Ask};
use crate::database::records::{Path, Record, RecordChanges, StoredRecord, digits, path};
use crate::database::{StoreError, off_core};
use crate::durable::codec::{Storable, decode, encode};
use crate::outcome::BoxError;

const MAX_READ_ROWS: u64 = 10_000;
const MAX_READ_BYTES: usize = 16 << 20;

/// A list in a durable entity that only grows at its end, with a row for each entry. Only its length is in memory.
///
/// List its field in `#[actor(durable = .., rows = [self.field])]`. Entries are numbered from 0, and keep their numbers.
pub struct Log<T> {
    name: Box<str>,
    place: Option<Arc<Place>>,
    /// The numbers of the entries that the entity's earlier turns have left.
    saved: Range<u64>,
    first: u64,
    /// The JSON of those that follow, or why they have none.
    pushed: Vec<Result<Arc<str>, String>>,
    /// What its factory has pushed is written only with another change.
    has_changed: bool,
    entry: PhantomData<fn(T) -> T>,
}

fn entries(log: &str, numbers: &Range<u64>) -> Range<Path> {
    let [start, end] =
        [numbers.start, numbers.end].map(|number| path(&["entry/", log, "\0", &digits(number)]));
    start..end
}

impl<T: Storable> Log<T> {
    /// An empty log. It is stored under `name`, which no other collection of its actor has.
    pub fn new(name: &str) -> Self {
        Self {
            name: note_made(name),
            place: None,
            saved: 0..0,
            first: 0,
            pushed: Vec::new(),
            has_changed: false,
            entry: PhantomData,
        }
    }

    /// Adds an entry, whose number is the length before. The turn fails if it has no JSON form of at most 16 MiB.
    pub fn push(&mut self, entry: T) {
        self.pushed
            .push(encode(&entry).map(Arc::from).map_err(|why| why.to_string()));
        self.has_changed = true;
    }

    /// How many entries have ever been pushed.
    pub fn len(&self) -> u64 {
        self.saved.end + self.pushed.len() as u64
    }

    /// Whether none has.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of the first entry that has not been truncated.
    pub fn start(&self) -> u64 {
        self.first
    }

    /// Deletes the entries before this number with the turn. The others keep their numbers.
    pub fn truncate_before(&mut self, index: u64) {
        let first = index.clamp(self.first, self.len());
        self.has_changed |= std::mem::replace(&mut self.first, first) != first;
    }

    /// An ask for the entries in `range` that it has. It sees every earlier push.
    ///
    /// It is `Refused` if the range is reversed, if that is more than 10,000 entries or 16 MiB, or if one cannot be read.
    pub fn read<R: RangeBounds<u64>>(&self, range: R) -> impl Ask<Reply = Vec<T>> + use<T, R>
    where
        T: Send + 'static,
    {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        let wanted = start.clamp(self.first, self.len())..end.clamp(self.first, self.len());
        let refuse = |why: String| {
            ask::fail(format!("the log {:?} cannot be read: {why}", self.name)).boxed()
        };
        if start > end {
            return refuse(format!("the range {start}..{end} is reversed"));
        }
        if wanted.end - wanted.start > MAX_READ_ROWS {
            return refuse(format!(
                "the range has {} entries, and the limit is {MAX_READ_ROWS}: read it in pages",
                wanted.end - wanted.start
            ));
        }
        let place_of = |number: u64| number.saturating_sub(self.saved.end) as usize;
        let pushed = self.pushed[place_of(wanted.start)..place_of(wanted.end)].to_vec();
        let (name, stored) = (
            self.name.clone(),
            wanted.start..wanted.end.min(self.saved.end),
        );
        let place = self.place.clone().filter(|_| !stored.is_empty());
        let directory = place.as_ref().map(|place| place.directory);
        let read = move || {
            let stored = place.map(|place| {
                place
                    .store
                    .read_records(&place.entity, entries(&name, &stored), MAX_READ_BYTES)
            });
            let stored = stored.transpose()?.unwrap_or_default();
            let pushed = pushed.iter().flatten().map(|json| json.as_bytes());
            let all = stored.iter().map(|row| &row.value[..]).chain(pushed);
            let failed = |why: fmt::Arguments<'_>| {
                StoreError::new(format_args!("the log {name:?} cannot be read: {why}"))
            };
            if all.clone().map(<[u8]>::len).sum::<usize>() > MAX_READ_BYTES {
                return Err(failed(format_args!(
                    "the range has more than 16 MiB: read it in pages"
                )));
            }
            let decode = |(number, json)| {
                decode(json).map_err(|why| failed(format_args!("at its entry {number}: {why}")))
            };
            (wanted.start..).zip(all).map(decode).collect()
        };
        match directory {
            Some(directory) => ask::near(directory, off_core(read)).boxed(),
            None => read().map_or_else(ask::fail, ask::ready).boxed(),
        }
    }
}

impl<T> Collection for Log<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn load(
        &mut self,
        place: &Arc<Place>,
        rows: &[StoredRecord],
        is_new: bool,
    ) -> Result<(), BoxError> {
        if !is_new {
            let own =
                rows_within(rows, &path(&["log/", &self.name])).find(|(rest, _)| rest.is_empty());
            let (first, end): (u64, u64) = own.map_or(Ok((0, 0)), |(_, json)| decode(json))?;
            (self.saved, self.first, self.pushed) =
                (first.min(end)..end, first.min(end), Vec::new());
        }
        (self.place, self.has_changed) = (Some(place.clone()), false);
        Ok(())
    }

    fn has_changed(&self, place: &Arc<Place>) -> bool {
        self.has_changed || !is_at(self.place.as_ref(), place)
    }

    fn save(
        &mut self,
        place: &mut Arc<Place>,
        changes: &mut RecordChanges,
    ) -> Result<(), BoxError> {
        let is_new = !is_at(self.place.as_ref(), place);
        if is_new && self.place.is_some() {
            return Err("it has been replaced by a log whose entries are stored elsewhere".into());
        } else if is_new {
            *place = Arc::new(Place::clone(place));
            self.place = Some(place.clone());
            changes.clear(entries(&self.name, &(0..u64::MAX)));
        } else if self.first > self.saved.start {
            changes.clear(entries(&self.name, &(self.saved.start..self.first)));
        } else if self.pushed.is_empty() {
            return Ok(());
        }
        let end = self.saved.end + self.pushed.len() as u64;
        for (number, json) in (self.saved.end..)
            .zip(std::mem::take(&mut self.pushed))
            .filter(|(number, _)| *number >= self.first)
        {
            changes.put(
                entries(&self.name, &(number..number)).start,
                Record::unranked((*json?).to_owned()),
            );
        }
        changes.put(
            path(&["log/", &self.name]),
            Record::unranked(format!("[{},{end}]", self.first)),
        );
        (self.saved, self.has_changed) = (self.first..end, false);
        Ok(())
    }
}

impl<T> fmt::Debug for Log<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Log({:?}, {}..{})",
            self.name,
            self.first,
            self.saved.end + self.pushed.len() as u64
        )
    }
}
