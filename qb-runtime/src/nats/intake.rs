//! What has arrived for one export or imported topic and is not passed on yet: a queue that is bounded in bytes.
//!
//! It is also the receiving side of flow control. An importer's mark waits in the queue behind that importer's events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::link::{CLOSED, GRACE, Link, Phase};
use super::permissions;
use super::subscription::{leave, round_trip, try_next};
use super::wire::{self, Sharing, WireError};
use crate::actor::Hold;
use crate::outcome::{AskErrorKind, BoxError};
use crate::scheduler::{in_span, trace_context};

const MAX_MIB: usize = 32;
/// Requests are outside flow control, so they must leave room for the events that are within it.
const EXTRA_MIB_FOR_SENDS: usize = 8;
/// A payload is a slice of the connection's read buffer and keeps all of that alive. From this length on, it is copied.
const LONG_QUEUE: usize = 64;

pub struct Incoming {
    pub payload: Bytes,
    pub asker: Option<Subject>,
    pub deadline: Option<Instant>,
    pub trace: Option<Arc<str>>,
}

enum Entry {
    Message(Incoming),
    /// With the subject of its acknowledgement.
    Mark(Subject),
}

pub struct Subscriptions {
    messages: Subscriber,
    marks: Subscriber,
    pings: Subscriber,
}

pub struct Intake {
    pub link: Arc<Link>,
    pub subject: Subject,
    sharing: Sharing,
    /// Importers ping this to learn whether the export is still there.
    inbox: Subject,
    queue: Mutex<Queue>,
    changed: Notify,
    /// A shutdown waits until what was received has been passed on, and a little longer for the answers.
    hold: Arc<Mutex<Option<Hold>>>,
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<Entry>,
    bytes: usize,
    taken: u64,
    has_left: bool,
}

impl Intake {
    pub async fn subscribe(
        link: Arc<Link>,
        subject: Subject,
        sharing: Sharing,
    ) -> Result<(Self, Subscriptions), BoxError> {
        let (client, group) = (
            &link.client,
            (sharing == Sharing::QueueGroup).then_some(wire::QUEUE_GROUP),
        );
        let intake = Self {
            link: Arc::clone(&link),
            subject: subject.clone(),
            sharing,
            inbox: client.new_inbox().into(),
            queue: Mutex::default(),
            changed: Notify::new(),
            hold: Arc::new(Mutex::new(Some(link.engine.hold()))),
        };
        for message in permissions::check_subscribe(&link.connector, &subject, group).await? {
            intake.push(message).await;
        }
        let subscriptions = Subscriptions {
            pings: client.subscribe(intake.inbox.clone()).await?,
            marks: client.subscribe(wire::flow_subject(&subject)).await?,
            messages: match group {
                Some(group) => client.queue_subscribe(subject, group.to_owned()).await?,
                None => client.subscribe(subject).await?,
            },
        };
        round_trip(client).await?;
        Ok((intake, subscriptions))
    }

    /// Fills the queue until `must_leave`, a shutdown or the bridge's end. Then it unsubscribes, and takes in what was
    /// already on its way.
    pub async fn fill(
        &self,
        subscriptions: Subscriptions,
        must_leave: impl Future<Output = ()> + Send + 'static,
    ) {
        let Subscriptions {
            mut messages,
            mut marks,
            mut pings,
        } = subscriptions;
        let link = Arc::clone(&self.link);
        // In a task of its own, it is not polled for each message.
        let mut must_leave = tokio::spawn(async move {
            tokio::select! {
                () = must_leave => {}
                () = link.reached(Phase::Leaving) => {}
            }
        });
        loop {
            tokio::select! {
                Some(message) = messages.next() => {
                    self.push(message).await;
                    self.push_all(&mut messages).await;
                }
                Some(mark) = marks.next() => {
                    self.push_all(&mut messages).await;
                    self.push_mark(mark).await;
                }
                Some(ping) = pings.next() => {
                    let taken = self.queue.lock().taken;
                    if let Some(importer) = ping.reply {
                        _ = self.link.client.publish(importer, taken.to_string().into()).await;
                    }
                }
                _ = &mut must_leave => break,
            }
        }
        if self.link.is_connected() {
            _ = tokio::time::timeout(GRACE, leave(&self.link.client, &mut messages)).await;
        }
        self.push_all(&mut messages).await;
        self.queue.lock().has_left = true;
        self.changed.notify_one();
    }

    async fn push_all(&self, messages: &mut Subscriber) {
        while let Some(message) = try_next(messages) {
            self.push(message).await;
        }
    }

