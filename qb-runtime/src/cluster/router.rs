//! What the directories and the store of one `Entities` see of the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Message;

use super::job::{Job, Load, reject};
use super::outbound::{Command, Paths};
use crate::entity::{Fence, Key, Outgoing, ReplyWaiter, Router};
use crate::nats::{Asker, NoAnswer, WireError, cost};
use crate::outcome::{ActorId, AskError, AskErrorKind};
use crate::store::{Client, Notice, PageToken};

pub struct ClusterRouter {
    pub paths: Arc<Paths>,
    pub load: Arc<Load>,
}

impl Router for ClusterRouter {
    fn accepts(&self, key: &Key) -> bool {
        self.paths.holdings.accepts(self.paths.node.shard_of(key))
    }

    fn holds(&self, key: &Key) -> bool {
        self.paths.holdings.holds(self.paths.node.shard_of(key))
    }

    fn has_lease(&self, key: &Key) -> bool {
        self.paths.holdings.has_lease(self.paths.node.shard_of(key))
    }

    fn fence(&self, key: &Key) -> Fence {
        let shard = self.paths.node.shard_of(key);
        Fence {
            shard: shard as i32,
            epoch: self.paths.holdings.epoch(shard),
            lease: self.paths.node.lease,
        }
    }

    fn forward(&self, event: Box<dyn Outgoing>) {
        let node = &self.paths.node;
        let (wire_name, json) = match event.encode() {
            Ok(encoded) => encoded,
            Err(why) => return reject(event, AskErrorKind::Refused, format!("was refused: {why}")),
        };
        let bytes = cost(json.len() + event.key().as_bytes().len());
        let Some(reservation) = node.link.buffer.reserve(bytes) else {
            let why = "was turned away: the bridge's buffer is full of events for other hosts";
            return reject(event, AskErrorKind::Overloaded, why.to_owned());
        };
        self.paths.command(Command::Send(Job {
            shard: node.shard_of(event.key()),
            event: Some(event),
            wire_name,
            json,
            created: Instant::now(),
            tries: 0,
            _charge: self.load.charge(bytes),
            _delays: (reservation, node.spawner.delay_closing()),
        }));
    }

    fn announce_due(&self, key: Key) {
        self.paths.command(Command::AnnounceDue(key));
    }

    fn held_for(&self, key: &Key) -> Duration {
        self.paths.holdings.held_for(self.paths.node.shard_of(key))
    }

    fn expect_reply(&self, waiter: Box<dyn ReplyWaiter>) -> String {
        let link = &self.paths.node.link;
        let token = link.asks.open(Box::new(StoredAsk {
            waiter,
            directory: self.paths.directory,
        }));
        format!("{}.{token}", link.inbox)
    }

    fn reply(&self, address: &str, reply: Result<String, AskError>) {
        let (node, address) = (&self.paths.node, address.into());
        let (link, delay) = (node.link.clone(), node.spawner.delay_closing());
        let reply = match reply {
            Ok(json) if json.len() > link.client.max_payload() => Err(WireError::new(
                AskErrorKind::Uncertain,
                "it was handled, but the reply is over the NATS server's limit",
            )),
            reply => reply.map(String::into_bytes).map_err(WireError::from),
        };
        node.spawner.runtime.spawn(async move {
            link.respond(address, reply).await;
            drop(delay);
        });
    }
}

/// An ask whose request is a stored event, which any host may handle.
struct StoredAsk {
    waiter: Box<dyn ReplyWaiter>,
    directory: ActorId,
}

impl Asker for StoredAsk {
    fn has_given_up(&self) -> bool {
        !self.waiter.is_waiting()
    }

    fn settle(self: Box<Self>, outcome: Result<Message, NoAnswer>) {
        let Ok(reply) = outcome else {
            let why = "is stored and will take effect, but no reply has come from its host";
            return self
                .waiter
                .answer(Err(AskError::explained(AskErrorKind::Uncertain, why)));
        };
        let error =
            WireError::read(&reply).map(|error| error.into_ask_error("its host", self.directory));
        self.waiter.answer(error.map_or(Ok(&reply.payload), Err));
    }
}

/// For entities that this process does not host, and stores events for.
impl Client for ClusterRouter {
    fn notify(&self, notices: Vec<Notice>, _: Option<Arc<PageToken>>) {
        for notice in notices {
            if let Notice::Stored(key, _) | Notice::Due(key) = notice {
                self.announce_due(key);
            }
        }
    }
}
