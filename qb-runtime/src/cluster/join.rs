//! Joining a cluster.

use std::ops::RangeInclusive;
use std::sync::{Arc, Once, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc::unbounded_channel, watch};

use super::courier;
use super::error::ClusterError;
use super::handle::{Cluster, Inner};
use super::keeper::{Action, Keeper};
use super::nats::Nats;
use super::node::{Node, Progress};
use super::transport::Transport;
use crate::actor::EngineHandle;
use crate::database::leases::Leases;
use crate::database::{SHARDS, Store};
use crate::inspect::Described;
use crate::nats::Bridge;
use crate::outcome::BoxError;
use crate::scheduler::ReplyMailbox;
use crate::sys::{global_executor, spawn_unpinned};

const LEASES: RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(3600);
const DEFAULT_SHARDS: usize = 256;
const MAX_NAME_BYTES: usize = 128;

/// Settings for a [`Cluster`], from [`Cluster::builder`].
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `join` is called"]
pub struct ClusterBuilder {
    name: String,
    lease: Duration,
    shards: Option<usize>,
}

impl Cluster {
    /// Begins to join the cluster of this name, which is made if it is new. The name is letters, digits, `-` and `_`.
    pub fn builder(name: &str) -> ClusterBuilder {
        ClusterBuilder {
            name: name.to_owned(),
            lease: Duration::from_secs(10),
            shards: None,
        }
    }
}

impl ClusterBuilder {
    /// How long this host keeps its shards without reaching Postgres, and so how long they go unserved if it dies.
    ///
    /// It is from half a second to an hour, and by default 10 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Into how many shards the keys are divided, which limits the number of hosts. The first process to join fixes it
    /// for good. By default it is what the cluster has, or 256 for a new one.
    pub fn shards(self, shards: usize) -> Self {
        Self {
            shards: Some(shards),
            ..self
        }
    }

    /// Joins with the bridge's engine, and blocks until Postgres has answered.
    ///
    /// # Errors
    /// If the store is not Postgres or fails, a setting is out of range, or the cluster has another number of shards.
    pub fn join(self, bridge: &Bridge, store: &Store) -> Result<Cluster, ClusterError> {
        self.start(bridge, store).map_err(|cause| ClusterError {
            name: self.name,
            cause,
        })
    }

    fn check(&self) -> Result<(), String> {
        let is_allowed = |character: char| character.is_alphanumeric() || "-_".contains(character);
        if !(1..=MAX_NAME_BYTES).contains(&self.name.len()) || !self.name.chars().all(is_allowed) {
            Err(format!(
                "its name is a word of NATS subjects: give 1 to {MAX_NAME_BYTES} bytes of letters, digits, `-` and `_`"
            ))
        } else if !LEASES.contains(&self.lease) {
            Err(format!(
                "a lease of {:?} is out of range: give one of {LEASES:?}",
                self.lease
            ))
        } else if self
            .shards
            .is_some_and(|shards| !(1..=SHARDS as usize).contains(&shards))
        {
            Err(format!("give 1 to {SHARDS} shards"))
        } else {
            Ok(())
        }
    }

    /// Makes the cluster if it is new, and returns how many shards it has.
    pub(super) fn create(&self, leases: &mut dyn Leases) -> Result<usize, BoxError> {
        self.check()?;
        let shards = leases.create_cluster(self.shards.unwrap_or(DEFAULT_SHARDS))?;
        match self.shards.filter(|&wanted| wanted != shards) {
            Some(wanted) => Err(format!("it has {shards} shards, and this process asks for {wanted}: give every process the same number").into()),
            None => Ok(shards),
        }
    }

    /// The caller runs the keeper and the courier.
    pub(super) fn assemble(
        &self,
        id: Arc<str>,
        shards: usize,
        engine: EngineHandle,
        transport: Arc<dyn Transport>,
        store: Store,
    ) -> (Cluster, Keeper, impl Future<Output = ()> + Send + use<>) {
        let ((commands, received), (duties, new_duties)) = (unbounded_channel(), mpsc::channel());
        let node = Arc::new(Node {
            cluster: self.name.clone(),
            id,
            lease: self.lease,
            shards,
            executor: engine
                .shared
                .simulation
                .clone()
                .unwrap_or_else(global_executor),
            engine,
            transport,
            commands,
            mailbox: ReplyMailbox::new(None),
            last_stored_ask: 0.into(),
            progress: watch::Sender::new(Progress::Serving),
            members: Mutex::default(),
            wakeup: Default::default(),
        });
        let weak = Arc::downgrade(&node);
        Described::add(&node.engine.shared, move || {
            Some(weak.upgrade()?.describe())
        });
        let inner = Inner {
            node: node.clone(),
            store,
            duties,
            started: Mutex::default(),
            starting: Mutex::default(),
            departure: Once::new(),
        };
        (
            Cluster(Arc::new(inner)),
            Keeper::new(node.clone(), new_duties),
            courier::run(node, received),
        )
    }

    fn start(&self, bridge: &Bridge, store: &Store) -> Result<Cluster, BoxError> {
        self.check()?;
        let mut leases = store.leases(&self.name)?;
        let (nats, subscriptions) = Nats::open(bridge, &self.name, self.lease)?;
        let shards = self.create(&mut *leases)?;
        let (cluster, mut keeper, courier) = self.assemble(
            nats.process.clone(),
            shards,
            nats.link.engine.clone(),
            nats.clone(),
            store.clone(),
        );
        // So that `members` is known at once.
        if let Action::Exchange(round) = keeper.next_action(true) {
            keeper.end_round(&round, Ok(leases.exchange(&round)?));
        }
        spawn_unpinned("qb-cluster", move || keeper.run(leases))?;
        nats.spawner.runtime.spawn(courier);
        nats.spawner.runtime.spawn(
            nats.clone()
                .receive_all(cluster.0.node.clone(), subscriptions),
        );
        Ok(cluster)
    }
}