    async fn push(&self, message: Message) {
        let asker = message
            .reply
            .filter(|_| self.sharing == Sharing::QueueGroup);
        let limit = MAX_MIB
            + if asker.is_none() {
                EXTRA_MIB_FOR_SENDS
            } else {
                0
            };
        {
            let mut queue = self.queue.lock();
            let bytes = queue.bytes + wire::cost(message.payload.len());
            if bytes <= limit << 20 {
                queue.bytes = bytes;
                let payload = match queue.entries.len() {
                    ..LONG_QUEUE => message.payload,
                    _ => Bytes::copy_from_slice(&message.payload),
                };
                let deadline = message.headers.as_ref().and_then(wire::read_deadline);
                queue.entries.push_back(Entry::Message(Incoming {
                    payload,
                    asker,
                    deadline,
                    trace: message.headers.as_ref().and_then(wire::read_trace),
                }));
                return self.changed.notify_one();
            }
        }
        let why = format!("the receiver has {limit} MiB of messages waiting");
        self.refuse(asker, AskErrorKind::Overloaded, &why).await;
    }

    async fn push_mark(&self, mark: Message) {
        let Some(reply) = mark.reply else { return };
        let must_wait = self.queue.lock().push_mark(reply.clone());
        self.changed.notify_one();
        // An importer that has never had an acknowledgement would take the silence for a client that sends none.
        if must_wait && self.sharing == Sharing::QueueGroup {
            self.answer_mark(reply, wire::MARK_IS_WAITING).await;
        }
    }

    async fn answer_mark(&self, importer: Subject, answer: &'static str) {
        // It fails only once the connection has closed for good, which ends the bridge.
        _ = self
            .link
            .client
            .publish_with_reply(importer, self.inbox.clone(), answer.into())
            .await;
    }

    /// Acknowledges the marks on the way. `None` once the subscription has ended and the queue is empty.
    pub async fn pop(&self) -> Option<Incoming> {
        // A long queue must not keep the bridge's other tasks waiting.
        tokio::task::coop::consume_budget().await;
        loop {
            let (entry, has_left) = {
                let mut queue = self.queue.lock();
                (queue.pop(), queue.has_left)
            };
            match entry {
                Some(Entry::Message(message)) => {
                    self.link.counters.add_progress();
                    return Some(message);
                }
                Some(Entry::Mark(importer)) => self.answer_mark(importer, "").await,
                None if has_left => break,
                None => self.changed.notified().await,
            }
        }
        // The engine waits for real work by itself. A `Reply` that the actor merely keeps must not hold it up for long.
        let hold = Arc::downgrade(&self.hold);
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            if let Some(hold) = hold.upgrade() {
                *hold.lock() = None;
            }
        });
        None
    }

    /// Passes a message on as a part of its sender's trace.
    pub fn in_trace<R>(&self, trace: Option<&str>, pass_on: impl FnOnce() -> R) -> R {
        in_span(
            trace_context::resume(trace, format_args!("{}", self.subject)).as_ref(),
            pass_on,
        )
    }

    /// Counts a message that no handler has had as dropped, and tells its asker.
    pub async fn refuse(&self, asker: Option<Subject>, kind: AskErrorKind, why: &str) {
        self.link.counters.add_dropped(1, &self.subject, why);
        if let Some(asker) = asker {
            self.link
                .respond(asker, Err(WireError::new(kind, why).without_effect()))
                .await;
        }
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        let left = self
            .queue
            .get_mut()
            .entries
            .iter()
            .filter(|entry| matches!(entry, Entry::Message(_)));
        self.link
            .counters
            .add_dropped(left.count() as u64, &self.subject, CLOSED);
    }
}

impl Queue {
    /// Returns whether it has to wait. An importer that is held back repeats its mark, so a mark replaces that
    /// importer's last one if no message lies between.
    fn push_mark(&mut self, reply: Subject) -> bool {
        fn importer(reply: &str) -> Option<&str> {
            Some(reply.rsplit_once('.')?.0)
        }
        let mut last_marks = self
            .entries
            .iter_mut()
            .rev()
            .map_while(|entry| match entry {
                Entry::Mark(reply) => Some(reply),
                Entry::Message(_) => None,
            });
        match last_marks.find(|earlier| importer(earlier) == importer(&reply)) {
            Some(earlier) => *earlier = reply,
            None => self.entries.push_back(Entry::Mark(reply)),
        }
        self.bytes > 0
    }

    fn pop(&mut self) -> Option<Entry> {
        let entry = self.entries.pop_front()?;
        if let Entry::Message(message) = &entry {
            self.bytes -= wire::cost(message.payload.len());
            self.taken += 1;
        }
        Some(entry)
    }
}
