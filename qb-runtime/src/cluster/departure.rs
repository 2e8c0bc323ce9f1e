//! The end of a host. Its shards are free as soon as its row is deleted, so a shutdown waits for that.

use std::sync::Arc;

use qb_macros::actor;
use tokio::sync::watch;

use super::node::Node;
use crate::scheduler::{Stage, Tier};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Serving,
    /// It has handed over what it could. The rest serves only this process, while that drains.
    Retired,
    /// Its entities have stopped, or must.
    Ending,
}

pub fn advance(progress: &watch::Sender<Progress>, to: Progress) {
    progress.send_if_modified(|now| std::mem::replace(now, to.max(*now)) < to);
}

/// A shutdown stops it after all entities.
#[actor]
pub struct Departure {
    node: Arc<Node>,
    /// The keeper and the inbound task each have a receiver until they are done.
    progress: watch::Sender<Progress>,
}

#[actor]
impl Departure {
    pub fn spawn(node: Arc<Node>, progress: watch::Sender<Progress>) {
        let slot = node.link.engine.reserve().in_tier(Tier::Service);
        slot.spawn(|| Self { node, progress });
    }

    #[on_stop]
    async fn leave(&mut self) {
        // Otherwise only its core has failed, and the host goes on.
        if self.node.stage() != Stage::Running {
            advance(&self.progress, Progress::Ending);
            self.node.wakeup.set();
            self.progress.closed().await;
        }
    }
}
