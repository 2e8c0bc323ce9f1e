//! The events that await an answer from another host.
//!
//! A packet may be lost, and a handler may take any time. So no event has a time limit of its own. Its host is *probed*
//! instead, and repeats an answer, or turns away an event that it never got. Only a host that is silent leaves any in doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::job::Job;
use super::node::Node;
use super::wire::{Message, Probe};
use crate::sys::Time;

const TOKENS_IN_PROBE: usize = 2048;
/// The last answers of a host that has left may come after the news of that.
const LAST_ANSWERS: Duration = Duration::from_secs(1);
/// Far less than the time for which a host remembers a sender.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

pub struct Peers {
    node: Arc<Node>,
    jobs: BTreeMap<u64, (Arc<str>, Job)>,
    hosts: BTreeMap<Arc<str>, Peer>,
    /// Hosts that have said that they have left, and when.
    departed: BTreeMap<Arc<str>, Time>,
}

#[derive(Default)]
struct Peer {
    open: BTreeSet<u64>,
    last_token: u64,
    /// `last_token` at the last tick. The answers to later ones may simply be on their way.
    to_probe: u64,
    /// The host keeps no answer up to this token that is not needed.
    confirmed: u64,
    heard_at: Time,
}

impl Peers {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            node,
            jobs: BTreeMap::new(),
            hosts: BTreeMap::new(),
            departed: BTreeMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }

    pub fn has_departed(&self, host: &str) -> bool {
        self.departed.contains_key(host)
    }

    pub fn insert(&mut self, token: u64, host: Arc<str>, job: Job) {
        let peer = self.hosts.entry(host.clone()).or_default();
        if peer.open.is_empty() {
            peer.heard_at = self.node.now();
        }
        debug_assert!(token > peer.last_token, "tokens rise");
        peer.last_token = token;
        peer.open.insert(token);
        self.jobs.insert(token, (host, job));
    }

    /// `is_answer` says whether the host itself has spoken.
    pub fn take(&mut self, token: u64, is_answer: bool) -> Option<(Arc<str>, Job)> {
        let (host, job) = self.jobs.remove(&token)?;
        let peer = self.hosts.get_mut(&host)?;
        peer.open.remove(&token);
        if is_answer {
            peer.heard_at = self.node.now();
        }
        Some((host, job))
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = (Arc<str>, Job)> + use<> {
        self.hosts.clear();
        mem::take(&mut self.jobs).into_values()
    }

    pub fn is_alive(&mut self, host: &str, upto: u64) {
        if let Some(peer) = self.hosts.get_mut(host) {
            (peer.heard_at, peer.confirmed) = (self.node.now(), peer.confirmed.max(upto));
        }
    }

    /// Returns the jobs that the host has surely not taken. The others are in doubt at the next tick.
    pub fn has_left(&mut self, host: &str, last_taken: u64) -> Vec<Job> {
        let now = self.node.now();
        self.departed
            .retain(|_, time| now.since(*time) < LONGEST_SILENCE);
        self.departed.insert(host.into(), now);
        let peer = self
            .hosts
            .get_mut(host)
            .filter(|peer| now.since(peer.heard_at) < LONGEST_SILENCE);
        let untaken = peer
            .map(|peer| peer.open.split_off(&last_taken.saturating_add(1)))
            .unwrap_or_default();
        untaken
            .iter()
            .filter_map(|token| Some(self.jobs.remove(token)?.1))
            .collect()
    }

    /// Probes the hosts. Returns the jobs of those that have been silent too long, each with its host and that time.
    pub fn tick(&mut self, now: Time) -> Vec<(Arc<str>, Job, Duration)> {
        let Self {
            node,
            jobs,
            hosts,
            departed,
        } = self;
        let limit = node
            .transport
            .request_timeout()
            .unwrap_or(Duration::MAX)
            .min(LONGEST_SILENCE);
        let mut in_doubt = Vec::new();
        hosts.retain(|host, peer| {
            let silence = now.since(peer.heard_at);
            // The host answers a probe two ticks after an event at the latest.
            let is_overdue = silence > limit.max(3 * node.tick());
            let has_row = |token| jobs[token].1.name.routes.read().has_host(host);
            let is_gone = silence > LAST_ANSWERS + node.tick() && !peer.open.iter().any(has_row);
            if is_overdue || is_gone || departed.contains_key(host) {
                let open = peer.open.iter().filter_map(|token| jobs.remove(token));
                in_doubt.extend(open.map(|(host, job)| (host, job, silence)));
                return false;
            }
            let upto = mem::replace(&mut peer.to_probe, peer.last_token);
            let has_left = |token: &u64| {
                let reply = jobs[token].1.event().reply();
                reply.is_awaited() && reply.is_closed()
            };
            let open = Vec::from_iter(
                peer.open
                    .range(..=upto)
                    .map(|token| (*token, has_left(token))),
            );
            if !open.is_empty() || peer.confirmed < upto {
                probe(node, host, upto, &open);
            }
            !peer.open.is_empty() || peer.confirmed < peer.last_token
        });
        in_doubt
    }
}

fn probe(node: &Node, host: &Arc<str>, upto: u64, open: &[(u64, bool)]) {
    let (mut after, mut rest) = (0, open);
    while after < upto {
        // Each token takes at most 32 bytes.
        let count = rest
            .len()
            .min(TOKENS_IN_PROBE)
            .min(node.transport.max_payload() / 64)
            .max(rest.len().min(1));
        let (open, later) = rest.split_at(count);
        let upto = later.first().map_or(upto, |(next, _)| next - 1);
        let probe = Probe {
            from: node.id.to_string(),
            after,
            upto,
            open: open.to_vec(),
        };
        node.send(Some(host.clone()), &Message::Probe(probe), &[]);
        (after, rest) = (upto, later);
    }
}
