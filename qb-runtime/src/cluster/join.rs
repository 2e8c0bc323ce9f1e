//! Joining a cluster.

use std::ops::RangeInclusive;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::ClusterError;
use super::handle::{Cluster, Inner};
use super::keeper::Keeper;
use super::node::Node;
use super::wire;
use crate::nats::{Bridge, CLOSED, check_publish, check_subscribe};
use crate::outcome::BoxError;
use crate::store::{SHARDS, Store};
use crate::sys::spawn_unpinned;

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

    fn start(&self, bridge: &Bridge, store: &Store) -> Result<Cluster, BoxError> {
        self.check()?;
        let (link, spawner) = bridge.share();
        if link.is_closed() {
            return Err(CLOSED.into());
        }
        let mut leases = store.leases(&self.name)?;
        let shards = leases.create_cluster(self.shards.unwrap_or(DEFAULT_SHARDS))?;
        if let Some(wanted) = self.shards.filter(|&wanted| wanted != shards) {
            return Err(format!("it has {shards} shards, and this process asks for {wanted}: give every process the same number").into());
        }
        let inbox = link.client.new_inbox();
        let node = Arc::new(Node {
            cluster: self.name.clone(),
            id: inbox.rsplit('.').next().unwrap_or(&inbox).to_owned(),
            lease: self.lease,
            shards,
            link,
            spawner,
            members: Mutex::default(),
            heard_at: Mutex::new(Instant::now()),
            wakeup: Default::default(),
        });
        let (tell, checked) = mpsc::channel();
        let asker = node.clone();
        node.spawner
            .runtime
            .spawn(async move { _ = tell.send(check_permissions(&asker).await) });
        checked.recv().unwrap_or_else(|_| Err(CLOSED.into()))?;
        let mut keeper = Keeper::new(node.clone(), leases);
        keeper.read_members()?;
        let (duties, new_duties) = mpsc::channel();
        spawn_unpinned("qb-cluster", move || keeper.run(new_duties))?;
        node.spawner.runtime.spawn(node.clone().watch());
        Ok(Cluster(Arc::new(Inner {
            node,
            store: store.clone(),
            duties,
            started: Mutex::default(),
            starting: Mutex::default(),
        })))
    }
}

/// The server drops what a user may not send or hear, and tells no asker. Each ask would end as `Uncertain`.
async fn check_permissions(node: &Node) -> Result<(), String> {
    let (connector, replies) = (&node.link.connector, node.link.reply_subjects());
    let changes = wire::changes_subject(&node.cluster);
    let events = wire::shard_subject(&wire::host_prefix(&node.cluster, &node.id, ""), 0, 0);
    let reply = format!("{}.0", node.link.inbox).into();
    let checked = tokio::try_join!(
        check_publish(connector, &events),
        check_publish(connector, &changes),
        check_publish(connector, &reply),
        check_subscribe(connector, &changes, None),
        check_subscribe(connector, &replies, None),
    );
    checked.map(drop).map_err(|why| {
        format!(
            "{why}; allow it to publish and subscribe to `qb.{}.>` and to its inboxes",
            node.cluster
        )
    })
}
