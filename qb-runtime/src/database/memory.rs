//! The store for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::{Bound, Range};
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Backend, Backlog, Claim, Claimed, MAX_COUNT, Timed};
use super::clock::Timestamp;
use super::error::StoreError;
use super::memory_records::Records;
use super::read::{Found, Head, PAGE_LEN, Page, Query, Read, each_in_turn, page_of_rows};
use super::records::{Listed, Listing, Path, RecordPage, RecordQuery, Refresh};
use super::rows::{EntityName, EventId, EventRow, Schedule, State, Status, StoredEvent};
use super::runs;
use super::scanner::Scan;
use super::write::{Commit, CommitError, StateChange, Write};
use crate::entity::Key;

#[derive(Default)]
pub struct Memory {
    last_id: i64,
    names: BTreeSet<String>,
    states: BTreeMap<EntityName, State>,
    records: Records,
    events: BTreeMap<EventId, EventRow>,
    queues: BTreeMap<EntityName, BTreeSet<(Queue, EventId)>>,
    timed: BTreeSet<(Arc<str>, Timestamp, EventId)>,
    unknown: BTreeSet<(Arc<str>, Arc<str>, EventId)>,
    set_aside: BTreeSet<EventId>,
    #[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
    pub cluster: super::simulated::ClusterTables,
}

/// What a database has an index for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    Ready,
    Timed(Timestamp),
    /// By sender.
    Waiting(Arc<str>),
    /// By wire name.
    Postponed(Arc<str>),
    Reminder(Arc<str>),
    SetAside,
}

fn queues_of(row: &EventRow) -> impl Iterator<Item = (Queue, EventId)> {
    let EventRow { event, cause, .. } = row;
    let Schedule { status, due, .. } = event.schedule;
    let queues = [
        (status == Status::Ready).then_some(Queue::Ready),
        (status == Status::Timed).then_some(Queue::Timed(due)),
        (status == Status::Postponed).then(|| Queue::Postponed(event.wire.clone())),
        event
            .sender
            .clone()
            .filter(|_| status.is_waiting())
            .map(Queue::Waiting),
        event.reminder.clone().map(Queue::Reminder),
        cause.as_ref().map(|_| Queue::SetAside),
    ];
    queues.into_iter().flatten().map(|queue| (queue, event.id))
}

fn make_due(row: &mut EventRow) {
    (row.event.schedule.status, row.event.schedule.due) = (Status::Timed, Timestamp::EARLIEST);
}

impl Memory {
    fn insert(&mut self, row: EventRow) {
        let (
            entities,
            StoredEvent {
                id, schedule, wire, ..
            },
        ) = (row.entity.entities.clone(), &row.event);
        match schedule.status {
            Status::Timed => _ = self.timed.insert((entities, schedule.due, *id)),
            Status::Unknown => _ = self.unknown.insert((entities, wire.clone(), *id)),
            _ => {}
        }
        self.set_aside.extend(row.cause.as_ref().map(|_| id));
        self.queues
            .entry(row.entity.clone())
            .or_default()
            .extend(queues_of(&row));
        self.events.insert(*id, row);
    }

    fn remove(&mut self, id: EventId) -> Option<EventRow> {
        let row = self.events.remove(&id)?;
        let entities = &row.entity.entities;
        self.timed
            .remove(&(entities.clone(), row.event.schedule.due, id));
        self.unknown
            .remove(&(entities.clone(), row.event.wire.clone(), id));
        self.set_aside.remove(&id);
        if let Some(queues) = self.queues.get_mut(&row.entity) {
            queues_of(&row).for_each(|place| _ = queues.remove(&place));
            if queues.is_empty() {
                self.queues.remove(&row.entity);
            }
        }
        Some(row)
    }

    fn update(&mut self, id: EventId, change: impl FnOnce(&mut EventRow)) {
        if let Some(mut row) = self.remove(id) {
            change(&mut row);
            self.insert(row);
        }
    }

