//! What an entity can ask of its store, and the answers.

use std::collections::HashMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::clock::Timestamp;
use super::error::StoreError;
use super::records::{RecordPage, RecordQuery};
use super::rows::{EntityName, EventId, EventRow, Schedule, State, Status, StoredEvent};

/// One read gives at most this many events or keys.
pub const PAGE_LEN: usize = 256;
/// One read of events ends once it has this much.
pub const PAGE_BYTES: usize = 1 << 20;
/// One round of reads ends once it has this much.
pub const ROUND_BYTES: usize = 4 << 20;

/// `Backend::read` for a store that is near, and reads one at a time.
pub fn each_in_turn(
    reads: &[&Read],
    mut find: impl FnMut(&Read) -> Result<Found, StoreError>,
) -> Vec<Option<Result<Found, StoreError>>> {
    let mut bytes = 0;
    let answer = |read: &&Read| {
        let answer = (bytes < ROUND_BYTES).then(|| find(read));
        if let Some(Ok(Found { state, page, .. })) = &answer {
            bytes += state.as_ref().map_or(0, |state| state.json.len());
            bytes += page
                .events
                .iter()
                .map(|event| event.json.len())
                .sum::<usize>();
        }
        answer
    };
    reads.iter().map(answer).collect()
}

/// Takes one page.
pub fn page_of_rows<E>(
    mut all: impl Iterator<Item = Result<EventRow, E>>,
) -> Result<Vec<EventRow>, E> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while page.len() < PAGE_LEN
        && bytes < PAGE_BYTES
        && let Some(row) = all.next().transpose()?
    {
        bytes += row.event.json.len();
        page.push(row);
    }
    Ok(page)
}

#[derive(Clone)]
pub struct Read {
    pub entity: EntityName,
    pub query: Query,
    /// Events to leave out.
    pub skip: FxHashSet<EventId>,
    pub records: Option<RecordQuery>,
}

#[derive(Clone)]
pub enum Query {
    /// The state, the events that are due, and the wire names of those that are postponed.
    Load,
    Due,
    /// The postponed events of one wire name.
    Postponed(Arc<str>),
    /// Which events are ready, and the first waiting event of each of these senders.
    Progress(Vec<Arc<str>>),
    /// Nothing but `Read::records`.
    Records(Purpose),
}

#[derive(Clone)]
pub enum Purpose {
    /// A further page of those that are loaded with the entity.
    Load,
    Id(Arc<str>),
    AllIds,
}

/// The parts that its query did not ask for are empty.
#[derive(Default)]
pub struct Found {
    pub state: Option<State>,
    pub page: Page,
    pub postponed: Vec<Arc<str>>,
    /// The lowest and the highest id.
    pub ready: Option<(EventId, EventId)>,
    /// Whether any sender has a waiting event.
    pub has_waiting: bool,
    /// For the senders in the page or the query. The writer fills it in.
    pub heads: HashMap<Arc<str>, Head>,
    /// The writer fills this in too.
    pub records: RecordPage,
}

/// A sender's first event among those that its later ones wait for.
#[derive(Clone, Copy)]
pub struct Head {
    pub id: EventId,
    pub sent: Timestamp,
    pub schedule: Schedule,
}

impl Head {
    /// Whether it has been tried without success, as opposed to being about to have its turn.
    pub fn is_failing(&self) -> bool {
        self.schedule.tries > 0 || matches!(self.schedule.status, Status::Unknown | Status::Halted)
    }

    /// Whether `event`, of the same sender, must wait. It need not if it is behind this one among the events that are due.
    pub fn blocks(&self, event: &StoredEvent) -> bool {
        let (own, other) = (&self.schedule, &event.schedule);
        self.id < event.id
            && !(own.status == Status::Timed
                && other.status == Status::Timed
                && own.due <= other.due)
    }
}

#[derive(Default)]
pub struct Page {
    pub events: Vec<StoredEvent>,
    pub has_more: bool,
}

impl Page {
    /// Takes one page.
    pub fn collect<E>(all: impl Iterator<Item = Result<StoredEvent, E>>) -> Result<Self, E> {
        let (mut page, mut bytes) = (Self::default(), 0);
        for event in all {
            page.has_more = page.events.len() == PAGE_LEN || bytes >= PAGE_BYTES;
            if page.has_more {
                break;
            }
            let event = event?;
            bytes += event.json.len();
            page.events.push(event);
        }
        Ok(page)
    }

    /// The events of both in the order in which they became due, as far as the pages show that.
    pub fn merge(ready: Self, timed: Self) -> Self {
        let has_more = ready.has_more || timed.has_more;
        let (mut readies, mut timeds) = (
            ready.events.into_iter().peekable(),
            timed.events.into_iter().peekable(),
        );
        let events = std::iter::from_fn(|| match (readies.peek(), timeds.peek()) {
            (None, _) if ready.has_more => None,
            (_, None) if timed.has_more => None,
            (Some(ready), Some(timed)) if timed.schedule.due <= ready.sent => timeds.next(),
            _ => readies.next().or_else(|| timeds.next()),
        });
        Self {
            events: events.collect(),
            has_more,
        }
    }
}
