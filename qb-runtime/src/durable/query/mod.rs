//! Queries over the stored keys of some entities: all of them, or those with some values in an index.

mod cursor;
mod fill;
mod index;

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

pub use cursor::{Cursor, CursorError};
pub use fill::{Catalog, fill_in_background};
pub use index::{Index, IndexValue, index_value};

use self::fill::{Progress, in_steps};
use super::codec::Durable;
use crate::ask::Ask;
use crate::database::records::{Listing, Path, following, starting_with};
use crate::database::{Store, StoreError};
use crate::entity::{Entities, EntitySet, Key, stable_hash};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

/// Some of the stored keys of some entities, from [`Entities::all`] or a method that an `#[index]` generates.
///
/// They are in the order of their values, and then of the keys as text. A query wakes no entity, and sees every write that
/// was acknowledged before it began, on any host. Its asks are `Refused` if the store fails, or the query is wrong.
#[derive(Clone)]
#[must_use = "a query does nothing until `keys()` or `count()` is run"]
pub struct Query {
    set: Arc<EntitySet>,
    /// Its label.
    index: Option<&'static str>,
    /// Or why the query is wrong.
    ranks: Result<Range<Path>, &'static str>,
    limit: usize,
    after: Option<Cursor>,
}

/// One page of a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    keys: Vec<Key>,
    next: Option<Cursor>,
}

impl Page {
    /// Its keys, in order.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// What to give [`Query::after`] for the next page, unless this is the last.
    pub fn next(&self) -> Option<Cursor> {
        self.next.clone()
    }
}

impl<A: Durable> Entities<A> {
    /// A query over every key that has a stored state.
    pub fn all(&self) -> Query {
        Query {
            set: self.set().clone(),
            index: None,
            ranks: Ok(starting_with("")),
            limit: DEFAULT_LIMIT,
            after: None,
        }
    }
}

/// The body of a generated `by_.._in(range)`.
pub fn by_index<A: Durable, V: IndexValue + Clone>(
    entities: &Entities<A>,
    label: &'static str,
    range: impl RangeBounds<V>,
) -> Query {
    let rank = |value: &V| [Index::prefix(label), value.clone().into_bytes()].concat();
    let (start, end) = (range.start_bound().map(rank), range.end_bound().map(rank));
    let is_reversed = matches!((&start, &end), (Bound::Included(start) | Bound::Excluded(start), Bound::Included(end) | Bound::Excluded(end)) if start > end);
    let start = match start {
        Bound::Included(rank) => rank,
        Bound::Excluded(rank) => following(&rank),
        Bound::Unbounded => Index::prefix(label),
    };
    let end = match end {
        Bound::Included(rank) => following(&rank),
        Bound::Excluded(rank) => rank,
        Bound::Unbounded => starting_with(Index::prefix(label)).end,
    };
    Query {
        index: Some(label),
        ranks: if is_reversed {
            Err("its range is reversed")
        } else {
            Ok(start..end)
        },
        ..entities.all()
    }
}

impl Query {
    /// Narrows [`all`](Entities::all) to the keys that begin with `text`. No character has a special meaning.
    pub fn prefix(self, text: &str) -> Self {
        let ranks = match self.index {
            None => Ok(starting_with(text)),
            Some(_) => Err("`.prefix` narrows only `all()`: give an index a range"),
        };
        Self { ranks, ..self }
    }

    /// How many keys a page has at most: 1 to 10,000. The default is 100.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Leaves out the keys up to the end of an earlier page of the same query. `None` leaves out nothing.
    pub fn after(self, cursor: impl Into<Option<Cursor>>) -> Self {
        Self {
            after: cursor.into(),
            ..self
        }
    }

    /// An ask for one page.
    pub fn keys(self) -> impl Ask<Reply = Page> {
        self.run(|store, listing, query| {
            let mut found = store.with_reader(|backend| {
                backend.list(&Listing {
                    limit: listing.limit + 1,
                    ..listing.clone()
                })
            })?;
            let has_more = found.len() > listing.limit;
            found.truncate(listing.limit);
            let next = found.last().filter(|_| has_more).map(|last| Cursor {
                query,
                rank: last.rank.clone(),
                key: last.key.to_string(),
            });
            Ok(Page {
                keys: found.into_iter().map(|listed| listed.key).collect(),
                next,
            })
        })
    }

    /// An ask for how many keys there are, whatever the limit. It takes time in proportion to them.
    pub fn count(self) -> impl Ask<Reply = u64> {
        self.run(|store, listing, _| store.with_reader(|backend| backend.count(listing)))
    }

    /// With the hash that its cursors have.
    fn listing(&self) -> Result<(Listing, u32), String> {
        let ranks = self.ranks.clone()?;
        if !(1..=MAX_LIMIT).contains(&self.limit) {
            return Err(format!(
                "its limit is {}: give 1 to {MAX_LIMIT}, and go on with `.after(cursor)`",
                self.limit
            ));
        }
        let hash =
            stable_hash(&[self.set.name.as_bytes(), &ranks.start, &ranks.end].join(&0)) as u32;
        let mut listing = Listing {
            is_of_records: self.index.is_some(),
            ..Listing::of_ranks(&self.set.name, ranks, self.limit)
        };
        if let Some(cursor) = &self.after {
            let is_within = listing.ranks.contains(&cursor.rank)
                && (self.index.is_some() || cursor.rank == cursor.key.as_bytes());
            if cursor.query != hash || !is_within {
                return Err(
                    "its cursor is from another query: give one that a page of the same query gave"
                        .to_owned(),
                );
            }
            listing.go_past(&cursor.last());
        }
        Ok((listing, hash))
    }

    fn run<T: Send + 'static>(
        self,
        read: fn(&Store, &Listing, u32) -> Result<T, StoreError>,
    ) -> impl Ask<Reply = T> {
        let mut remaining = None;
        in_steps(self.set.directories[0], move || {
            let wrong = |why| {
                StoreError::new(format_args!(
                    "the query of {:?} is wrong: {why}",
                    self.set.name
                ))
            };
            let (catalog, (listing, hash)) =
                (Catalog::of(&self.set), self.listing().map_err(wrong)?);
            match self.index.map_or(Ok(Progress::Done), |index| {
                catalog.fill(&self.set, Some(index), &mut remaining)
            })? {
                Progress::Done => read(&catalog.store.upgrade()?, &listing, hash).map(Ok),
                progress => Ok(Err(progress)),
            }
        })
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("entities", &self.set.name)
            .field("index", &self.index)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}
