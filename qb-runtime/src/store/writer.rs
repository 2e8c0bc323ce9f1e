//! Does a session's operations in rounds: the reads, and then one commit of all the writes that have gathered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::backend::Backend;
use super::clock::{StepDetector, Timestamp};
use super::error::StoreError;
use super::handle::Store;
use super::read::{Found, Query, Read};
use super::rows::{Status, StoredEvent};
use super::scanner::Scanner;
use super::session::{Notice, Operation, PageToken, Session, Ticket};
use super::write::{Commit, CommitError, Write};
use crate::ask::Backoff;
use crate::outcome::ActorId;
use crate::sys::{LogLimit, Time};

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

/// Notices by the name of their entities, each name's in order. Those of stored events come before all answers.
#[derive(Default)]
pub struct Outbox {
    notices: [BTreeMap<Arc<str>, Vec<Notice>>; 2],
    has_page: bool,
}

impl Outbox {
    fn push(&mut self, entities: &Arc<str>, notice: Notice) {
        let is_answer = !matches!(notice, Notice::Stored(..) | Notice::Due(_));
        let by_name = &mut self.notices[usize::from(is_answer)];
        match by_name.get_mut(entities) {
            Some(notices) => notices.push(notice),
            None => _ = by_name.insert(entities.clone(), vec![notice]),
        }
    }

    /// It lets go of the store first: once the cores have heard, the engine may end and its user close the file.
    pub fn send(self, store: Store, session: &Arc<Session>) {
        let owned =
            |(entities, notices): (Arc<str>, _)| Some((store.owner_of(&entities)?, notices));
        let all: Vec<_> = self
            .notices
            .into_iter()
            .flatten()
            .filter_map(owned)
            .collect();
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

/// Adds the first waiting event of each sender that the read is about.
fn add_heads(
    backend: &mut dyn Backend,
    read: &Read,
    mut found: Found,
) -> Result<Box<Found>, StoreError> {
    if found.has_waiting {
        let senders: BTreeSet<_> = match &read.query {
            Query::Progress(senders) => senders.iter().cloned().collect(),
            _ => found
                .page
                .events
                .iter()
                .filter_map(|event| event.sender.clone())
                .collect(),
        };
        let senders = Vec::from_iter(senders);
        let heads = backend.heads(&read.entity, &senders)?;
        found.heads.extend(
            senders
                .into_iter()
                .zip(heads)
                .filter_map(|(sender, head)| Some((sender, head?))),
        );
    }
    Ok(Box::new(found))
}

pub struct Writer {
    pub session: Arc<Session>,
    gathered: Batch,
    /// Those that have failed, each with the time of its next try.
    retries: VecDeque<(Time, Batch)>,
    /// Nothing else is done until its outcome is known.
    in_doubt: Option<(Batch, Commit, StoreError)>,
    has_just_retried: bool,
    scanners: Vec<Scanner>,
    /// After a scan has failed.
    no_scan_before: Time,
    steps: StepDetector,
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
            no_scan_before: Time::default(),
            steps: StepDetector::default(),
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
        let (now, time) = (self.session.now(), self.session.clock.now());
        let scans = self
            .scanners
            .iter()
            .filter(|_| may_scan)
            .filter_map(|scanner| scanner.next_read);
        let scans = scans.map(|next| next.since(now).max(self.no_scan_before.since(time)));
        scans
            .chain(self.retries.iter().map(|retry| retry.0.since(time)))
            .min()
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
        for scan in queue.scans.drain(..) {
            match self
                .scanners
                .iter_mut()
                .find(|scanner| *scanner.entities() == scan.entities)
            {
                Some(scanner) => scanner.restart(scan, self.session.now()),
                None => self.scanners.push(Scanner::new(scan)),
            }
        }
        queue.has_news = false;
        let may_scan =
            !queue.is_page_out && doubt.is_ok() && self.session.clock.now() >= self.no_scan_before;
        drop(queue);
        if !cancelled.is_empty() {
            self.cancel(cancelled);
        }
        let backend = &mut **store.0.backend.lock();
        let now = self.read_clock();
        let reads = operations
            .values()
            .filter_map(|(_, operation)| match operation {
                Operation::Read(read) => Some(read),
                Operation::Write(_) => None,
            });
        let mut answers = match &doubt {
            Ok(()) => backend.read(&Vec::from_iter(reads), now),
            Err(error) => reads.map(|_| Err(error.clone())).collect(),
        }
        .into_iter();
        for (ticket, (actor, operation)) in operations {
            match operation {
                Operation::Read(read) => {
                    let found = answers.next().expect("each read has an answer");
                    let found = found.and_then(|found| add_heads(backend, &read, found));
                    outbox.push(
                        &read.entity.entities,
                        Notice::Found(actor, read.query, found),
                    );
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

    /// The system's time. The scanners hear of it if that has gone back.
    fn read_clock(&mut self) -> Timestamp {
        let (step, now) = (
            self.steps.step_back(&self.session.clock),
            self.session.now(),
        );
        for scanner in &mut self.scanners {
            scanner.follow_clock(now);
            if let Some(step) = step {
                scanner.clock_was_set_back(step);
            }
        }
        now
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
            .filter(|scanner| scanner.next_read.is_some_and(|next| next <= now))
        {
            let keys = scanner.read(backend, now).unwrap_or_else(|error| {
                errors.push(error);
                Vec::new()
            });
            for key in keys {
                outbox.has_page = true;
                outbox.push(scanner.entities(), Notice::Due(key));
            }
        }
        self.session.queue.lock().is_page_out = outbox.has_page;
        for error in errors {
            self.no_scan_before = self.session.clock.now().after(PAUSE_AFTER_FAILED_SCAN);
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
        let now = self.read_clock();
        let writes = batch
            .writes
            .iter()
            .zip(Commit::first_ids(commit.number, &batch.writes));
        for (index, ((write, first_id), &(_, actor))) in writes.zip(&batch.waiters).enumerate() {
            let Write {
                entity, changes, ..
            } = &**write;
            if commit.conflicts.binary_search(&index).is_ok() {
                outbox.push(&entity.entities, Notice::Conflicted(actor));
                continue;
            }
            outbox.push(&entity.entities, Notice::Written(actor, commit.number));
            let mut is_due = !changes.unblocked.is_empty();
            let mut schedules =
                Vec::from_iter(changes.updated.values().map(|update| &update.schedule));
            for (id, (to, event)) in (first_id..).zip(write.inserts()) {
                match event.schedule.status {
                    Status::Ready => outbox.push(
                        &to.entities,
                        Notice::Stored(
                            to.key.clone(),
                            StoredEvent {
                                id,
                                ..event.clone()
                            },
                        ),
                    ),
                    _ => schedules.push(&event.schedule),
                }
            }
            for schedule in schedules
                .into_iter()
                .filter(|schedule| schedule.status == Status::Timed)
            {
                let scanner = self
                    .scanners
                    .iter_mut()
                    .find(|scanner| *scanner.entities() == entity.entities);
                is_due |= scanner.is_some_and(|scanner| !scanner.expect(schedule, now));
            }
            if is_due {
                outbox.push(&entity.entities, Notice::Due(entity.key.clone()));
            }
            if changes.forgets {
                store.0.has_forgotten.store(true, Ordering::Relaxed);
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
