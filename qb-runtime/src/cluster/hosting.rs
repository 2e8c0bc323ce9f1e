//! One `Entities` on a host: its lease, its even share of the shards, and their moves.
//!
//! Any statement may take effect though its answer is lost, even much later. So each change of a shard's row is
//! conditional on its epoch, and an epoch that was given up is never served again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::census::{Census, Order};
use super::departure::{Progress, advance};
use super::outbound::{Command, Paths};
use crate::actor::Hold;
use crate::ask::Backoff;
use crate::outcome::ActorId;
use crate::scheduler::Stage;
use crate::store::{Attachment, HostId, Leases, Owners, StoreError};

/// How long a shard stays closed for its entities to become idle. They may be waiting for an event that its closing
/// keeps from them, so it then opens for a while.
const TIME_CLOSED: Backoff =
    Backoff::exponential(Duration::from_millis(250), Duration::from_secs(2));
const TIME_OPEN: Backoff = Backoff::exponential(Duration::from_millis(50), Duration::from_secs(10));
/// So that the others go on serving, and no core has to stop too many entities at once.
const MAX_CLOSED: usize = 32;
/// Finds the stored events whose announcement was lost.
const SCAN_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has no entities here.
    Absent,
    Open {
        closes_from: Instant,
    },
    Closed {
        until: Instant,
    },
    /// It may have another owner, and its entities must end before it can be taken again.
    Lost,
}

#[derive(Clone)]
struct Shard {
    state: State,
    /// The last that it was served under.
    epoch: i64,
    failed_handovers: u32,
}

