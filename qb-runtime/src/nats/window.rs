//! Flow control, on the sending side. Events are not changed by it, so other NATS clients need not know.
//!
//! Now and then the importer publishes a *mark*, its count of bytes so far, on a side subject that all exporters hear.
//! NATS keeps a connection's order, so each exporter gets the mark behind the events before it, and acknowledges it when
//! it has passed those on. The importer stays within a window of the slowest.

use std::time::{Duration, Instant};

use async_nats::{Message, StatusCode, Subject, Subscriber};
use futures_util::StreamExt;

use super::link::{GRACE, Link};
use super::subscription::try_next;
use super::wire::{self, Sharing};

const WINDOW_BYTES: u64 = 1 << 20;
const BYTES_PER_MARK: u64 = WINDOW_BYTES / 4;
/// While the window is shut, marks are repeated and exporters are pinged this often.
const PING_EVERY: Duration = Duration::from_millis(100);
/// How long marks may stay unanswered, and a topic's receiver that makes no progress may hold up the others. A shorter
/// `request_timeout` counts instead.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long an exporter that has answered before may stay silent.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

pub struct Window<'a> {
    link: &'a Link,
    subject: Subject,
    sharing: Sharing,
    /// An acknowledgement comes to this, a dot and the mark. The answer to a ping has `p` and the exporter's key there.
    inbox: String,
    answers: Subscriber,
    sent: u64,
    marked: u64,
    /// The latest mark that anyone has answered, if only the server with "no responders". It bounds what is sent to
    /// exporters that are not known yet. `None` once waiting for it has proved useless.
    answered: Option<u64>,
    exporters: Vec<Exporter>,
    last_key: u64,
}

struct Exporter {
    key: u64,
    /// It answers pings here for as long as it serves.
    inbox: Subject,
    acknowledged: u64,
    /// Its last answer to a ping, which changes whenever it passes an event on.
    progress: Vec<u8>,
    progressed_at: Instant,
    heard_at: Instant,
}

impl<'a> Window<'a> {
    /// `None` if the connection has closed.
    pub async fn open(link: &'a Link, subject: &Subject, sharing: Sharing) -> Option<Self> {
        let inbox = link.client.new_inbox();
        Some(Self {
            answers: link.client.subscribe(format!("{inbox}.*")).await.ok()?,
            subject: subject.clone(),
            link,
            sharing,
            inbox,
            sent: 0,
            marked: 0,
            answered: Some(0),
            exporters: Vec::new(),
            last_key: 0,
        })
    }

    pub async fn add_sent(&mut self, bytes: usize) {
        self.sent += bytes as u64;
        if self.marked == 0 || self.sent - self.marked >= BYTES_PER_MARK {
            self.mark().await;
        }
    }

    pub fn is_open(&self) -> bool {
        let marks = self.exporters.iter().map(|exporter| exporter.acknowledged);
        marks
            .chain(self.answered)
            .all(|mark| self.sent - mark < WINDOW_BYTES)
    }

    pub async fn wait_until_open(&mut self) {
        let (mut since, mut next_ping) = (Instant::now(), Instant::now() + PING_EVERY);
        while !self.is_open() {
            if let Ok(Some(answer)) =
                tokio::time::timeout_at(next_ping.into(), self.answers.next()).await
            {
                self.note(answer);
                continue;
            }
            if self.link.is_connected() {
                self.give_up_on_stalled(since);
                self.ping().await;
                self.mark().await;
            } else {
                since = Instant::now();
                tokio::time::sleep_until(next_ping.into()).await;
            }
            next_ping = Instant::now() + PING_EVERY;
        }
    }

    async fn mark(&mut self) {
        while let Some(answer) = try_next(&mut self.answers) {
            self.note(answer);
        }
        self.marked = self.sent;
        let reply = format!("{}.{}", self.inbox, self.sent);
        self.request(wire::flow_subject(&self.subject).into(), reply)
            .await;
    }

    async fn ping(&self) {
        for exporter in &self.exporters {
            self.request(
                exporter.inbox.clone(),
                format!("{}.p{}", self.inbox, exporter.key),
            )
            .await;
        }
    }

    async fn request(&self, subject: Subject, reply: String) {
        // It fails only once the connection has closed for good, which ends the bridge.
        _ = self
            .link
            .client
            .publish_with_reply(subject, reply, Default::default())
            .await;
    }

    fn note(&mut self, answer: Message) {
        let (now, token) = (
            Instant::now(),
            answer.subject.rsplit('.').next().unwrap_or_default(),
        );
        if let Some(Ok(key)) = token.strip_prefix('p').map(str::parse::<u64>) {
            if answer.status == Some(StatusCode::NO_RESPONDERS) {
                self.exporters.retain(|exporter| exporter.key != key);
            } else if let Some(exporter) = self
                .exporters
                .iter_mut()
                .find(|exporter| exporter.key == key)
            {
                exporter.heard_at = now;
                if exporter.progress != answer.payload {
                    (exporter.progress, exporter.progressed_at) = (answer.payload.to_vec(), now);
                }
            }
        } else if let Some(mark) = token.parse().ok().filter(|&mark| mark <= self.sent) {
            self.answered = self.answered.max(Some(mark));
            let is_known = |inbox: &Subject| {
                self.exporters
                    .iter()
                    .any(|exporter| exporter.inbox == *inbox)
            };
            // A mark that still waits only makes a new exporter known.
            let is_waiting = answer.payload == wire::MARK_IS_WAITING;
            if let Some(inbox) = answer
                .reply
                .filter(|inbox| !(is_waiting && is_known(inbox)))
            {
                self.exporters.retain(|exporter| exporter.inbox != inbox);
                self.last_key += 1;
                self.exporters.push(Exporter {
                    key: self.last_key,
                    inbox,
                    acknowledged: mark,
                    progress: Vec::new(),
                    progressed_at: now,
                    heard_at: now,
                });
            }
        }
    }

    /// An exporter that is given up counts again from its next acknowledgement.
    fn give_up_on_stalled(&mut self, since: Instant) {
        let patience = self
            .link
            .client
            .timeout()
            .map_or(PATIENCE, |timeout| timeout.min(PATIENCE));
        let is_keeping_up = |exporter: &Exporter| exporter.acknowledged == self.marked;
        // A queue group's stalled member would still be given its share, and would drop it.
        let others_wait =
            self.sharing == Sharing::Topic && self.exporters.iter().any(is_keeping_up);
        let known = self.exporters.len();
        // What a closing bridge keeps is lost for sure, and the exporter may have room for it.
        if self.link.is_closing() && since.elapsed() >= GRACE / 2 {
            self.exporters.clear();
            self.answered = None;
            return;
        }
        self.exporters.retain(|exporter| {
            let is_stalled = others_wait && exporter.progressed_at.max(since).elapsed() >= patience;
            is_keeping_up(exporter)
                || !is_stalled && exporter.heard_at.max(since).elapsed() < SILENCE_LIMIT
        });
        let is_unanswered = self.exporters.is_empty() && since.elapsed() >= patience;
        if is_unanswered {
            self.answered = None;
        }
        if is_unanswered || self.exporters.len() < known {
            tracing::warn!(target: "qb", subject = ?self.subject.as_str(), "the NATS bridge no longer waits for a subscriber that acknowledges nothing, so events for it may be lost");
        }
    }
}