    /// The entity's events in the queues from `first` up to `last`.
    fn between(
        &self,
        entity: &EntityName,
        first: Queue,
        last: Queue,
    ) -> impl DoubleEndedIterator<Item = &StoredEvent> + use<'_> {
        let places = self
            .queues
            .get(entity)
            .map(|queues| queues.range((first, EventId::MIN)..=(last, EventId::MAX)));
        places
            .into_iter()
            .flatten()
            .map(|(_, id)| &self.events[id].event)
    }

    fn queue(
        &self,
        entity: &EntityName,
        queue: Queue,
    ) -> impl DoubleEndedIterator<Item = &StoredEvent> + use<'_> {
        self.between(entity, queue.clone(), queue)
    }

    fn first_after(&self, entity: &EntityName, place: (Queue, EventId)) -> Option<&Queue> {
        Some(&self.queues.get(entity)?.range(place..).next()?.0)
    }

    fn postponed_wires(&self, entity: &EntityName) -> impl Iterator<Item = Arc<str>> {
        let next = move |wire: Arc<str>, id| match self
            .first_after(entity, (Queue::Postponed(wire), id))?
        {
            Queue::Postponed(wire) => Some(wire.clone()),
            _ => None,
        };
        std::iter::successors(next("".into(), EventId::MIN), move |wire| {
            next(wire.clone(), EventId::MAX)
        })
    }

    fn find(
        &self,
        Read {
            entity,
            query,
            skip,
            ..
        }: &Read,
        now: Timestamp,
    ) -> Found {
        let page = |first, last| {
            let events = self
                .between(entity, first, last)
                .filter(|event| !skip.contains(&event.id));
            let Ok(page) = Page::collect(events.cloned().map(Ok::<_, Infallible>));
            page
        };
        let first_waiting = self.first_after(entity, (Queue::Waiting("".into()), EventId::MIN));
        let mut found = Found {
            has_waiting: matches!(first_waiting, Some(Queue::Waiting(_))),
            ..Found::default()
        };
        match query {
            Query::Load | Query::Due => {
                found.page = Page::merge(
                    page(Queue::Ready, Queue::Ready),
                    page(Queue::Timed(Timestamp::NONE), Queue::Timed(now)),
                );
            }
            Query::Postponed(wire) => {
                found.page = page(
                    Queue::Postponed(wire.clone()),
                    Queue::Postponed(wire.clone()),
                )
            }
            Query::Records(_) => {}
            Query::Progress(_) => {
                let ids = || self.queue(entity, Queue::Ready).map(|event| event.id);
                found.ready = ids().next().zip(ids().next_back());
            }
        }
        if let Query::Load = query {
            found.state = self.states.get(entity).cloned();
            found.postponed = self.postponed_wires(entity).collect();
        }
        found
    }

    fn unblock(&mut self, entity: &EntityName, sender: &Arc<str>) {
        let is_behind = |event: &&StoredEvent| event.schedule.status == Status::Behind;
        let mut waiting = self
            .queue(entity, Queue::Waiting(sender.clone()))
            .peekable();
        if waiting.peek().is_some_and(is_behind) {
            for id in Vec::from_iter(
                waiting
                    .filter(is_behind)
                    .take(PAGE_LEN)
                    .map(|event| event.id),
            ) {
                self.update(id, make_due);
            }
        }
    }

    fn conflicts(&self, write: &Write) -> bool {
        #[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
        if self.cluster.is_outdated(write) {
            return true;
        }
        self.states.get(&write.entity).map(|state| state.revision) != write.expected
            || write
                .changes
                .consumed
                .iter()
                .any(|id| !self.events.contains_key(id))
    }

    fn apply(&mut self, write: &Write, revision: i64, first_id: EventId) {
        let Write {
            entity, changes, ..
        } = write;
        match &changes.state {
            StateChange::Keep => {}
            StateChange::Put {
                version,
                json,
                indexes,
            } => {
                self.records.set_indexes(entity, Some(indexes));
                let state = State {
                    revision,
                    version: (*version).into(),
                    json: json.as_bytes().to_vec(),
                };
                self.states.insert(entity.clone(), state);
            }
            StateChange::Delete => {
                self.states.remove(entity);
                self.records.set_indexes(entity, None);
            }
        }
        for &id in &changes.consumed {
            self.remove(id);
        }
        for (&id, update) in &changes.updated {
            self.update(id, |row| {
                row.event.schedule = update.schedule;
                row.cause = update.cause.clone().or(row.cause.take());
            });
        }
        if changes.forgets {
            self.forget(entity);
        }
        self.records.apply(entity, changes);
        for (name, change) in &changes.reminders {
            let old = self.queue(entity, Queue::Reminder(name.clone())).next();
            if let Some(id) = old.filter(|old| !change.spares(old)).map(|old| old.id) {
                self.remove(id);
            }
        }
        for (id, (to, event)) in (first_id..).zip(write.inserts()) {
            let spared = event
                .reminder
                .clone()
                .and_then(|name| self.queue(to, Queue::Reminder(name)).next());
            if let Some(&StoredEvent { id, period, .. }) = spared {
                if period.is_some() && period == event.period {
                    self.update(id, |row| {
                        (row.event.wire, row.event.json) = (event.wire.clone(), event.json.clone())
                    });
                }
            } else {
                self.insert(EventRow {
                    entity: to.clone(),
                    event: StoredEvent {
                        id,
                        ..event.clone()
                    },
                    cause: None,
                });
            }
        }
        for sender in &changes.unblocked {
            self.unblock(entity, sender);
        }
    }

    fn forget(&mut self, entity: &EntityName) {
        for (queue, id) in self.queues.get(entity).cloned().unwrap_or_default() {
            match queue {
                _ if !self.events.contains_key(&id) => {}
                Queue::SetAside if self.events[&id].event.is_step() => {}
                Queue::Reminder(_) | Queue::SetAside => _ = self.remove(id),
                _ if self.events[&id].event.schedule.status == Status::Behind => {
                    self.update(id, make_due)
                }
                _ => {}
            }
        }
    }
}

