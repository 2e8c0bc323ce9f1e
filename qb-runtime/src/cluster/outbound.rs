//! Takes events to their owners, and keeps those whose key has none.
//!
//! An event is sent again only after word that it was not handled, and never will be.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::job::{Job, reject, reject_with};
use super::node::{Name, Node};
use super::peers::Peers;
use super::transport::Packet;
use super::wire::Verdict;
use crate::ask::Backoff;
use crate::database::EntityName;
use crate::entity::{Key, ReplyWaiter};
use crate::nats::{CLOSED, WireError};
use crate::outcome::{ActorId, AskError, AskErrorKind, catch};
use crate::scheduler::Stage;
use crate::sys::Time;

pub const LONGEST_BACKOFF: Duration = Duration::from_millis(200);
const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(5), LONGEST_BACKOFF);
/// An event waits for an owner for the lease and this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// When every host is leaving, two of them could otherwise wait for each other.
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(1);
/// For an ask whose request is a stored event.
const SIGNS_COME_WITHIN: Duration = Duration::from_secs(3);
/// The waiting events are looked through at most this often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

/// One key's jobs that wait, oldest first.
struct Waiting {
    jobs: VecDeque<Job>,
    next_try: Time,
    /// Its owner as it was known at the last try.
    host: Option<Arc<str>>,
}

/// An ask whose request is a stored event, which any host may handle.
struct StoredAsk {
    /// Its last sign of a reply to come.
    since: Time,
    directory: ActorId,
    waiter: Box<dyn ReplyWaiter>,
}

pub struct Outbound {
    node: Arc<Node>,
    pub peers: Peers,
    last_token: u64,
    waiting: BTreeMap<EntityName, Waiting>,
    next_try: Option<Time>,
    last_try: Time,
    stored_asks: BTreeMap<u64, StoredAsk>,
    next_tick: Time,
}

fn entity_of(job: &Job) -> EntityName {
    EntityName {
        entities: job.name.entities.clone(),
        key: job.event().key().clone(),
    }
}

fn error_in(body: &[u8], host: &str, directory: ActorId) -> AskError {
    let unreadable = |_| WireError::new(AskErrorKind::Uncertain, "its error cannot be read");
    serde_json::from_slice(body)
        .unwrap_or_else(unreadable)
        .into_ask_error(host, directory)
}

