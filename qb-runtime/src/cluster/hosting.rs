//! One `Entities` on a host: its even share of the shards, and their moves.
//!
//! A shard that is to move is closed for a moment, in which its idle entities end. Those that are left stay here as
//! *stragglers* while the shard moves, and each follows when it has ended. So no busy entity holds up another key.
//!
//! Any statement may take effect though its answer is lost, even much later. So each change of a row is conditional on
//! its epoch, and an epoch that was given up is never served again.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::census::{Census, Count};
use super::courier::Command;
use super::holdings::Tenure;
use super::node::Name;
use super::outbound::LONGEST_BACKOFF;
use crate::ask::Backoff;
use crate::database::leases::{HostId, Move, Owners, Round};
use crate::database::{Attachment, SHARDS};
use crate::durable::Need;
use crate::entity::Key;
use crate::outcome::ActorId;
use crate::sys::Time;

/// How long a closed shard waits for entities that are about to end, before they become stragglers.
const TIME_TO_EMPTY: Duration = Duration::from_millis(30);
/// If a core takes longer to answer, the shards open again for the sake of the other cores.
const WAIT_FOR_CORES: Duration = Duration::from_millis(250);
/// So that no core has to stop too many entities at once.
const MAX_CLOSED: usize = 64;
/// On a host that is ending, how long a straggler that waits for something is kept from new work before its events get in.
const TIME_CLOSED: Backoff =
    Backoff::exponential(Duration::from_millis(250), Duration::from_secs(2));
/// For how long they then do. Every sender that was turned away must try again in that time.
const TIME_OPEN: Duration = LONGEST_BACKOFF.saturating_add(Duration::from_millis(100));
/// How often a host that stays looks at stragglers which all wait.
const LOOK_AT_WAITING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Absent,
    Open,
    Closed {
        since: Time,
    },
    /// It may have another owner, and its entities must end before it can be taken again.
    Lost,
}

#[derive(Clone)]
struct Shard {
    state: State,
    /// The last that it was served under.
    epoch: i64,
}

struct Straggler {
    tenure: Tenure,
    /// When it was last opened or closed.
    since: Time,
    openings: u32,
}