struct Unshared;

impl Claimed for Unshared {}

impl Backend for Memory {
    /// No other process can reach it.
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError> {
        self.names.insert(entities.to_owned());
        Ok(Box::new(Unshared))
    }

    #[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
    fn claim_shared(&mut self, _: &str, entities: &str) -> Result<Claim, StoreError> {
        self.cluster.create_shards(entities);
        self.claim(entities)
    }

    fn are_stored(&mut self, events: &[(Arc<str>, EventId)]) -> Result<Vec<bool>, StoreError> {
        Ok(events
            .iter()
            .map(|(_, id)| self.events.contains_key(id))
            .collect())
    }

    fn read(&mut self, reads: &[&Read], now: Timestamp) -> Vec<Option<Result<Found, StoreError>>> {
        each_in_turn(reads, |read| Ok(self.find(read, now)))
    }

    fn heads(
        &mut self,
        senders: &[(EntityName, Arc<str>)],
    ) -> Result<Vec<Option<Head>>, StoreError> {
        let head = |(entity, sender): &(_, Arc<str>)| {
            let &StoredEvent {
                id, sent, schedule, ..
            } = self.queue(entity, Queue::Waiting(sender.clone())).next()?;
            Some(Head { id, sent, schedule })
        };
        Ok(senders.iter().map(head).collect())
    }

    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError> {
        let (number, mut conflicts) = (self.last_id + 1, Vec::new());
        self.last_id += Commit::numbers_for(writes);
        for (index, (write, first_id)) in writes
            .iter()
            .zip(Commit::first_ids(number, writes))
            .enumerate()
        {
            if self.conflicts(write) {
                conflicts.push(index);
            } else {
                self.apply(write, number, first_id);
            }
        }
        Ok(Commit::new(number, conflicts))
    }