impl Outbound {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            peers: Peers::new(node.clone()),
            node,
            last_token: 0,
            waiting: BTreeMap::new(),
            next_try: None,
            last_try: Time::default(),
            stored_asks: BTreeMap::new(),
            next_tick: Time::default(),
        }
    }

    pub fn begin(&mut self, mut job: Job) {
        self.last_token += 1;
        job.number = self.last_token;
        self.send_in_turn(job);
    }

    fn send_in_turn(&mut self, job: Job) {
        if !self.waiting.is_empty() && self.waiting.contains_key(&entity_of(&job)) {
            self.wait(job, None);
        } else {
            self.send(job);
        }
    }

    fn send(&mut self, mut job: Job) {
        let (name, key) = (job.name.clone(), job.event().key());
        if name.holdings.accepts(key) {
            return job.send_here();
        }
        let (transport, owner) = (
            self.node.transport.clone(),
            name.routes.read().of(key).cloned(),
        );
        let is_reachable = |host: &Arc<str>| {
            *host != self.node.id && transport.is_connected() && !self.peers.has_departed(host)
        };
        let Some(host) = owner.clone().filter(is_reachable) else {
            job.unreachable_since = job
                .unreachable_since
                .filter(|_| !name.holdings.has_lease(job.event().key()));
            return self.wait(job, owner);
        };
        self.last_token += 1;
        let (token, payload) = (self.last_token, job.payload(self.last_token));
        let (bytes, limit) = (payload.len(), transport.max_payload());
        if bytes > limit {
            let why = format!(
                "was refused: it has {bytes} bytes as JSON, over the NATS server's limit of {limit}"
            );
            return reject(job.take_event(), AskErrorKind::Refused, why);
        }
        self.peers.insert(token, host.clone(), job);
        transport.counters().add_sent();
        transport.send(Packet {
            to: Some(host),
            token: Some(token),
            payload,
        });
    }

    /// `host` is the owner that it has tried.
    fn wait(&mut self, mut job: Job, host: Option<Arc<str>>) {
        let now = self.node.now();
        job.tries += 1;
        job.unreachable_since.get_or_insert(now);
        let next_try = now.after(BACKOFF.delay(job.tries));
        let waiting = self.waiting.entry(entity_of(&job)).or_insert(Waiting {
            jobs: VecDeque::new(),
            next_try,
            host,
        });
        // One that was turned away goes before those that were sent after it.
        let place = waiting
            .jobs
            .partition_point(|other| other.number < job.number);
        waiting.jobs.insert(place, job);
        self.next_try = Some(
            self.next_try
                .map_or(waiting.next_try, |time| time.min(waiting.next_try)),
        );
    }

    fn send_again(&mut self, job: Job, host: Arc<str>) {
        if job.tries == 0 {
            self.node.wakeup.set();
        }
        self.wait(job, Some(host));
    }

    pub fn reroute(&mut self) {
        self.next_try = self.next_try.map(|_| Time::default());
    }

    fn retry(&mut self, now: Time) {
        let is_due = |entity: &EntityName, waiting: &mut Waiting| {
            let name = &waiting.jobs[0].name;
            waiting.next_try <= now
                || name.holdings.accepts(&entity.key)
                || name.routes.read().of(&entity.key) != waiting.host.as_ref()
        };
        let due = Vec::from_iter(self.waiting.extract_if(.., is_due));
        (self.next_try, self.last_try) = (
            self.waiting.values().map(|waiting| waiting.next_try).min(),
            now,
        );
        for (EntityName { key, .. }, waiting) in due {
            for mut job in waiting.jobs {
                let (name, waited) = (
                    job.name.clone(),
                    now.since(job.unreachable_since.unwrap_or(now)),
                );
                // Only a deadline drops an event. One whose asker has merely left still takes effect.
                if job.event().reply().is_expired() {
                    let why = "timed out while its key had no host that could be reached";
                    reject(job.take_event(), AskErrorKind::TimedOut, why.to_owned());
                } else if waited > self.patience(&name) && !name.holdings.has_lease(&key) {
                    let why = format!("was not handled: {}", self.why_unreachable(&name, &key));
                    reject(job.take_event(), AskErrorKind::Unavailable, why);
                } else {
                    self.send_in_turn(job);
                }
            }
        }
    }

    fn patience(&self, name: &Name) -> Duration {
        if self.node.stage() != Stage::Running && !name.routes.read().has_staying_host() {
            PATIENCE_AT_THE_END
        } else {
            self.node.lease + PATIENCE
        }
    }

    fn why_unreachable(&self, name: &Name, key: &Key) -> String {
        match name.routes.read().of(key) {
            None => format!(
                "no process of the cluster {:?} hosts {:?}",
                self.node.cluster, name.entities
            ),
            Some(host) if *host == self.node.id => {
                "this host cannot renew its lease in Postgres".to_owned()
            }
            Some(_) if !self.node.transport.is_connected() => "NATS cannot be reached".to_owned(),
            Some(host) => format!(
                "the host {host} owns its key, as far as is known here, and takes no events"
            ),
        }
    }

    pub fn undelivered(&mut self, token: u64) {
        if let Some((host, job)) = self.peers.take(token, false) {
            self.send_again(job, host);
        }
    }

    pub fn answered(&mut self, token: u64, verdict: Verdict, body: &[u8]) {
        let Some((host, mut job)) = self.peers.take(token, true) else {
            return;
        };
        let counters = self.node.transport.counters();
        counters.add_received();
        counters.add_progress();
        match verdict {
            Verdict::Replied => job.take_event().answer(Ok(body)),
            Verdict::Accepted => job
                .take_event()
                .answer(Err(AskError::new(AskErrorKind::Uncertain))),
            Verdict::Failed => {
                let (event, error) = (
                    job.take_event(),
                    error_in(body, &format!("the host {host}"), job.name.directory),
                );
                if event.reply().is_awaited() {
                    event.answer(Err(error))
                } else {
                    reject_with(event, error)
                }
            }
            Verdict::TurnedAway | Verdict::Moving => {
                job.unreachable_since =
                    job.unreachable_since.filter(|_| verdict != Verdict::Moving);
                self.send_again(job, host);
            }
        }
    }

    pub fn has_left(&mut self, host: &str, last_taken: Option<u64>) {
        for job in self.peers.has_left(host, last_taken.unwrap_or(0)) {
            self.send_again(job, host.into());
        }
    }

    pub fn expect_reply(&mut self, token: u64, directory: ActorId, waiter: Box<dyn ReplyWaiter>) {
        self.stored_asks.insert(
            token,
            StoredAsk {
                since: self.node.now(),
                directory,
                waiter,
            },
        );
    }

    pub fn keep_waiting(&self, token: u64) {
        self.stored_asks
            .get(&token)
            .inspect(|ask| ask.waiter.give_sign());
    }

    pub fn stored_event_answered(&mut self, token: u64, verdict: Verdict, body: &[u8]) {
        if let Some(StoredAsk {
            directory, waiter, ..
        }) = self.stored_asks.remove(&token)
        {
            waiter.answer(if verdict == Verdict::Replied {
                Ok(body)
            } else {
                Err(error_in(body, "its host", directory))
            });
        }
    }

    /// Returns when there is more to do.
    pub fn do_what_is_due(&mut self, now: Time) -> Option<Time> {
        let next_try = |this: &Self| {
            this.next_try
                .map(|time| time.max(this.last_try.after(SHORTEST_PAUSE)))
        };
        if next_try(self).is_some_and(|time| time <= now) {
            self.retry(now);
        }
        if now >= self.next_tick {
            self.next_tick = now.after(self.node.tick());
            for (host, job, silence) in self.peers.tick(now) {
                end_in_doubt(job, &host, &format!("it has not answered in {silence:.1?}"));
            }
            let limit = self
                .node
                .transport
                .request_timeout()
                .unwrap_or(Duration::MAX)
                .max(SIGNS_COME_WITHIN);
            let is_over = |_: &u64, ask: &mut StoredAsk| {
                if ask.waiter.take_sign() {
                    ask.since = now;
                }
                now.since(ask.since) > limit || !ask.waiter.is_waiting()
            };
            self.stored_asks
                .extract_if(.., is_over)
                .for_each(|(_, ask)| ask.end());
        }
        let is_idle = self.peers.is_empty() && self.stored_asks.is_empty();
        next_try(self)
            .into_iter()
            .chain((!is_idle).then_some(self.next_tick))
            .min()
    }
}

