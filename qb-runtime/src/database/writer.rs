//! Does a session's operations in rounds: some reads, a page of one scan, and one commit. Each has a bound, so no kind
//! of work keeps another waiting for long. One order holds for all of them, which entities rely on.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::backend::Backend;
use super::clock::{StepDetector, Timestamp};
use super::commit_queue::{BACKOFF, Batch, CommitQueue, Waiter};
use super::error::StoreError;
use super::expiry::Expiry;
use super::handle::Store;
use super::outbox::Outbox;
use super::outside::OutsideChanges;
use super::read::{PAGE_LEN, Read};
use super::read_round;
use super::rows::{Status, StoredEvent};
use super::scanners::Scanners;
use super::session::{Notice, Operation, OperationId, Session};
use super::write::{Commit, CommitError, Write};
use crate::outcome::ActorId;
use crate::sys::{LogLimit, Time};

const PAUSE_AFTER_FAILED_SCAN: Duration = Duration::from_secs(1);
const LOOK_FOR_ASKS: Duration = Duration::from_millis(900);
/// A core that has not taken its part of a page of due keys by then no longer holds the others back.
const WAIT_FOR_PAGE: Duration = Duration::from_millis(250);

pub struct Writer {
    pub session: Arc<Session>,
    reads: VecDeque<(OperationId, ActorId, Read)>,
    commits: CommitQueue,
    /// Nothing else is done until its outcome is known.
    in_doubt: Option<(Batch, Commit, StoreError)>,
    scanners: Scanners,
    expiry: Expiry,
    outside: OutsideChanges,
    /// After a scan has failed.
    no_scan_before: Time,
    next_look_for_asks: Time,
    /// The number of the last page of due keys, and how long to wait for the cores to take it.
    last_page: (u64, Time),
    steps: StepDetector,
    log_limit: LogLimit,
}

impl Writer {
    pub fn new(session: Arc<Session>, is_simulated: bool) -> Self {
        Self {
            session,
            reads: VecDeque::new(),
            commits: CommitQueue::default(),
            in_doubt: None,
            scanners: Scanners::default(),
            expiry: Expiry::default(),
            outside: OutsideChanges::new(is_simulated),
            no_scan_before: Time::default(),
            next_look_for_asks: Time::default(),
            last_page: Default::default(),
            steps: StepDetector::default(),
            log_limit: LogLimit::default(),
        }
    }

