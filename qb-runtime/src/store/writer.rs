//! Does a session's operations in rounds: the reads, and then one commit of all the writes that have gathered.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::backend::{Backend, Change, Commit, CommitError, Write};
use super::clock::Timestamp;
use super::error::StoreError;
use super::handle::Store;
use super::scanner::Scanner;
use super::session::{Notice, Operation, PageToken, Session, Ticket};
use crate::ask::Backoff;
use crate::outcome::ActorId;
use crate::sys::LogLimit;

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(2), Duration::from_millis(250));
const PAUSE_AFTER_FAILED_SCAN: Duration = Duration::from_secs(1);

/// Writes that are committed together.
#[derive(Default)]
pub struct Batch {
    pub writes: Vec<Arc<Write>>,
    /// Who waits for each.
    waiters: Vec<(Ticket, ActorId)>,
    failures: u32,
    /// It holds a write that the store may be refusing, so it takes no others.
    is_suspect: bool,
}

impl Batch {
    fn remove(&mut self, cancelled: &FxHashSet<Ticket>) {
        let all = mem::take(&mut self.writes)
            .into_iter()
            .zip(mem::take(&mut self.waiters));
        (self.writes, self.waiters) = all
            .filter(|(_, (ticket, _))| !cancelled.contains(ticket))
            .unzip();
    }

    fn append(&mut self, mut other: Self) {
        self.writes.append(&mut other.writes);
        self.waiters.append(&mut other.waiters);
    }

    fn split(&mut self) -> Self {
        let half = self.writes.len() / 2;
        Self {
            writes: self.writes.split_off(half),
            waiters: self.waiters.split_off(half),
            ..*self
        }
    }
}

/// Notices by the name of their entities, each name's in order.
#[derive(Default)]
pub struct Outbox {
    notices: BTreeMap<Arc<str>, Vec<Notice>>,
    has_page: bool,
}

impl Outbox {
    fn push(&mut self, entities: &Arc<str>, notice: Notice) {
        match self.notices.get_mut(entities) {
            Some(notices) => notices.push(notice),
            None => _ = self.notices.insert(entities.clone(), vec![notice]),
        }
    }

    /// It lets go of the store first: once the cores have heard, the engine may end and its user close the file.
    pub fn send(self, store: Store, session: &Arc<Session>) {
        let owned =
            |(entities, notices): (Arc<str>, _)| Some((store.owner_of(&entities)?, notices));
        let all: Vec<_> = self.notices.into_iter().filter_map(owned).collect();
        drop(store);
        let page = self
            .has_page
            .then(|| Arc::new(PageToken(Arc::downgrade(session))));
        for (owner, mut notices) in all {
            // Another engine's writer keeps no order with this one, so its entities read their events themselves.
            if !Weak::ptr_eq(&owner.session, &Arc::downgrade(session)) {
                let as_due = |notice| match notice {
                    Notice::Stored(key, _) | Notice::Due(key) => Some(Notice::Due(key)),
                    _ => None,
                };
                notices = notices.into_iter().filter_map(as_due).collect();
            }
            owner.client.notify(notices, page.clone());
        }
    }
}

pub struct Writer {
    pub session: Arc<Session>,
    gathered: Batch,
    /// Those that have failed, each with the time of its next try.
    retries: VecDeque<(Timestamp, Batch)>,
    /// Nothing else is done until its outcome is known.
    in_doubt: Option<(Batch, Commit, StoreError)>,
    has_just_retried: bool,
    scanners: Vec<Scanner>,
    log_limit: LogLimit,
}