    /// Only a simulator leaves one in doubt, and it gives no number to one that it has not applied.
    fn was_applied(&mut self, _: &[Arc<Write>], commit: &mut Commit) -> Result<bool, StoreError> {
        Ok(commit.number > 0)
    }

    fn keys_with(
        &mut self,
        status: Status,
        scan: &Scan,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        let entities = &*scan.entities;
        let name = |key| EntityName {
            entities: entities.into(),
            key,
        };
        let start = after.map_or(Bound::Included(name(Key::EMPTY)), |key| {
            Bound::Excluded(name(key.clone()))
        });
        let names = self
            .queues
            .range((start, Bound::Unbounded))
            .map(|(name, _)| name);
        let has_any = |name: &&EntityName| match status {
            Status::Ready => self.queue(name, Queue::Ready).next().is_some(),
            _ => self.postponed_wires(name).next().is_some(),
        };
        let names = names
            .take_while(|name| *name.entities == *entities)
            .filter(|name| scan.has(&name.key) && has_any(name));
        Ok(names.take(PAGE_LEN).map(|name| name.key.clone()).collect())
    }

    fn timed(
        &mut self,
        scan: &Scan,
        (due, id): (Timestamp, EventId),
        _: Timestamp,
    ) -> Result<Vec<Timed>, StoreError> {
        let entities = &*scan.entities;
        let later = self.timed.range((
            Bound::Excluded((entities.into(), due, id)),
            Bound::Unbounded,
        ));
        let timed = |&(_, due, id): &(_, Timestamp, EventId)| {
            let EventRow { entity, event, .. } = &self.events[&id];
            Timed {
                key: entity.key.clone(),
                id,
                due,
                touched: event.schedule.touched,
            }
        };
        Ok(later
            .take_while(|(name, ..)| **name == *entities)
            .map(timed)
            .filter(|timed| scan.has(&timed.key))
            .take(PAGE_LEN)
            .collect())
    }

    fn shift(&mut self, _: &str, events: &[Timed], step: Duration) -> Result<(), StoreError> {
        for timed in events {
            self.update(timed.id, |row| {
                let schedule = &mut row.event.schedule;
                if schedule.touched == timed.touched {
                    (schedule.due, schedule.touched) = (
                        timed.due.before(step).max(Timestamp::EARLIEST),
                        timed.touched.before(step),
                    );
                }
            });
        }
        Ok(())
    }

    fn revive(&mut self, scan: &Scan, wires: &[&'static str]) -> Result<usize, StoreError> {
        let place = |wire: &str, id| (scan.entities.clone(), wire.into(), id);
        let all = wires.iter().flat_map(|wire| {
            self.unknown
                .range(place(wire, EventId::MIN)..=place(wire, EventId::MAX))
        });
        let ids: Vec<_> = all
            .map(|place| place.2)
            .filter(|id| scan.has(&self.events[id].entity.key))
            .take(PAGE_LEN)
            .collect();
        ids.iter().for_each(|&id| self.update(id, make_due));
        Ok(ids.len())
    }

    fn set_aside(&mut self, (after, _): (EventId, &str)) -> Result<Vec<EventRow>, StoreError> {
        page_of_rows(
            self.set_aside
                .range(after + 1..)
                .map(|id| Ok(self.events[id].clone())),
        )
    }

    fn settle(&mut self, row: &EventRow, retries: bool) -> Result<bool, StoreError> {
        let id = row.event.id;
        if !self.set_aside.contains(&id) {
            return Ok(false);
        } else if retries {
            self.update(id, |row| {
                (
                    row.event.schedule.tries,
                    row.event.schedule.crashes,
                    row.cause,
                ) = (0, 0, None);
                make_due(row);
            });
        } else if let Some(sender) = self.remove(id).and_then(|row| row.event.sender) {
            self.unblock(&row.entity, &sender);
            runs::discarded(row)
                .into_iter()
                .for_each(|answer| self.insert(answer));
        }
        Ok(true)
    }

    fn records(
        &mut self,
        queries: &[(EntityName, RecordQuery)],
        max_bytes: usize,
    ) -> Result<Vec<RecordPage>, StoreError> {
        Ok(queries
            .iter()
            .map(|(entity, query)| self.records.read(entity, query, max_bytes))
            .collect())
    }

    fn list(&mut self, listing: &Listing) -> Result<Vec<Listed>, StoreError> {
        Ok(self.records.list(listing).take(listing.limit).collect())
    }

    fn count(&mut self, listing: &Listing) -> Result<u64, StoreError> {
        Ok(self.records.list(listing).count() as u64)
    }

    fn delete_listed(&mut self, listing: &Listing) -> Result<usize, StoreError> {
        Ok(self.records.delete_listed(listing))
    }

    fn index_sets(&mut self, entities: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.records.index_sets(entities))
    }

