//! What the directories and the store of one `Entities` see of the cluster.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::courier::Command;
use super::inbound::{TurnedAway, answer_of};
use super::job::{Job, Outstanding, reject};
use super::node::{Name, Progress};
use super::wire::{Answer, Message};
use crate::database::{Client, Notice, PageToken};
use crate::entity::{Fence, Key, Outgoing, ReplyWaiter, Router};
use crate::nats::cost;
use crate::outcome::{AskError, AskErrorKind};
use crate::scheduler::ReplyTo;

pub struct ClusterRouter {
    pub name: Arc<Name>,
    pub outstanding: Arc<Outstanding>,
}

impl Router for ClusterRouter {
    fn accepts(&self, key: &Key) -> bool {
        self.name.holdings.accepts(key)
    }

    fn holds(&self, key: &Key) -> bool {
        self.name.holdings.tenure(key).is_held()
    }

    fn has_lease(&self, key: &Key) -> bool {
        self.name.holdings.has_lease(key)
    }

    fn fence(&self, key: &Key) -> Fence {
        let Name { node, holdings, .. } = &*self.name;
        Fence {
            shard: node.shard_of(key) as i32,
            epoch: holdings.tenure(key).epoch,
            lease: node.lease,
        }
    }

    fn forward(&self, core: usize, event: Box<dyn Outgoing>) {
        let node = &self.name.node;
        let (wire_name, json) = match event.encode() {
            Ok(encoded) => encoded,
            Err(why) => return reject(event, AskErrorKind::Refused, format!("was refused: {why}")),
        };
        let bytes = cost(json.len() + event.key().as_bytes().len());
        let Some(reservation) = node.transport.buffer().reserve(bytes) else {
            let why = "was turned away: the bridge's buffer is full of events for other hosts";
            return reject(event, AskErrorKind::Overloaded, why.to_owned());
        };
        // Once the bridge is closing, only the handover keeps it open. A steady sender would do so for ever.
        let delays_closing = !node.transport.is_closing() || !node.progress.is_closed();
        let _charge = self.outstanding.charge(core, event.key(), bytes);
        node.command(Command::Send(Job {
            event: Some(event),
            name: self.name.clone(),
            wire_name,
            json,
            trace: crate::scheduler::trace_context::capture(),
            number: 0,
            unreachable_since: None,
            tries: 0,
            _charge,
            _delays: (
                reservation,
                delays_closing.then(|| node.transport.delay_closing()),
            ),
        }));
    }

    fn scan_again(&self) {
        self.name.needs_scan.store(true, Relaxed);
    }

    fn is_serving(&self) -> bool {
        self.name.node.progress() == Progress::Serving
    }

    fn can_send_again(&self, asker: &ReplyTo) -> bool {
        asker.leaf_in(&self.name.node.mailbox).is_some()
    }

    fn turn_away(&self, asker: ReplyTo) {
        asker.send(Ok(TurnedAway));
    }

    /// If this is lost, the owner's next scan finds the events.
    fn announce_due(&self, key: Key) {
        let Name {
            node,
            entities,
            routes,
            ..
        } = &*self.name;
        if let Some(host) = routes.read().of(&key).filter(|&host| *host != node.id) {
            node.send(
                Some(host.clone()),
                &Message::Due {
                    entities: (**entities).into(),
                    key: key.as_str().into(),
                },
                &[],
            );
        }
    }

    fn held_for(&self, key: &Key) -> Duration {
        self.name.holdings.held_for(key)
    }

    fn expect_reply(&self, waiter: Box<dyn ReplyWaiter>) -> String {
        let node = &self.name.node;
        let token = node.last_stored_ask.fetch_add(1, Relaxed);
        node.command(Command::ExpectReply(token, self.name.directory, waiter));
        format!("{}.{token}", node.id)
    }

    fn keep_waiting(&self, address: &str) -> bool {
        let node = &self.name.node;
        let is_member = |process: &str| {
            node.members
                .lock()
                .iter()
                .any(|member| member.id == process)
        };
        let waiter = process_and_token(address).filter(|(process, _)| is_member(process));
        waiter
            .inspect(|&(process, token)| {
                node.send(Some(process.into()), &Message::Working(token), &[])
            })
            .is_some()
    }

    fn reply(&self, address: &str, reply: Result<String, AskError>) {
        let node = &self.name.node;
        if let Some((process, token)) = process_and_token(address) {
            let Answer(verdict, body) = answer_of(reply.map(Ok), node);
            node.send(
                Some(process.into()),
                &Message::StoredAnswer(token, verdict),
                &body,
            );
        }
    }
}

fn process_and_token(address: &str) -> Option<(&str, u64)> {
    let (process, token) = address.rsplit_once('.')?;
    Some((process, token.parse().ok()?))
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