impl StoredAsk {
    fn end(self) {
        let why = "is stored and takes effect, but its reply was lost, or its host has died";
        self.waiter
            .answer(Err(AskError::explained(AskErrorKind::Uncertain, why)));
    }
}

fn end_in_doubt(mut job: Job, host: &str, why: &str) {
    let (event, why) = (
        job.take_event(),
        format!("was sent to the host {host}, and may or may not have been handled: {why}"),
    );
    let counters = job.name.node.transport.counters();
    counters.add_progress();
    if !event.reply().is_awaited() {
        counters.add_dropped(
            1,
            &event.key().within(&job.name.entities),
            format_args!("an event {why}"),
        );
    }
    let kind = if event.reply().is_expired() {
        AskErrorKind::TimedOut
    } else {
        AskErrorKind::Uncertain
    };
    // An event's `Drop` may panic. The panic hook tells of that.
    _ = catch(|| event.answer(Err(AskError::explained(kind, why))));
}

/// The bridge's thread has ended.
impl Drop for Outbound {
    fn drop(&mut self) {
        for (host, job) in self.peers.take_all() {
            end_in_doubt(job, &host, CLOSED);
        }
        mem::take(&mut self.stored_asks)
            .into_values()
            .for_each(StoredAsk::end);
    }
}
