//! The task that takes in what other processes send to one `Entities` of this host, and answers it.

use std::future;
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use futures_util::StreamExt;
use rustc_hash::FxHashMap;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::departure::Progress;
use super::outbound::Paths;
use super::wire::{self, Head};
use crate::actor::{Order, WireHandler};
use crate::entity::{EntitySet, Key};
use crate::nats::{GRACE, WireError, check_subscribe, leave, round_trip, try_next};
use crate::outcome::{ActorId, AskErrorKind, BoxError, catch};
use crate::scheduler::{Demand, Port, ReplyMailbox, ReplyTo, Signal};
use crate::store::{EntityName, Store};

const ROOM_POLL: Duration = Duration::from_millis(5);

pub struct Inbound {
    paths: Arc<Paths>,
    set: Arc<EntitySet>,
    store: Store,
    handlers: &'static [Option<WireHandler>],
    progress: watch::Receiver<Progress>,
    /// All replies come here, each under the number of its request.
    mailbox: Arc<ReplyMailbox>,
    unanswered: FxHashMap<u32, (Subject, &'static WireHandler)>,
    last_number: u32,
    /// Events that have been passed on to a directory without room. Their senders hear later, which holds them back.
    unacknowledged: Vec<(ActorId, Subject)>,
}

/// Returns once the server has the subscription, so "no responders" cannot come from a host that has a shard.
pub async fn subscribe(paths: &Paths) -> Result<Subscriber, BoxError> {
    let node = &paths.node;
    let subject: Subject =
        (wire::host_prefix(&node.cluster, &node.id, &paths.entities) + ".*.*").into();
    check_subscribe(&node.link.connector, &subject, None).await?;
    let messages = node.link.client.subscribe(subject).await?;
    round_trip(&node.link.client).await?;
    Ok(messages)
}

fn has_room(target: ActorId) -> bool {
    let demand = Demand {
        target,
        needs_capacity: false,
    };
    Port::of(target).inbox.try_admit(demand, false) != Ok(None)
}

async fn next_reply(mailbox: &ReplyMailbox) -> (u32, Box<dyn std::any::Any + Send>) {
    future::poll_fn(|context| {
        mailbox
            .take(context.waker())
            .map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

impl Inbound {
    pub fn new(
        paths: Arc<Paths>,
        set: Arc<EntitySet>,
        store: Store,
        handlers: &'static [Option<WireHandler>],
        progress: watch::Receiver<Progress>,
    ) -> Self {
        Self {
            paths,
            set,
            store,
            handlers,
            progress,
            mailbox: ReplyMailbox::new(None),
            unanswered: FxHashMap::default(),
            last_number: 0,
            unacknowledged: Vec::new(),
        }
    }

    /// Ends when the host is ending, and the server has its last answers.
    pub async fn run(mut self, mut messages: Subscriber) {
        let (link, mailbox) = (self.paths.node.link.clone(), self.mailbox.clone());
        let mut progress = self.progress.clone();
        let mut is_ending =
            Box::pin(async move { _ = progress.wait_for(|now| *now == Progress::Ending).await });
        let mut room_poll = interval(ROOM_POLL);
        room_poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(message) = messages.next() => self.receive(message).await,
                (number, reply) = next_reply(&mailbox) => self.answer(number, reply).await,
                _ = room_poll.tick(), if !self.unacknowledged.is_empty() => self.acknowledge(has_room).await,
                () = &mut is_ending => break,
            }
        }
        if !link.is_connected() {
            return;
        }
        let finish = async {
            _ = leave(&link.client, &mut messages).await;
            while let Some(message) = try_next(&mut messages) {
                self.receive(message).await;
            }
            self.acknowledge(|_| true).await;
            while !self.unanswered.is_empty() {
                let (number, reply) = next_reply(&mailbox).await;
                self.answer(number, reply).await;
            }
            link.flush().await;
        };
        _ = timeout(GRACE, finish).await;
    }

    async fn receive(&mut self, message: Message) {
        let paths = self.paths.clone();
        let link = &paths.node.link;
        let (head, json) = match Head::read(&message.payload) {
            Ok(read) => read,
            Err(error) => {
                let why = format!("the message cannot be read: {error}");
                return self
                    .refuse(message.reply, AskErrorKind::Refused, &why)
                    .await;
            }
        };
        // A shutdown must not find the engine quiet between the check and the event's arrival.
        let hold = link.engine.hold();
        let key = Key::from(&*head.key);
        let shard = paths.node.shard_of(&key);
        let is_owner = *self.progress.borrow() == Progress::Serving
            && paths.holdings.accepts(shard)
            && wire::epoch_in(&message.subject) == Some(paths.holdings.epoch(shard));
        let (true, Some(name), Some(sender)) = (is_owner, &head.event, message.reply.clone())
        else {
            drop(hold);
            if let Some(sender) = message.reply {
                _ = link
                    .client
                    .publish_with_headers(sender, wire::not_owner(), Default::default())
                    .await;
            } else if is_owner && !key.is_too_long() {
                self.store.announce(&EntityName {
                    entities: self.set.name.clone(),
                    key,
                });
            }
            return;
        };
        let Some(handler) = self
            .handlers
            .iter()
            .flatten()
            .find(|handler| handler.name == name)
        else {
            let why = format!(
                "its {:?} have no handler for the wire name {name:?}; it may run another version",
                paths.entities
            );
            return self
                .refuse(Some(sender), AskErrorKind::Unhandled, &why)
                .await;
        };
        let directory = self.set.directories[self.set.home_of(&key)];
        let reply = self.reply_to(&head);
        let order = head.order.as_ref().map(|(sender, sent)| {
            Box::new(Order {
                sender: (**sender).into(),
                sent: *sent,
                _in_transit: None,
            })
        });
        let received = catch(|| (handler.receive)(directory, key.as_str(), json, reply, order));
        drop(hold);
        if let Err(error) = received.unwrap_or_else(|panic| Err(panic.to_string().into())) {
            let why = format!("it cannot read the event {name:?}: {error}");
            return self.refuse(Some(sender), AskErrorKind::Refused, &why).await;
        }
        link.counters.add_received();
        if head.is_asked {
            self.unanswered.insert(self.last_number, (sender, handler));
        } else if has_room(directory) {
            link.respond(sender, Ok(Vec::new())).await;
        } else {
            self.unacknowledged.push((directory, sender));
        }
    }

    fn reply_to(&mut self, head: &Head<'_>) -> ReplyTo {
        if !head.is_asked {
            return ReplyTo::Nowhere;
        }
        self.last_number = self.last_number.wrapping_add(1);
        while self.unanswered.contains_key(&self.last_number) {
            self.last_number = self.last_number.wrapping_add(1);
        }
        let reply = ReplyTo::Mailbox {
            mailbox: self.mailbox.clone(),
            leaf: self.last_number,
        };
        let clock = &self.paths.node.link.engine.shared.clock;
        match head.time_left_ms {
            Some(left) => reply.with_deadline(
                clock.clone(),
                clock.now().after(Duration::from_millis(left)),
            ),
            None => reply,
        }
    }

    async fn acknowledge(&mut self, has_room: fn(ActorId) -> bool) {
        let directories = self.set.directories.iter().copied();
        let with_room: Vec<_> = directories
            .filter(|&directory| has_room(directory))
            .collect();
        let (due, later): (Vec<_>, _) = mem::take(&mut self.unacknowledged)
            .into_iter()
            .partition(|(directory, _)| with_room.contains(directory));
        self.unacknowledged = later;
        for (_, sender) in due {
            self.paths.node.link.respond(sender, Ok(Vec::new())).await;
        }
    }

    async fn answer(&mut self, leaf: u32, mut reply: Box<dyn std::any::Any + Send>) {
        let Some((asker, handler)) = self.unanswered.remove(&leaf) else {
            return;
        };
        let link = &self.paths.node.link;
        let limit = link.client.max_payload();
        let encoded = catch(move || {
            (handler.encode_reply)(Signal {
                leaf,
                value: &mut *reply,
            })
        });
        let why = match encoded {
            Ok(Ok(Ok(json))) if json.len() <= limit => {
                return link.respond(asker, Ok(json.into_bytes())).await;
            }
            Ok(Err(error)) => return link.respond(asker, Err(error.into())).await,
            Ok(Ok(Ok(json))) => format!(
                "has {} bytes as JSON, over the NATS server's limit of {limit}",
                json.len()
            ),
            Ok(Ok(Err(error))) => format!("has no JSON form: {error}"),
            Err(panic) => format!("has no JSON form: {panic}"),
        };
        // The turn has been stored, so the asker must not take this for a failure that changed nothing.
        let why = format!("it was handled, but the reply {why}");
        let answer = Err(WireError::new(AskErrorKind::Uncertain, &why));
        link.respond(asker, answer).await;
    }

    async fn refuse(&self, sender: Option<Subject>, kind: AskErrorKind, why: &str) {
        let link = &self.paths.node.link;
        link.counters.add_dropped(1, &self.paths.entities, why);
        if let Some(sender) = sender {
            link.respond(sender, Err(WireError::new(kind, why).without_effect()))
                .await;
        }
    }
}