pub struct Hosting {
    paths: Arc<Paths>,
    directories: Box<[ActorId]>,
    attachment: Arc<Attachment>,
    wire_names: Arc<[&'static str]>,
    has_new_shards: bool,
    progress: watch::Sender<Progress>,
    /// Of its row. A host that has lost its lease enters again under another.
    host: Option<HostId>,
    /// When the lease was last asked for, and whether the host said that it is leaving.
    renewed: Option<(Instant, bool)>,
    shards: Vec<Shard>,
    /// How many shards it should have.
    share: usize,
    census: Option<Census>,
    next_scan: Instant,
    ending_since: Option<Instant>,
    /// A shutdown stops no entity before the handover.
    hold: Option<Hold>,
    /// The bridge and the shutdown wait for these.
    _awaited: (watch::Receiver<()>, watch::Receiver<Progress>),
}

impl Hosting {
    pub fn new(
        paths: Arc<Paths>,
        directories: Box<[ActorId]>,
        attachment: Arc<Attachment>,
        wire_names: Arc<[&'static str]>,
        progress: watch::Sender<Progress>,
    ) -> Self {
        let node = &paths.node;
        Self {
            host: None,
            renewed: None,
            shards: vec![
                Shard {
                    state: State::Absent,
                    epoch: 0,
                    failed_handovers: 0
                };
                node.shards
            ],
            share: node.shards,
            census: None,
            next_scan: Instant::now(),
            ending_since: None,
            hold: Some(node.link.engine.hold()),
            _awaited: (node.spawner.delay_closing(), progress.subscribe()),
            paths,
            directories,
            attachment,
            wire_names,
            has_new_shards: false,
            progress,
        }
    }

    fn is_ending(&self) -> bool {
        let node = &self.paths.node;
        node.stage() != Stage::Running || node.link.is_closing() || node.link.is_closed()
    }

    fn count(&self, is_counted: impl Fn(State) -> bool) -> usize {
        self.shards
            .iter()
            .filter(|shard| is_counted(shard.state))
            .count()
    }

    fn held(&self) -> usize {
        self.count(|state| matches!(state, State::Open { .. } | State::Closed { .. }))
    }

    /// Whether `move_shards` has something to do soon.
    pub fn is_moving(&self) -> bool {
        self.census.is_some()
            || self.count(|state| state == State::Lost) > 0
            || self.held() > self.share
            || self.is_ending()
    }

    pub fn renew(&mut self, leases: &mut Leases) -> Result<(), StoreError> {
        let paths = self.paths.clone();
        let node = &paths.node;
        // The lease is counted from before it was asked for, so it ends here before it does by Postgres's clock.
        let (asked, is_leaving) = (Instant::now(), self.is_ending() || !node.hears_nats());
        let is_unchanged = self
            .renewed
            .is_some_and(|(_, was_leaving)| was_leaving == is_leaving);
        if is_unchanged
            && self
                .renewed
                .is_some_and(|(time, _)| asked - time < node.tick() / 2)
        {
            return Ok(());
        }
        if let Some(host) = self.host
            && !leases.renew(host, node.lease, is_leaving)?
        {
            tracing::warn!(target: "qb", entities = &*paths.entities, "this host did not renew its lease in time; its shards are lost, and it joins again");
            (self.host, self.renewed) = (None, None);
            self.lose_all();
        }
        let is_news = !is_unchanged || self.host.is_none();
        if self.host.is_none() {
            self.host = Some(leases.enter(&paths.entities, &node.id, node.lease, is_leaving)?);
        }
        paths.holdings.set_lease_end(asked + node.lease);
        self.renewed = Some((asked, is_leaving));
        if is_news {
            node.announce_change();
        }
        Ok(())
    }

    fn lose_all(&mut self) {
        for (index, shard) in self
            .shards
            .iter_mut()
            .enumerate()
            .filter(|(_, shard)| shard.state != State::Absent)
        {
            self.paths.holdings.let_go(index);
            shard.state = State::Lost;
        }
    }

    /// Frees the shards that it has emptied, and takes free ones up to its share. Returns whether it changed a row.
    pub fn balance(&mut self, leases: &mut Leases, owners: &Owners) -> Result<bool, StoreError> {
        let Some(host) = self.host else {
            return Ok(false);
        };
        let (mut emptied, mut free) = (Vec::new(), Vec::new());
        for (index, row) in owners.shards.iter().enumerate() {
            match owners.host_of(index).map(|owner| owner.id) {
                _ if self.shards[index].state != State::Absent => {}
                None => free.push((index, row.epoch)),
                Some(owner) if owner != host => {}
                Some(_) if row.epoch > self.shards[index].epoch => self.open(index, row.epoch),
                Some(_) => emptied.push((index, row.epoch)),
            }
        }
        let staying = || owners.hosts.iter().filter(|other| !other.is_leaving);
        let (all, hosts) = (self.shards.len(), staying().count());
        self.share = match staying().position(|other| other.id == host) {
            Some(rank) => all / hosts + usize::from(rank < all % hosts),
            None if hosts == 0 => self.held(),
            None => 0,
        };
        // Hosts that look at the same time begin at different places.
        let rank = staying().position(|other| other.id == host).unwrap_or(0);
        let first = free.len() * rank / hosts.max(1);
        free.rotate_left(first);
        free.truncate(self.share.saturating_sub(self.held()));
        let entities = self.paths.entities.clone();
        let mut has_changed =
            !emptied.is_empty() && !leases.assign(&entities, &emptied, None)?.is_empty();
        if !free.is_empty() {
            for (index, epoch) in leases.assign(&entities, &free, Some(host))? {
                self.open(index, epoch);
                has_changed = true;
            }
        }
        if Instant::now() >= self.next_scan {
            self.next_scan = Instant::now() + SCAN_EVERY;
            self.attachment
                .scan(std::mem::take(&mut self.has_new_shards).then(|| self.wire_names.clone()));
        }
        Ok(has_changed)
    }

    fn open(&mut self, index: usize, epoch: i64) {
        let now = Instant::now();
        self.shards[index] = Shard {
            state: State::Open { closes_from: now },
            epoch,
            failed_handovers: 0,
        };
        self.paths.holdings.take(index, epoch);
        (self.next_scan, self.has_new_shards) = (now, true);
    }

    /// Empties the shards beyond its share, and those that are lost. Returns whether there is news for `balance`.
    pub fn move_shards(&mut self) -> bool {
        let has_news = self.end_by_steps();
        let mut has_emptied = false;
        match self.census.take().map(Census::finish) {
            Some(Err(census)) => {
                self.census = Some(census);
                return has_news;
            }
            Some(Ok(count)) => {
                for (index, is_occupied) in count.is_occupied.into_inner().into_iter().enumerate() {
                    if count.orders[index] != Order::Keep && !is_occupied {
                        self.paths.holdings.let_go(index);
                        (self.shards[index].state, has_emptied) = (State::Absent, true);
                        self.paths.node.link.counters.add_progress();
                    }
                }
            }
            None => {}
        }
        // Only between two counts, so that a shard which is counted as empty has been closed all the while.
        self.reopen_overdue();
        self.close_surplus();
        let order = |shard: &Shard| match shard.state {
            State::Closed { .. } => Order::Sleep,
            State::Lost => Order::Evict,
            State::Absent | State::Open { .. } => Order::Keep,
        };
        if self.shards.iter().any(|shard| order(shard) != Order::Keep) {
            self.census = Some(Census::begin(
                &self.paths.node,
                &self.directories,
                self.shards.iter().map(order).collect(),
            ));
        }
        has_news || has_emptied
    }

    fn reopen_overdue(&mut self) {
        let (now, is_retired) = (Instant::now(), self.hold.is_none());
        for (index, shard) in self.shards.iter_mut().enumerate() {
            if matches!(shard.state, State::Closed { until } if now >= until || is_retired) {
                shard.failed_handovers += 1;
                shard.state = State::Open {
                    closes_from: now + TIME_OPEN.delay(shard.failed_handovers),
                };
                self.paths.holdings.set_open(index, true);
                self.paths.command(Command::Reroute);
            }
        }
    }

    fn close_surplus(&mut self) {
        let (now, closed) = (
            Instant::now(),
            self.count(|state| matches!(state, State::Closed { .. })),
        );
        let surplus = self
            .held()
            .saturating_sub(self.share)
            .min(MAX_CLOSED)
            .saturating_sub(closed);
        if surplus == 0 || self.hold.is_none() {
            return;
        }
        let may_close = |&index: &usize| matches!(self.shards[index].state, State::Open { closes_from } if now >= closes_from);
        let mut candidates: Vec<_> = (0..self.shards.len()).filter(may_close).collect();
        candidates.sort_by_key(|&index| self.shards[index].failed_handovers);
        for index in candidates.into_iter().take(surplus) {
            let shard = &mut self.shards[index];
            shard.state = State::Closed {
                until: now + TIME_CLOSED.delay(shard.failed_handovers + 1),
            };
            self.paths.holdings.set_open(index, false);
        }
    }

    /// The handover gets half of a shutdown's time. What is left then stops with the engine, or at once if the bridge is
    /// closing. Returns whether the others should be told that it is leaving.
    fn end_by_steps(&mut self) -> bool {
        if !self.is_ending() {
            return false;
        }
        let (node, is_new) = (&self.paths.node, self.ending_since.is_none());
        let elapsed = self.ending_since.get_or_insert_with(Instant::now).elapsed();
        let is_announced = self.renewed.is_some_and(|(_, is_leaving)| is_leaving);
        let (is_bridge_closing, is_engine_gone) = (
            node.link.is_closing() || node.link.is_closed(),
            node.stage() >= Stage::Killing,
        );
        let is_late = elapsed >= node.link.engine.shared.settings.shutdown_timeout / 2;
        if is_bridge_closing && !is_late {
            node.link.counters.add_progress();
            if is_announced {
                self.share = 0;
            }
        }
        if is_late || is_engine_gone || is_announced && self.held() <= self.share {
            let stops_now = is_bridge_closing || is_engine_gone;
            advance(
                &self.progress,
                if stops_now {
                    Progress::Ending
                } else {
                    Progress::Retired
                },
            );
            self.hold = None;
        }
        if *self.progress.borrow() == Progress::Ending {
            self.lose_all();
        }
        is_new
    }

    /// Whether it has no entities left, and will have none.
    pub fn has_ended(&self) -> bool {
        *self.progress.borrow() == Progress::Ending
            && self.count(|state| state != State::Absent) == 0
    }

    /// If this fails, its shards are free when its lease ends.
    pub fn leave(&self, leases: &mut Leases) -> Result<(), StoreError> {
        self.host.map_or(Ok(()), |host| leases.leave(host))?;
        self.paths.node.announce_change();
        Ok(())
    }
}
