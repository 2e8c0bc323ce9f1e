//! This process's place in a cluster: what its keeper, its courier, its routers and its handles share.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, watch};

use super::courier::Command;
use super::holdings::Holdings;
use super::member::Member;
use super::routes::Routes;
use super::transport::{Packet, Transport};
use super::wire::Message;
use crate::actor::EngineHandle;
use crate::database::shard_of;
use crate::entity::Key;
use crate::inspect::{ClusterInfo, HostInfo};
use crate::outcome::ActorId;
use crate::scheduler::{ReplyMailbox, Stage};
use crate::sys::{Executor, Time};

/// A shard of a host that has died is taken within its lease and one such pause.
const LONGEST_TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Serving,
    /// It has handed over what it could. The rest serves only this process, while that drains.
    Retired,
    /// Its entities have stopped, or must.
    Ending,
}

pub struct Node {
    pub cluster: String,
    /// No other process has it, now or later.
    pub id: Arc<str>,
    pub lease: Duration,
    pub shards: usize,
    pub engine: EngineHandle,
    /// It has the clock and the timers.
    pub executor: Arc<Executor>,
    pub transport: Arc<dyn Transport>,
    pub commands: mpsc::UnboundedSender<Command>,
    /// The replies to other processes' requests come here.
    pub mailbox: Arc<ReplyMailbox>,
    pub last_stored_ask: AtomicU64,
    /// The keeper and the courier each have a receiver until they are done with hosting.
    pub progress: watch::Sender<Progress>,
    pub members: Mutex<Vec<Member>>,
    /// Of the keeper.
    pub wakeup: Wakeup,
}

/// What is known here of the entities of one name.
pub struct Name {
    pub node: Arc<Node>,
    pub entities: Arc<str>,
    /// It stands for an entity of another host in errors.
    pub directory: ActorId,
    pub holdings: Holdings,
    pub routes: RwLock<Routes>,
    /// It has new keys, or a core has missed what a scan found.
    pub needs_scan: AtomicBool,
}

#[derive(Default)]
pub struct Wakeup(Mutex<(bool, Option<Waker>)>);

impl Wakeup {
    pub fn set(&self) {
        if let (_, Some(waker)) = mem::replace(&mut *self.0.lock(), (true, None)) {
            waker.wake();
        }
    }

    /// Returns whether it was set, and clears it. The next `set` calls `waker`.
    pub fn take(&self, waker: &Waker) -> bool {
        mem::replace(&mut *self.0.lock(), (false, Some(waker.clone()))).0
    }
}

impl Node {
    pub fn describe(&self) -> ClusterInfo {
        let host = |member: &Member| HostInfo {
            id: member.id.clone(),
            shards: member.shards as u64,
            is_leaving: member.is_leaving,
            is_this: *member.id == *self.id,
        };
        ClusterInfo {
            name: self.cluster.clone(),
            hosts: self.members.lock().iter().map(host).collect(),
        }
    }

    pub fn now(&self) -> Time {
        self.executor.clock.now()
    }

    pub fn shard_of(&self, key: &Key) -> usize {
        shard_of(key) as usize % self.shards
    }

    /// How often leases are renewed, owners read and hosts probed.
    pub fn tick(&self) -> Duration {
        (self.lease / 5).min(LONGEST_TICK)
    }

    pub fn stage(&self) -> Stage {
        self.engine.shared.stage()
    }

    pub fn is_ending(&self) -> bool {
        self.stage() != Stage::Running || self.transport.is_closing()
    }

    pub fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    pub fn advance(&self, to: Progress) {
        if self
            .progress
            .send_if_modified(|now| mem::replace(now, to.max(*now)) < to)
        {
            self.wakeup.set();
            self.command(Command::Reroute);
        }
    }

    /// If the courier has ended, a job is rejected as it is dropped.
    pub fn command(&self, command: Command) {
        _ = self.commands.send(command);
    }

    /// `None` is to all.
    pub fn send(&self, to: Option<Arc<str>>, message: &Message<'_>, body: &[u8]) {
        self.transport.send(Packet {
            to,
            token: None,
            payload: message.write(body),
        });
    }
}