pub struct Hosting {
    pub name: Arc<Name>,
    directories: Box<[ActorId]>,
    attachment: Arc<Attachment>,
    wire_names: Arc<[&'static str]>,
    /// Of its row. A host that has lost its lease enters again under another.
    host: Option<HostId>,
    shards: Vec<Shard>,
    stragglers: BTreeMap<Key, Straggler>,
    /// The stragglers of other hosts, and those that have ended here and still have a row.
    foreign: BTreeSet<Key>,
    /// How many shards it should have.
    share: usize,
    has_staying_host: bool,
    /// With when it began, or `None` if it has taken too long to count.
    census: Option<(Census, Option<Time>)>,
    next_census: Time,
}

impl Hosting {
    pub fn new(
        name: Arc<Name>,
        directories: Box<[ActorId]>,
        attachment: Arc<Attachment>,
        wire_names: Arc<[&'static str]>,
    ) -> Self {
        Self {
            host: None,
            shards: vec![
                Shard {
                    state: State::Absent,
                    epoch: 0
                };
                name.node.shards
            ],
            stragglers: BTreeMap::new(),
            foreign: BTreeSet::new(),
            share: name.node.shards,
            has_staying_host: false,
            census: None,
            next_census: Time::default(),
            name,
            directories,
            attachment,
            wire_names,
        }
    }

    fn count(&self, is_counted: impl Fn(State) -> bool) -> usize {
        self.shards
            .iter()
            .filter(|shard| is_counted(shard.state))
            .count()
    }

    fn held(&self) -> usize {
        self.count(|state| matches!(state, State::Open | State::Closed { .. }))
    }

    /// When `move_keys` has something to do, if it has.
    pub fn next_move(&self) -> Option<Time> {
        if self.census.is_some()
            || self.held() > self.share
            || self.count(|state| !matches!(state, State::Open | State::Absent)) > 0
        {
            return Some(Time::default());
        }
        (!self.stragglers.is_empty()).then_some(self.next_census)
    }

    /// Whether it has given away all that another host could take.
    pub fn has_handed_over(&self) -> bool {
        self.held() <= self.share && (self.stragglers.is_empty() || !self.has_staying_host)
    }

    pub fn is_empty(&self) -> bool {
        self.count(|state| state != State::Absent) == 0 && self.stragglers.is_empty()
    }

    /// Nobody may be able to take its shards, but it cannot keep them.
    pub fn give_up_share(&mut self) {
        (self.share, self.has_staying_host) = (0, true);
    }

    pub fn lose_all(&mut self) {
        // A count that is under way has left out the stragglers that were open.
        if let Some((_, began)) = self.census.as_mut().filter(|_| !self.stragglers.is_empty()) {
            *began = None;
        }
        for key in mem::take(&mut self.stragglers).into_keys() {
            self.shards[self.name.node.shard_of(&key)].state = State::Lost;
            self.make_foreign(key);
        }
        for (index, shard) in self
            .shards
            .iter_mut()
            .enumerate()
            .filter(|(_, shard)| shard.state != State::Absent)
        {
            self.name.holdings.set_shard(index, Tenure::NONE);
            shard.state = State::Lost;
        }
    }

    fn make_foreign(&mut self, key: Key) {
        self.name.holdings.set_straggler(&key, Some(Tenure::NONE));
        self.foreign.insert(key);
    }

    /// Acts on the rows that a round has read. The lease is counted from before it was `asked` for, so it ends here before
    /// it does by the database's clock.
    pub fn follow(&mut self, owners: &Owners, asked: Time) {
        let name = self.name.clone();
        let host = owners
            .hosts
            .iter()
            .find(|host| host.process == name.node.id)
            .map(|host| host.id);
        if mem::replace(&mut self.host, host).is_some_and(|old| Some(old) != host) {
            tracing::warn!(target: "qb", entities = &*name.entities, "this host did not renew its lease in time; its shards are lost, and it joins again");
            self.lose_all();
        }
        let Some(host) = host else { return };
        name.holdings.set_lease_end(asked.after(name.node.lease));
        let keys = owners.stragglers.iter().map(|row| &row.key);
        let foreign = BTreeSet::from_iter(
            keys.filter(|&key| !self.stragglers.contains_key(key))
                .cloned(),
        );
        for key in mem::take(&mut self.foreign).difference(&foreign) {
            name.holdings.set_straggler(key, None);
            name.needs_scan
                .fetch_or(name.holdings.tenure(key).is_held(), Relaxed);
        }
        foreign.into_iter().for_each(|key| self.make_foreign(key));
        for (index, (row, shard)) in owners.shards.iter().zip(&mut self.shards).enumerate() {
            if shard.state == State::Absent && row.host == Some(host) && row.epoch > shard.epoch {
                *shard = Shard {
                    state: State::Open,
                    epoch: row.epoch,
                };
                name.holdings.take(index, row.epoch);
                name.needs_scan.store(true, Relaxed);
            }
            let is_held = matches!(shard.state, State::Open | State::Closed { .. });
            debug_assert!(
                !is_held || (row.host, row.epoch) == (Some(host), shard.epoch),
                "a shard has moved within its host's lease"
            );
        }
        let (all, hosts) = (
            self.shards.len(),
            owners
                .hosts
                .iter()
                .filter(|other| !other.is_leaving)
                .count(),
        );
        self.has_staying_host = hosts > 0;
        self.share = match self.rank(owners) {
            Some(rank) => all / hosts + usize::from(rank < all % hosts),
            None if hosts == 0 => self.held(),
            None => 0,
        };
    }

    /// Its place among the hosts that stay.
    fn rank(&self, owners: &Owners) -> Option<usize> {
        owners
            .hosts
            .iter()
            .filter(|other| !other.is_leaving)
            .position(|other| Some(other.id) == self.host)
    }

    /// Frees the shards and the stragglers that it has let go, and takes free shards up to its share.
    pub fn add_moves(&self, owners: &Owners, round: &mut Round) {
        let Some(host) = self.host else { return };
        let (entities, mut free) = (&self.name.entities, Vec::new());
        let mut stragglers = vec![Vec::new(); self.shards.len()];
        for (key, straggler) in &self.stragglers {
            let shard = self.name.node.shard_of(key);
            stragglers[shard].extend(
                (straggler.tenure.epoch == owners.shards[shard].epoch).then(|| key.clone()),
            );
        }
        for (shard, (row, stragglers)) in owners.shards.iter().zip(stragglers).enumerate() {
            let change = Move {
                entities: entities.clone(),
                shard,
                epoch: row.epoch,
                host,
                stragglers,
            };
            match owners.host_of(shard) {
                _ if self.shards[shard].state != State::Absent => {}
                None => free.push(change),
                Some(owner) if owner.id == host => round.freed.push(change),
                Some(_) => {}
            }
        }
        // Hosts that look at the same time begin at different places.
        let first = free.len() * self.rank(owners).unwrap_or(0) / owners.hosts.len().max(1);
        free.rotate_left(first);
        free.truncate(self.share.saturating_sub(self.held()));
        round.taken.append(&mut free);
        let finished = owners
            .stragglers
            .iter()
            .filter(|row| row.host == host && !self.stragglers.contains_key(&row.key));
        round
            .finished
            .extend(finished.map(|row| (entities.clone(), row.key.clone(), row.epoch)));
    }

    /// Has the store look for events in its shards, if it has new keys or the time has come.
    pub fn scan(&self, is_due: bool) {
        let is_whole = self.name.needs_scan.swap(false, Relaxed);
        if is_due || is_whole {
            let is_held =
                |&shard: &i16| self.shards[shard as usize % self.shards.len()].state == State::Open;
            let shards = (0..SHARDS as i16).filter(is_held).collect();
            let new_owner_of = is_whole.then(|| self.wire_names.clone());
            self.attachment.scan(new_owner_of, Some(shards));
        }
    }

    /// Empties the shards beyond its share, those that are lost, and its stragglers. Returns whether it has let any go.
    pub fn move_keys(&mut self, now: Time) -> bool {
        let has_let_go = match self
            .census
            .take()
            .map(|(census, began)| (census.finish(), began))
        {
            Some((Err(census), began)) => {
                let is_late = began.is_some_and(|began| now.since(began) > WAIT_FOR_CORES);
                if is_late {
                    self.reopen_all(now);
                }
                self.census = Some((census, began.filter(|_| !is_late)));
                return false;
            }
            Some((Ok(count), Some(_))) => self.apply(count, now),
            _ => false,
        };
        // Only between two counts, so that what is counted as empty has been closed all the while.
        self.close_surplus(now);
        let shards = Vec::from_iter(
            self.shards
                .iter()
                .map(|shard| matches!(shard.state, State::Closed { .. } | State::Lost)),
        );
        if shards.contains(&true) || !self.stragglers.is_empty() && now >= self.next_census {
            let keys = self
                .stragglers
                .iter()
                .map(|(key, straggler)| (key.clone(), !straggler.tenure.is_open));
            self.census = Some((
                Census::begin(&self.name, &self.directories, shards, keys.collect()),
                Some(now),
            ));
        }
        has_let_go
    }

    fn apply(&mut self, count: Count, now: Time) -> bool {
        let (name, left) = (self.name.clone(), count.left.into_inner());
        let mut has_let_go = false;
        for (key, was_closed) in count.stragglers {
            match left.get(&key) {
                // It has been lost since.
                _ if !self.stragglers.contains_key(&key) => {}
                None if was_closed => {
                    self.stragglers.remove(&key);
                    self.make_foreign(key);
                    has_let_go = true;
                }
                need => self.adjust(&key, need.copied(), now),
            }
        }
        let mut by_shard = vec![Vec::new(); self.shards.len()];
        for (key, &need) in left
            .iter()
            .filter(|&(key, _)| !self.stragglers.contains_key(key))
        {
            by_shard[name.node.shard_of(key)].push((key, need));
        }
        for (index, left) in by_shard
            .into_iter()
            .enumerate()
            .filter(|(index, _)| count.shards[*index])
        {
            let Shard { state, epoch } = self.shards[index];
            let is_ending = left.iter().any(|(_, need)| *need == Need::Quiet);
            match state {
                State::Closed { since } if !is_ending || now.since(since) >= TIME_TO_EMPTY => {}
                State::Lost if left.is_empty() => {}
                _ => continue,
            }
            for (key, need) in left {
                let tenure = Tenure {
                    epoch,
                    is_open: false,
                };
                name.holdings.set_straggler(key, Some(tenure));
                self.stragglers.insert(
                    key.clone(),
                    Straggler {
                        tenure,
                        since: now,
                        openings: 0,
                    },
                );
                self.adjust(key, Some(need), now);
            }
            name.holdings.set_shard(index, Tenure::NONE);
            (self.shards[index].state, has_let_go) = (State::Absent, true);
        }
        let all_wait = !name.node.is_ending()
            && self
                .stragglers
                .values()
                .all(|straggler| straggler.tenure.is_open);
        self.next_census = if all_wait {
            now.after(LOOK_AT_WAITING)
        } else {
            now
        };
        has_let_go
    }

    /// Opens or closes a straggler. `None` is one that is asleep.
    fn adjust(&mut self, key: &Key, need: Option<Need>, now: Time) {
        let Straggler {
            tenure,
            since,
            openings,
        } = &self.stragglers[key];
        let is_open = match need {
            None | Some(Need::Quiet) => false,
            Some(Need::Events) if !self.name.node.is_ending() || !self.has_staying_host => true,
            Some(Need::Events) if tenure.is_open => now.since(*since) < TIME_OPEN,
            Some(Need::Events) => now.since(*since) >= TIME_CLOSED.delay(openings + 1),
        };
        self.set_open(key, is_open, now);
    }

    fn set_open(&mut self, key: &Key, is_open: bool, now: Time) {
        if let Some(straggler) = self
            .stragglers
            .get_mut(key)
            .filter(|straggler| straggler.tenure.is_open != is_open)
        {
            (straggler.tenure.is_open, straggler.since) = (is_open, now);
            straggler.openings += u32::from(is_open);
            self.name
                .holdings
                .set_straggler(key, Some(straggler.tenure));
            if is_open {
                self.name.node.command(Command::Reroute);
            }
        }
    }

    fn reopen_all(&mut self, now: Time) {
        for (index, shard) in self.shards.iter_mut().enumerate() {
            if let State::Closed { .. } = shard.state {
                shard.state = State::Open;
                self.name.holdings.set_shard(
                    index,
                    Tenure {
                        epoch: shard.epoch,
                        is_open: true,
                    },
                );
            }
        }
        for key in Vec::from_iter(self.stragglers.keys().cloned()) {
            self.set_open(&key, true, now);
        }
        self.name.node.command(Command::Reroute);
    }

    fn close_surplus(&mut self, now: Time) {
        let closed = self.count(|state| matches!(state, State::Closed { .. }));
        let surplus = self
            .held()
            .saturating_sub(self.share)
            .min(MAX_CLOSED)
            .saturating_sub(closed);
        let open = self
            .shards
            .iter_mut()
            .enumerate()
            .filter(|(_, shard)| shard.state == State::Open);
        for (index, shard) in open.take(surplus) {
            shard.state = State::Closed { since: now };
            self.name.holdings.set_shard(
                index,
                Tenure {
                    epoch: shard.epoch,
                    is_open: false,
                },
            );
        }
    }
}