    /// How long it may sleep if nothing new comes.
    pub fn time_to_next_round(&self) -> Option<Duration> {
        if self.in_doubt.is_some() {
            return Some(BACKOFF.delay(5));
        }
        if !self.reads.is_empty() {
            return Some(Duration::ZERO);
        }
        let time = self.session.clock.now();
        let commit = self.commits.next_try().map(|next| next.since(time));
        [
            commit,
            self.time_to_scan(),
            self.time_to_expire(),
            self.outside.time_to_look(time),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn time_to_expire(&self) -> Option<Duration> {
        let pause = self.no_scan_before.since(self.session.clock.now());
        Some(self.expiry.next()?.since(self.session.now()).max(pause))
    }

    fn time_to_scan(&self) -> Option<Duration> {
        let next = self.scanners.next_read()?.since(self.session.now());
        let (page, patience) = self.last_page;
        let is_page_out = self.session.queue.lock().last_page_taken < page;
        let not_before = self.no_scan_before.max(if is_page_out {
            patience
        } else {
            Time::default()
        });
        Some(next.max(not_before.since(self.session.clock.now())))
    }

    /// Takes what is in the session's queue. Returns whether `read` has anything to ask of the store.
    pub fn gather(&mut self) -> bool {
        let mut queue = self.session.queue.lock();
        let (operations, cancelled) = (
            mem::take(&mut queue.operations),
            mem::take(&mut queue.cancelled),
        );
        for scan in queue
            .scans
            .iter()
            .filter(|scan| scan.new_owner_of.is_some())
        {
            self.expiry.look_at(&scan.entities, self.session.now());
            self.outside.follow(scan);
        }
        self.scanners.request(queue.scans.drain(..));
        queue.has_news = false;
        drop(queue);
        if !cancelled.is_empty() {
            self.cancel(cancelled);
        }
        for (ticket, (actor, operation)) in operations {
            match operation {
                Operation::Read(read) => self.reads.push_back((ticket, actor, read)),
                Operation::Write(write) => self.commits.push(ticket, actor, write),
            }
        }
        self.read_clock();
        !self.reads.is_empty()
            || self.in_doubt.is_some()
            || [
                self.time_to_scan(),
                self.time_to_expire(),
                self.outside.time_to_look(self.session.clock.now()),
            ]
            .contains(&Some(Duration::ZERO))
    }

    /// `reach` is an error if a simulator has cut the store off.
    pub fn read(&mut self, store: &Store, reach: Result<(), StoreError>) -> Outbox {
        let mut outbox = Outbox::default();
        let reach = reach.and_then(|()| self.resolve_doubt(store, &mut outbox));
        let mut locked = store.0.backend.lock();
        let backend: &mut dyn Backend = &mut *locked;
        let now = self.read_clock();
        let taken = Vec::from_iter(self.reads.drain(..self.reads.len().min(PAGE_LEN)));
        let reads = Vec::from_iter(taken.iter().map(|(.., read)| read));
        let answers = match &reach {
            Ok(()) => read_round::read(backend, &reads, now),
            Err(error) => reads.iter().map(|_| Some(Err(error.clone()))).collect(),
        };
        assert!(
            answers.len() == reads.len()
                && (reads.is_empty() || answers.iter().any(Option::is_some)),
            "each round answers some read"
        );
        if answers.iter().any(|answer| matches!(answer, Some(Ok(_)))) {
            self.session.queue.lock().last_read = self.session.clock.now();
        }
        let mut left = Vec::new();
        for ((ticket, actor, read), answer) in taken.into_iter().zip(answers) {
            match answer {
                Some(found) => outbox.push(
                    &read.entity.entities,
                    Notice::Found(actor, read.query, found.map(Box::new)),
                ),
                None => left.push((ticket, actor, read)),
            }
        }
        left.into_iter()
            .rev()
            .for_each(|read| self.reads.push_front(read));
        // A cluster's scans bring a round every second.
        if reach.is_ok() && self.session.clock.now() >= self.next_look_for_asks {
            self.next_look_for_asks = self.session.clock.now().after(LOOK_FOR_ASKS);
            // An ask that goes without a sign for long ends as `Uncertain`.
            _ = store.askers().look_for_events(backend);
        }
        if self.time_to_expire() == Some(Duration::ZERO)
            && let Err(error) = reach.clone().and_then(|()| self.expiry.step(backend, now))
        {
            self.no_scan_before = self.session.clock.now().after(PAUSE_AFTER_FAILED_SCAN);
            self.warn(
                "request ids that have expired could not be deleted, and are tried again",
                &error,
            );
        }
        self.scanners
            .request(self.outside.look(backend, self.session.clock.now()));
        // Each key that a scan finds becomes a read.
        if self.reads.len() < PAGE_LEN && self.time_to_scan() == Some(Duration::ZERO) {
            self.scan(backend, reach, now, &mut outbox);
        }
        outbox
    }

    /// The system's time. The scanners hear of it if that has gone back.
    fn read_clock(&mut self) -> Timestamp {
        let (step, now) = (
            self.steps.step_back(&self.session.clock),
            self.session.now(),
        );
        self.scanners.follow_clock(now, step);
        now
    }

    fn cancel(&mut self, cancelled: FxHashSet<OperationId>) {
        self.reads
            .retain(|(ticket, ..)| !cancelled.contains(ticket));
        self.commits.remove(&cancelled);
        let mut queue = self.session.queue.lock();
        queue.failing.retain(|ticket| !cancelled.contains(ticket));
        // A batch in doubt must stay as it was committed, so its writes are cancelled once it is known to have failed.
        if let Some((batch, ..)) = &self.in_doubt {
            let tickets = batch.waiters.iter().map(|waiter| waiter.ticket);
            queue
                .cancelled
                .extend(tickets.filter(|ticket| cancelled.contains(ticket)));
        }
    }

    fn scan(
        &mut self,
        backend: &mut dyn Backend,
        reach: Result<(), StoreError>,
        now: Timestamp,
        outbox: &mut Outbox,
    ) {
        match reach.and_then(|()| self.scanners.read(backend, now)) {
            Ok(Some((entities, keys))) if !keys.is_empty() => {
                self.last_page = (
                    self.last_page.0 + 1,
                    self.session.clock.now().after(WAIT_FOR_PAGE),
                );
                outbox.page = Some(self.last_page.0);
                keys.into_iter()
                    .for_each(|key| outbox.push(&entities, Notice::Due(key)));
            }
            Ok(_) => {}
            Err(error) => {
                self.no_scan_before = self.session.clock.now().after(PAUSE_AFTER_FAILED_SCAN);
                self.warn(
                    "stored events could not be read, and are looked for again",
                    &error,
                );
            }
        }
    }

    /// The writes to commit now, if any.
    pub fn next_batch(&mut self) -> Option<Batch> {
        if self.in_doubt.is_some() {
            return None;
        }
        // A write that was cancelled must not be applied after a later operation, as those of this round may be.
        let cancelled = mem::take(&mut self.session.queue.lock().cancelled);
        if !cancelled.is_empty() {
            self.cancel(cancelled);
        }
        let batch = self.commits.next_batch(self.session.clock.now())?;
        debug_assert_eq!(
            BTreeSet::from_iter(batch.writes.iter().map(|write| &write.entity)).len(),
            batch.writes.len(),
            "an entity has one write under way"
        );
        Some(batch)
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
        let Some((batch, commit, _)) = &mut self.in_doubt else {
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

    fn retry_later(&mut self, batch: Batch, error: &StoreError) {
        let alone = self
            .commits
            .failed(batch, error.depends_on_data, self.session.clock.now());
        self.session.queue.lock().failing.extend(alone);
    }

    fn confirm(&mut self, store: &Store, batch: Batch, commit: &Commit, outbox: &mut Outbox) {
        debug_assert!(commit.conflicts.is_sorted() && commit.conflicts.len() <= batch.writes.len());
        store.0.commits.fetch_add(1, Ordering::Relaxed);
        store.0.writes.fetch_add(
            (batch.writes.len() - commit.conflicts.len()) as u64,
            Ordering::Relaxed,
        );
        let time = self.session.clock.now();
        let micros = time.since(batch.began).as_micros() as u64;
        store.0.commit_micros.fetch_add(micros, Ordering::Relaxed);
        store.0.last_commit_micros.store(micros, Ordering::Relaxed);
        self.commits.succeeded(&batch, time);
        self.session
            .note_commit(time, batch.waiters.iter().map(|waiter| waiter.ticket));
        let now = self.read_clock();
        let writes = batch
            .writes
            .iter()
            .zip(Commit::first_ids(commit.number, &batch.writes));
        for (index, ((write, first_id), &Waiter { actor, .. })) in
            writes.zip(&batch.waiters).enumerate()
        {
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
                if let (Some(asker), Some(_)) = (&event.asker, write.fence) {
                    store.askers().set_event(asker, &to.entities, id);
                }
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
                let scanner = self.scanners.of(&entity.entities);
                is_due |= scanner.is_some_and(|scanner| !scanner.expect(schedule, now));
            }
            if is_due {
                outbox.push(&entity.entities, Notice::Due(entity.key.clone()));
            }
            self.expiry.expect(&entity.entities, &changes.records);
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
