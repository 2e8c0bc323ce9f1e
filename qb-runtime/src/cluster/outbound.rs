//! The task that takes events to their owners, and keeps those whose shard has none.
//!
//! An event is sent again only after an answer which says that it was not handled.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Message;
use parking_lot::RwLock;
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::holdings::Holdings;
use super::job::{Job, reject, reject_with};
use super::node::Node;
use super::routes::{Route, Routes};
use super::wire::{self, Head};
use crate::ask::Backoff;
use crate::entity::Key;
use crate::nats::{Asker, CLOSED, NoAnswer, WireError};
use crate::outcome::{ActorId, AskError, AskErrorKind, catch};
use crate::scheduler::Stage;

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(5), Duration::from_millis(200));
/// An event waits for an owner for the lease and this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// When every host is leaving, two of them could otherwise wait for each other.
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(1);

pub enum Command {
    Send(Job),
    SendAgain(Job),
    AnnounceDue(Key),
    /// Some shard has a new owner, or has opened here.
    Reroute,
}

/// What the router, the keeper and the task of one `Entities` share.
pub struct Paths {
    pub node: Arc<Node>,
    pub entities: Arc<str>,
    /// It stands for an entity of another host in errors.
    pub directory: ActorId,
    pub holdings: Holdings,
    pub routes: RwLock<Routes>,
    pub commands: mpsc::UnboundedSender<Command>,
}

impl Paths {
    /// If the task has ended, a job is rejected as it is dropped.
    pub fn command(&self, command: Command) {
        _ = self.commands.send(command);
    }
}

/// One shard's jobs that wait, oldest first.
struct Waiting {
    jobs: VecDeque<Job>,
    next_try: Instant,
}

pub struct Outbound {
    paths: Arc<Paths>,
    waiting: BTreeMap<usize, Waiting>,
    next_try: Option<Instant>,
}

impl Outbound {
    pub async fn run(paths: Arc<Paths>, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut this = Self {
            paths,
            waiting: BTreeMap::new(),
            next_try: None,
        };
        loop {
            let command = match this.next_try {
                None => commands.recv().await,
                Some(time) => tokio::select! {
                    biased;
                    () = sleep_until(time.into()) => None,
                    command = commands.recv() => command,
                },
            };
            match command {
                Some(Command::Send(job)) if this.waiting.contains_key(&job.shard) => this.wait(job),
                Some(Command::Send(job)) => this.send(job).await,
                Some(Command::SendAgain(job)) => {
                    if job.tries == 0 {
                        this.paths.node.wakeup.set();
                    }
                    this.wait(job);
                }
                Some(Command::AnnounceDue(key)) => this.announce_due(&key).await,
                Some(Command::Reroute) => this.retry(|_| true).await,
                None => {
                    this.retry(|waiting| waiting.next_try <= Instant::now())
                        .await
                }
            }
        }
    }

    fn wait(&mut self, mut job: Job) {
        job.tries += 1;
        let waiting = self.waiting.entry(job.shard).or_insert_with(|| Waiting {
            jobs: VecDeque::new(),
            next_try: Instant::now() + BACKOFF.delay(job.tries),
        });
        // One that was turned away goes before those that were sent after it.
        let place = waiting
            .jobs
            .partition_point(|other| other.created <= job.created);
        waiting.jobs.insert(place, job);
        self.next_try = Some(
            self.next_try
                .map_or(waiting.next_try, |time| time.min(waiting.next_try)),
        );
    }

    async fn retry(&mut self, is_due: impl Fn(&Waiting) -> bool) {
        let (due, later): (BTreeMap<_, _>, _) = mem::take(&mut self.waiting)
            .into_iter()
            .partition(|(_, waiting)| is_due(waiting));
        self.waiting = later;
        self.next_try = self.waiting.values().map(|waiting| waiting.next_try).min();
        for mut job in due.into_values().flat_map(|waiting| waiting.jobs) {
            let reply = job.event().reply();
            if reply.is_awaited() && reply.is_closed() {
                let why = "timed out while its key had no host that could be reached";
                reject(job.take_event(), AskErrorKind::TimedOut, why.to_owned());
            } else if job.created.elapsed() > self.patience()
                && !self.paths.holdings.accepts(job.shard)
            {
                let why = format!("was not handled: {}", self.why_unreachable(job.shard));
                reject(job.take_event(), AskErrorKind::Unavailable, why);
            } else if self.waiting.contains_key(&job.shard) {
                self.wait(job);
            } else {
                self.send(job).await;
            }
        }
    }

    fn patience(&self) -> Duration {
        let node = &self.paths.node;
        if node.stage() != Stage::Running && !self.paths.routes.read().has_staying_host() {
            PATIENCE_AT_THE_END
        } else {
            node.lease + PATIENCE
        }
    }

