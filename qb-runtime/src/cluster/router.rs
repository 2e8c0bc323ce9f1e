//! What the directories and the store of one `Entities` see of the cluster.

use std::sync::Arc;
use std::time::Instant;

use super::job::{Job, Load, reject};
use super::outbound::{Command, Paths};
use crate::entity::{Fence, Key, Outgoing, Router};
use crate::nats::cost;
use crate::outcome::AskErrorKind;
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