impl Writer {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            gathered: Batch::default(),
            retries: VecDeque::new(),
            in_doubt: None,
            has_just_retried: false,
            scanners: Vec::new(),
            log_limit: LogLimit::default(),
        }
    }

    /// How long it may sleep if nothing new comes.
    pub fn time_to_next_round(&self) -> Option<Duration> {
        if self.in_doubt.is_some() {
            return Some(BACKOFF.delay(5));
        }
        if !self.gathered.writes.is_empty()
            && self.retries.iter().all(|(_, batch)| batch.is_suspect)
        {
            return Some(Duration::ZERO);
        }
        let may_scan = !self.session.queue.lock().is_page_out;
        let scans = self
            .scanners
            .iter()
            .filter(|_| may_scan)
            .filter_map(|scanner| scanner.next_scan);
        let next = scans
            .chain(self.retries.iter().map(|retry| retry.0))
            .min()?;
        Some(next.since(self.session.clock.now()))
    }

    /// Takes what is in the queue, and does the reads.
    pub fn read(&mut self, store: &Store) -> Outbox {
        let mut outbox = Outbox::default();
        let doubt = self.resolve_doubt(store, &mut outbox);
        let mut queue = self.session.queue.lock();
        let (operations, cancelled) = (
            mem::take(&mut queue.operations),
            mem::take(&mut queue.cancelled),
        );
        for entities in queue.started.drain(..) {
            match self
                .scanners
                .iter_mut()
                .find(|scanner| scanner.entities == entities)
            {
                Some(scanner) => scanner.restart(self.session.clock.now()),
                None => self.scanners.push(Scanner::new(entities)),
            }
        }
        queue.has_news = false;
        let may_scan = !queue.is_page_out && doubt.is_ok();
        drop(queue);
        if !cancelled.is_empty() {
            self.cancel(cancelled);
        }
        let (backend, now) = (&mut **store.0.backend.lock(), self.session.clock.now());
        let to_load = operations
            .values()
            .filter_map(|(_, operation)| match operation {
                Operation::Load(entity) => Some(entity.clone()),
                _ => None,
            });
        let mut loads = match &doubt {
            Ok(()) => backend.load(&to_load.collect::<Vec<_>>(), now),
            Err(error) => to_load.map(|_| Err(error.clone())).collect(),
        }
        .into_iter();
        let to_fetch = operations
            .values()
            .filter_map(|(_, operation)| match operation {
                Operation::Fetch(entity, skip) => Some((entity, skip)),
                _ => None,
            });
        let mut fetches = match &doubt {
            Ok(()) => backend.fetch(&to_fetch.collect::<Vec<_>>(), now),
            Err(error) => to_fetch.map(|_| Err(error.clone())).collect(),
        }
        .into_iter();
        for (ticket, (actor, operation)) in operations {
            match operation {
                Operation::Load(entity) => {
                    let loaded = loads.next().expect("each load has an answer");
                    outbox.push(&entity.entities, Notice::Loaded(actor, loaded));
                }
                Operation::Fetch(entity, _) => {
                    let events = fetches.next().expect("each fetch has an answer");
                    outbox.push(&entity.entities, Notice::Fetched(actor, events));
                }
                Operation::Write(write) => {
                    self.gathered.writes.push(write);
                    self.gathered.waiters.push((ticket, actor));
                }
            }
        }
        if may_scan {
            self.scan(backend, now, &mut outbox);
        }
        outbox
    }

    fn cancel(&mut self, cancelled: FxHashSet<Ticket>) {
        self.gathered.remove(&cancelled);
        self.retries.retain_mut(|(_, batch)| {
            batch.remove(&cancelled);
            !batch.writes.is_empty()
        });
        // A batch in doubt must stay as it was committed, so its writes are cancelled once it is known to have failed.
        if let Some((batch, ..)) = &self.in_doubt {
            let tickets = batch
                .waiters
                .iter()
                .map(|waiter| waiter.0)
                .filter(|ticket| cancelled.contains(ticket));
            self.session.queue.lock().cancelled.extend(tickets);
        }
    }

    fn scan(&mut self, backend: &mut dyn Backend, now: Timestamp, outbox: &mut Outbox) {
        let mut errors = Vec::new();
        for scanner in self
            .scanners
            .iter_mut()
            .filter(|scanner| scanner.next_scan.is_some_and(|next| next <= now))
        {
            let keys = scanner.scan(backend, now).unwrap_or_else(|error| {
                scanner.next_scan = Some(now.after(PAUSE_AFTER_FAILED_SCAN));
                errors.push(error);
                Vec::new()
            });
            for key in keys {
                outbox.has_page = true;
                outbox.push(&scanner.entities, Notice::Due(key));
            }
        }
        self.session.queue.lock().is_page_out = outbox.has_page;
        for error in errors {
            self.warn(
                "stored events could not be read, and are looked for again",
                &error,
            );
        }
    }

    /// The writes to commit now, if any.
    pub fn next_batch(&mut self) -> Option<Batch> {
        if self.in_doubt.is_some() {
            return None;
        }
        let now = self.session.clock.now();
        // While the whole store is failing, new writes wait for the same next try.
        if let Some((_, failed)) = self.retries.iter_mut().find(|(_, batch)| !batch.is_suspect) {
            failed.append(mem::take(&mut self.gathered));
        }
        // Retries and new writes take turns, so that neither keeps the other waiting.
        let has_gathered = !self.gathered.writes.is_empty();
        let retry = self
            .retries
            .iter()
            .position(|retry| retry.0 <= now)
            .filter(|_| !(has_gathered && self.has_just_retried));
        self.has_just_retried = retry.is_some();
        match retry {
            Some(index) => Some(self.retries.remove(index)?.1),
            None => has_gathered.then(|| mem::take(&mut self.gathered)),
        }
    }

    /// Acts on the outcome of a commit.
    pub fn finish(
        &mut self,
        store: &Store,
        batch: Batch,
        outcome: Result<Commit, CommitError>,
    ) -> Outbox {
        let mut outbox = Outbox::default();
        match outcome {
            Ok(commit) => self.confirm(store, batch, &commit, &mut outbox),
            Err(CommitError { error, in_doubt }) => {
                store.0.failed_commits.fetch_add(1, Ordering::Relaxed);
                self.warn("a commit failed, and is tried again", &error);
                self.session.queue.lock().last_error = Some(error.clone());
                match in_doubt {
                    Some(commit) => {
                        self.in_doubt = Some((batch, commit, error));
                        // If that fails too, the next round tries again.
                        _ = self.resolve_doubt(store, &mut outbox);
                    }
                    None => self.retry_later(batch, &error),
                }
            }
        }
        outbox
    }

    fn resolve_doubt(&mut self, store: &Store, outbox: &mut Outbox) -> Result<(), StoreError> {
        let Some((batch, commit, _)) = &self.in_doubt else {
            return Ok(());
        };
        let was_applied =
            store.with_backend(|backend| backend.was_applied(&batch.writes, commit))?;
        match self.in_doubt.take() {
            Some((batch, commit, _)) if was_applied => self.confirm(store, batch, &commit, outbox),
            Some((batch, _, error)) => self.retry_later(batch, &error),
            None => {}
        }
        Ok(())
    }

    /// A batch that may hold a write which the store refuses is halved, until that write fails alone.
    fn retry_later(&mut self, mut batch: Batch, error: &StoreError) {
        batch.failures += 1;
        batch.is_suspect = error.depends_on_data && batch.failures > 1;
        let now = self.session.clock.now();
        if batch.is_suspect && batch.writes.len() > 1 {
            self.retries.push_back((now, batch.split()));
            self.retries.push_back((now, batch));
        } else {
            self.retries
                .push_back((now.after(BACKOFF.delay(batch.failures)), batch));
        }
    }

    fn confirm(&mut self, store: &Store, batch: Batch, commit: &Commit, outbox: &mut Outbox) {
        store.0.commits.fetch_add(1, Ordering::Relaxed);
        store.0.writes.fetch_add(
            (batch.writes.len() - commit.conflicts.len()) as u64,
            Ordering::Relaxed,
        );
        self.session.queue.lock().last_error = None;
        let mut id = commit.number;
        for (index, (write, &(_, actor))) in batch.writes.iter().zip(&batch.waiters).enumerate() {
            if commit.conflicts.binary_search(&index).is_ok() {
                id += write.inserts().count() as i64;
                outbox.push(&write.entity.entities, Notice::Conflicted(actor));
                continue;
            }
            outbox.push(
                &write.entity.entities,
                Notice::Written(actor, commit.number),
            );
            for change in &write.changes {
                let (entity, due) = match change {
                    Change::Insert(new) => {
                        id += 1;
                        if new.due == Timestamp::AT_ONCE {
                            outbox.push(
                                &new.to.entities,
                                Notice::Stored(new.to.key.clone(), new.stored_as(id)),
                            );
                            continue;
                        }
                        (&new.to, new.due)
                    }
                    Change::Delay { due, .. } => (&write.entity, *due),
                    _ => continue,
                };
                let scanner = self
                    .scanners
                    .iter_mut()
                    .find(|scanner| scanner.entities == entity.entities);
                if scanner.is_some_and(|scanner| !scanner.expect(due)) {
                    outbox.push(&entity.entities, Notice::Due(entity.key.clone()));
                }
            }
        }
    }

    fn warn(&mut self, what: &str, error: &StoreError) {
        if let Some(left_out) = self.log_limit.admit(Instant::now()) {
            let left_out = (left_out > 0).then_some(left_out);
            // A subscriber is user code.
            _ = crate::outcome::catch(|| tracing::warn!(target: "qb", %error, left_out, "{what}"));
        }
    }
}