    fn why_unreachable(&self, shard: usize) -> String {
        let Paths {
            node,
            entities,
            routes,
            ..
        } = &*self.paths;
        match routes.read().of(shard) {
            None => format!(
                "no process of the cluster {:?} hosts {entities:?}",
                node.cluster
            ),
            Some(route) if *route.host == node.id => {
                "this host cannot renew its lease in Postgres".to_owned()
            }
            Some(_) if !node.link.is_connected() => "NATS cannot be reached".to_owned(),
            Some(route) => format!(
                "the host {} owns its key, as far as is known here, and takes no events",
                route.host
            ),
        }
    }

    fn remote_route(&self, shard: usize) -> Option<Route> {
        let Paths { node, routes, .. } = &*self.paths;
        // async-nats would keep a message through an outage, and send it when its asker has given up.
        routes
            .read()
            .of(shard)
            .filter(|route| *route.host != node.id && node.link.is_connected())
            .cloned()
    }

    async fn send(&mut self, mut job: Job) {
        if self.paths.holdings.accepts(job.shard) {
            return job.take_event().send_here();
        }
        let Some(Route { host, subject }) = self.remote_route(job.shard) else {
            return self.wait(job);
        };
        let (link, payload) = (&self.paths.node.link, job.payload());
        let (bytes, limit) = (payload.len(), link.client.max_payload());
        if bytes > limit {
            let why = format!(
                "was refused: it has {bytes} bytes as JSON, over the NATS server's limit of {limit}"
            );
            return reject(job.take_event(), AskErrorKind::Refused, why);
        }
        let token = link.asks.open(Box::new(Sent {
            job,
            host,
            paths: self.paths.clone(),
        }));
        let reply = format!("{}.{token}", link.inbox);
        match link
            .client
            .publish_with_reply(subject, reply, payload)
            .await
        {
            Ok(()) => link.counters.add_sent(),
            Err(error) => {
                if let Some(sent) = link.asks.take(token) {
                    sent.settle(Err(NoAnswer::Refused(error.to_string())));
                }
            }
        }
    }

    /// If this is lost, the owner's next scan finds the events.
    async fn announce_due(&mut self, key: &Key) {
        let node = &self.paths.node;
        if let Some(route) = self.remote_route(node.shard_of(key)) {
            let head = Head {
                key: key.as_str().into(),
                event: None,
                is_asked: false,
                time_left_ms: None,
                order: None,
            };
            _ = node
                .link
                .client
                .publish(route.subject, head.write(""))
                .await;
        }
    }
}

/// A job that waits for its host's answer.
struct Sent {
    job: Job,
    host: Arc<str>,
    paths: Arc<Paths>,
}

impl Asker for Sent {
    /// It is never dropped unanswered, since its job would then say that it was not sent.
    fn has_given_up(&self) -> bool {
        false
    }

    fn is_stranded(&self) -> bool {
        let reply = self.job.event().reply();
        reply.is_awaited() && reply.is_closed() || self.paths.routes.read().is_gone(&self.host)
    }

    fn settle(self: Box<Self>, outcome: Result<Message, NoAnswer>) {
        let Self {
            mut job,
            host,
            paths,
        } = *self;
        if outcome.as_ref().is_ok_and(wire::was_turned_away) {
            return paths.command(Command::SendAgain(job));
        }
        let (event, counters) = (job.take_event(), &paths.node.link.counters);
        let is_asked = event.reply().is_awaited();
        counters.add_progress();
        let silence = match outcome {
            Ok(reply) => {
                let error = WireError::read(&reply).map(|error| {
                    error.into_ask_error(&format!("the host {host}"), paths.directory)
                });
                // An event's `Drop` may panic. The panic hook tells of that.
                return drop(catch(|| match error {
                    Some(error) if !is_asked => reject_with(event, error),
                    Some(error) => event.answer(Err(error)),
                    None if is_asked => event.answer(Ok(&reply.payload)),
                    None => drop(event),
                }));
            }
            Err(NoAnswer::Refused(why)) => {
                return reject(
                    event,
                    AskErrorKind::Unavailable,
                    format!("was not sent: {why}"),
                );
            }
            Err(NoAnswer::TimedOut(time)) => format!("it has not answered in {time:.1?}"),
            Err(_) => CLOSED.to_owned(),
        };
        let why =
            format!("was sent to the host {host}, and may or may not have been handled: {silence}");
        if !is_asked {
            counters.add_dropped(
                1,
                &event.key().within(&paths.entities),
                format_args!("an event {why}"),
            );
        }
        let kind = if event.reply().is_expired() {
            AskErrorKind::TimedOut
        } else {
            AskErrorKind::Uncertain
        };
        _ = catch(|| event.answer(Err(AskError::explained(kind, why))));
    }
}