    fn states_with(
        &mut self,
        entities: &str,
        indexes: &str,
    ) -> Result<Vec<(Key, State)>, StoreError> {
        let with_state = |name: &EntityName| (name.key.clone(), self.states[name].clone());
        Ok(self
            .records
            .keys_with(entities, indexes)
            .take(PAGE_LEN)
            .map(with_state)
            .collect())
    }

    fn refresh(&mut self, states: &[Refresh]) -> Result<Vec<bool>, StoreError> {
        let refresh = |state: &Refresh| {
            let revision = self.states.get(&state.entity).map(|stored| stored.revision);
            self.records
                .refresh(state, revision == Some(state.revision))
        };
        Ok(states.iter().map(refresh).collect())
    }

    fn names(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(self.names.iter().cloned().collect())
    }

    fn backlog(&mut self, entities: &str, now: Timestamp) -> Result<Backlog, StoreError> {
        let own = || {
            self.events
                .values()
                .filter(|row| *row.entity.entities == *entities)
        };
        let count = |is_counted: &dyn Fn(&EventRow) -> bool| {
            own().filter(|row| is_counted(row)).take(MAX_COUNT).count() as u64
        };
        let due_since = |row: &EventRow| match row.event.schedule {
            Schedule {
                status: Status::Ready,
                touched,
                ..
            } => Some(touched),
            Schedule {
                status: Status::Timed,
                due,
                touched,
                ..
            } if due <= now => Some(due.max(touched)),
            _ => None,
        };
        let due = own().filter_map(|row| Some((row.entity.key.clone(), due_since(row)?)));
        Ok(Backlog {
            due: count(&|row| due_since(row).is_some()),
            oldest_due: due.min_by_key(|(_, since)| *since),
            blocked: count(&|row| {
                row.event.schedule.status.is_waiting() && row.event.sender.is_some()
            }),
            unhandled: count(&|row| row.event.schedule.status == Status::Unknown),
            set_aside: count(&|row| row.cause.is_some()),
            set_aside_example: own().find(|row| row.cause.is_some()).cloned(),
        })
    }

    fn events_of(&mut self, entity: &EntityName) -> Result<Vec<EventRow>, StoreError> {
        let places = self.queues.get(entity).into_iter().flatten();
        Ok(places.map(|(_, id)| self.events[id].clone()).collect())
    }

    fn count_records(
        &mut self,
        entity: &EntityName,
        paths: &Range<Path>,
    ) -> Result<u64, StoreError> {
        Ok(self.records.within(entity, paths).count() as u64)
    }

    fn last_touched(&mut self) -> Result<Timestamp, StoreError> {
        Ok(self
            .events
            .values()
            .map(|row| row.event.schedule.touched)
            .max()
            .unwrap_or_default())
    }
}
