//! Keeps this process in step with the database. It has a connection of its own, and never waits for a core, so neither
//! a slow commit nor a slow handler costs a lease.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::watch;

use super::courier::Command;
use super::hosting::Hosting;
use super::member::Member;
use super::node::{Name, Node, Progress};
use super::routes::Routes;
use super::wire::Message;
use crate::actor::Hold;
use crate::database::StoreError;
use crate::database::leases::{Leases, Owners, Round, View};
use crate::outcome::catch;
use crate::scheduler::Stage;
use crate::sys::{LogLimit, Parker, Time};

/// How often it looks at moves that are under way, and at most reads the owners.
const STEP: Duration = Duration::from_millis(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// A move that has changed nothing has met a row that a commit has locked.
const PAUSE_AFTER_IDLE_MOVE: Duration = Duration::from_millis(50);
/// Finds the stored events whose announcement was lost.
const SCAN_EVERY: Duration = Duration::from_secs(1);

/// One `Entities` that this process hosts or asks.
pub struct Duty {
    pub name: Arc<Name>,
    pub hosting: Option<(Hosting, Guards)>,
    /// It is dropped once the keeper has tried to read the owners, and to take a host's share of the free shards.
    pub is_starting: mpsc::Sender<()>,
}

pub struct Guards {
    /// A shutdown stops no entity before the handover.
    hold: Option<Hold>,
    /// The bridge and the shutdown wait for these.
    _awaited: (watch::Receiver<()>, watch::Receiver<Progress>),
}

impl Guards {
    pub fn new(node: &Node) -> Self {
        Self {
            hold: Some(node.engine.hold()),
            _awaited: (node.transport.delay_closing(), node.progress.subscribe()),
        }
    }
}

pub enum Action {
    /// Its outcome goes to `end_round`.
    Exchange(Round),
    /// Until then, or until `Node::wakeup` is set.
    Wait(Time),
    End,
}

pub struct Keeper {
    node: Arc<Node>,
    new_duties: mpsc::Receiver<Duty>,
    names: Vec<Arc<Name>>,
    hostings: Vec<Hosting>,
    /// `None` unless it hosts.
    guards: Option<Guards>,
    /// Each with the number of rounds that it has waited for.
    starting: Vec<(mpsc::Sender<()>, u32)>,
    round_began: Time,
    next_round: Time,
    not_before: Time,
    next_move: Time,
    next_scan: Time,
    /// What the last round that succeeded has said.
    is_leaving: bool,
    ending_since: Option<Time>,
    log_limit: LogLimit,
}

impl Keeper {
    pub fn new(node: Arc<Node>, new_duties: mpsc::Receiver<Duty>) -> Self {
        Self {
            node,
            new_duties,
            names: Vec::new(),
            hostings: Vec::new(),
            guards: None,
            starting: Vec::new(),
            round_began: Time::default(),
            next_round: Time::default(),
            not_before: Time::default(),
            next_move: Time::default(),
            next_scan: Time::default(),
            is_leaving: false,
            ending_since: None,
            log_limit: LogLimit::default(),
        }
    }

    /// On a thread of its own. It ends after the engine or the bridge.
    pub fn run(mut self, mut leases: Box<dyn Leases>) {
        let (node, parker) = (self.node.clone(), Parker::new());
        loop {
            match self.next_action(node.wakeup.take(&parker.waker)) {
                Action::Exchange(round) => self.end_round(&round, leases.exchange(&round)),
                Action::Wait(until) => parker.park(node.executor.clock.instant(until)),
                Action::End => return,
            }
        }
    }

    pub fn next_action(&mut self, mut has_news: bool) -> Action {
        let (node, now) = (self.node.clone(), self.node.now());
        for Duty {
            name,
            hosting,
            is_starting,
        } in self.new_duties.try_iter()
        {
            self.names.push(name);
            self.starting.push((is_starting, 0));
            if let Some((hosting, guards)) = hosting {
                self.hostings.push(hosting);
                self.guards.get_or_insert(guards);
            }
            has_news = true;
        }
        let is_ending = self.guards.is_some() && node.is_ending();
        if now >= self.next_move {
            has_news |= is_ending && self.end_by_steps(now);
            for hosting in &mut self.hostings {
                if hosting.move_keys(now) {
                    node.transport.counters().add_progress();
                    has_news = true;
                }
            }
            self.next_move = now.after(STEP);
        }
        if self.guards.is_none() && (node.stage() == Stage::Closed || node.commands.is_closed()) {
            return Action::End;
        }
        if has_news || self.has_left() {
            self.next_round = self.next_round.min(self.not_before);
        }
        if now >= self.next_round {
            self.round_began = now;
            return Action::Exchange(self.plan_round());
        }
        let moves = self
            .hostings
            .iter()
            .filter_map(Hosting::next_move)
            .chain(is_ending.then_some(now));
        Action::Wait(
            moves
                .map(|time| time.max(self.next_move))
                .fold(self.next_round, Time::min),
        )
    }

    /// Whether it has no entities left, and will have none.
    fn has_left(&self) -> bool {
        self.guards.is_some()
            && self.node.progress() == Progress::Ending
            && self.hostings.iter().all(Hosting::is_empty)
    }

    fn plan_round(&self) -> Round {
        let node = &self.node;
        let mut round = Round {
            process: node.id.clone(),
            lease: node.lease,
            is_leaving: node.is_ending() || node.transport.silence() >= node.lease,
            has_left: self.has_left(),
            names: self
                .names
                .iter()
                .map(|name| name.entities.clone())
                .collect(),
            ..Round::default()
        };
        for hosting in self.hostings.iter().filter(|_| !self.has_left()) {
            round.hosted.push(hosting.name.entities.clone());
            hosting.add_moves(hosting.name.routes.read().owners(), &mut round);
        }
        if round.is_leaving {
            round.taken.clear();
        }
        round
    }

    pub fn end_round(&mut self, round: &Round, outcome: Result<View, StoreError>) {
        let (node, now) = (self.node.clone(), self.node.now());
        (self.not_before, self.next_round) = (now.after(STEP), self.round_began.after(node.tick()));
        match outcome {
            Ok(view) => {
                let has_changed = self.follow(round, view, now);
                if self.plan_round().has_moves() {
                    self.next_round = now.after(if has_changed {
                        Duration::ZERO
                    } else {
                        PAUSE_AFTER_IDLE_MOVE
                    });
                    self.starting
                        .retain_mut(|(_, rounds)| std::mem::replace(rounds, *rounds + 1) < 2);
                } else {
                    self.starting.clear();
                }
            }
            Err(error) => {
                let what = match round.has_left {
                    true => {
                        "this host could not leave the cluster, so its shards wait for the end of its lease"
                    }
                    false => "the cluster's leases could not be read or renewed",
                };
                self.warn(what, &error);
                self.not_before = now.after(PAUSE_AFTER_ERROR);
                self.next_round = self.not_before;
                self.starting.clear();
            }
        }
        if round.has_left {
            self.hostings.clear();
            node.transport.flush(Box::new(self.guards.take()));
        }
    }

    /// Returns whether any row has changed.
    fn follow(&mut self, round: &Round, view: View, now: Time) -> bool {
        let node = self.node.clone();
        let members = view
            .members
            .into_iter()
            .map(|(id, shards, is_leaving)| Member {
                id,
                shards,
                is_leaving,
            });
        *node.members.lock() = members.collect();
        let (mut has_changed, mut has_entered) = (false, false);
        let mut hostings = self
            .hostings
            .iter_mut()
            .filter(|_| !round.has_left)
            .peekable();
        for (name, owners) in self.names.iter().zip(view.owners) {
            if let Some(hosting) = hostings.next_if(|hosting| Arc::ptr_eq(&hosting.name, name)) {
                hosting.follow(&owners, self.round_began);
                let own_row = |owners: &Owners| {
                    owners
                        .hosts
                        .iter()
                        .find(|host| host.process == node.id)
                        .cloned()
                };
                has_entered |= own_row(&owners) != own_row(name.routes.read().owners());
            }
            if *name.routes.read().owners() != owners {
                *name.routes.write() = Routes::new(owners);
                has_changed = true;
            }
        }
        self.is_leaving = round.is_leaving;
        let is_scan_due = now >= self.next_scan;
        if is_scan_due {
            self.next_scan = now.after(SCAN_EVERY);
        }
        self.hostings
            .iter()
            .for_each(|hosting| hosting.scan(is_scan_due));
        if has_changed {
            node.command(Command::Reroute);
        }
        // A process that misses this reads the owners at its next tick.
        if has_changed && (has_entered || round.has_moves() || round.has_left) {
            node.send(None, &Message::Changed, &[]);
        }
        has_changed
    }

    /// The handover gets three quarters of a shutdown's time. What is left then stops with the engine, or at once if the
    /// bridge is closing. Returns whether the others should be told that this host is leaving.
    fn end_by_steps(&mut self, now: Time) -> bool {
        let (node, is_new) = (&self.node, self.ending_since.is_none());
        let elapsed = now.since(*self.ending_since.get_or_insert(now));
        let (is_bridge_closing, is_engine_gone) =
            (node.transport.is_closing(), node.stage() >= Stage::Killing);
        let is_late = elapsed >= node.engine.shared.settings.shutdown_timeout / 4 * 3;
        if is_bridge_closing && !is_late {
            node.transport.counters().add_progress();
            self.hostings
                .iter_mut()
                .filter(|_| self.is_leaving)
                .for_each(Hosting::give_up_share);
        }
        if is_late
            || is_engine_gone
            || self.is_leaving && self.hostings.iter().all(Hosting::has_handed_over)
        {
            node.advance(if is_bridge_closing || is_engine_gone {
                Progress::Ending
            } else {
                Progress::Retired
            });
            self.guards.iter_mut().for_each(|guards| guards.hold = None);
        }
        if node.progress() == Progress::Ending {
            self.hostings.iter_mut().for_each(Hosting::lose_all);
        }
        is_new
    }

    fn warn(&mut self, what: &str, error: &StoreError) {
        if let Some(left_out) = self
            .log_limit
            .admit(self.node.executor.clock.now_as_instant())
        {
            let (cluster, left_out) = (&self.node.cluster, (left_out > 0).then_some(left_out));
            // A subscriber is user code.
            _ = catch(|| tracing::warn!(target: "qb", cluster, %error, left_out, "{what}"));
        }
    }
}
