//! This process's place in a cluster: what its keeper, its routers and its handles share.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use parking_lot::{Condvar, Mutex};

use super::member::Member;
use super::wire;
use crate::entity::Key;
use crate::nats::{Link, Phase, Spawner, round_trip};
use crate::scheduler::Stage;
use crate::store::shard_of;

/// A shard of a host that has died is taken within its lease and one such pause.
const LONGEST_TICK: Duration = Duration::from_millis(500);

pub struct Node {
    pub cluster: String,
    /// No other process has it, now or later.
    pub id: String,
    pub lease: Duration,
    pub shards: usize,
    pub link: Arc<Link>,
    pub spawner: Spawner,
    pub members: Mutex<Vec<Member>>,
    /// When NATS last answered.
    pub heard_at: Mutex<Instant>,
    pub wakeup: Wakeup,
}

/// Wakes the keeper.
#[derive(Default)]
pub struct Wakeup {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Wakeup {
    pub fn set(&self) {
        *self.is_set.lock() = true;
        self.changed.notify_one();
    }

    /// Returns whether it was set, and clears it.
    pub fn wait_until(&self, time: Instant) -> bool {
        let mut is_set = self.is_set.lock();
        self.changed
            .wait_while_until(&mut is_set, |is_set| !*is_set, time);
        mem::take(&mut is_set)
    }
}

impl Node {
    pub fn shard_of(&self, key: &Key) -> usize {
        shard_of(key) as usize % self.shards
    }

    /// How often leases are renewed, and owners read.
    pub fn tick(&self) -> Duration {
        (self.lease / 5).min(LONGEST_TICK)
    }

    pub fn stage(&self) -> Stage {
        self.link.engine.shared.stage()
    }

    pub fn hears_nats(&self) -> bool {
        self.heard_at.lock().elapsed() < self.lease
    }

    /// Has all processes read the owners now. One that misses this reads them at its next tick.
    pub fn announce_change(&self) {
        if self.link.is_connected() {
            let (client, subject) = (
                self.link.client.clone(),
                wire::changes_subject(&self.cluster),
            );
            self.spawner
                .runtime
                .spawn(async move { _ = client.publish(subject, Default::default()).await });
        }
    }

    /// Runs on the bridge's thread until that ends, and wakes the keeper for what it must not wait a tick for.
    pub async fn watch(self: Arc<Self>) {
        let changes = async {
            if let Ok(mut changes) = self
                .link
                .client
                .subscribe(wire::changes_subject(&self.cluster))
                .await
            {
                while changes.next().await.is_some() {
                    self.wakeup.set();
                }
            }
        };
        // A connection that has gone silent counts as connected for minutes.
        let probes = async {
            while self.stage() < Stage::Closed {
                if self.link.is_connected()
                    && matches!(
                        tokio::time::timeout(self.lease, round_trip(&self.link.client)).await,
                        Ok(Ok(()))
                    )
                {
                    *self.heard_at.lock() = Instant::now();
                }
                tokio::time::sleep(self.tick()).await;
            }
        };
        let endings = async {
            for phase in [Phase::Leaving, Phase::Closing] {
                self.link.reached(phase).await;
                self.wakeup.set();
            }
        };
        tokio::join!(changes, probes, endings);
    }
}
