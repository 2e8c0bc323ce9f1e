//! The end of a host. Its shards are free as soon as its rows are deleted, so a shutdown waits for that.

use std::sync::Arc;

use qb_macros::actor;

use super::node::{Node, Progress};
use crate::scheduler::{Stage, Tier};

/// A shutdown stops it after all entities.
#[actor]
pub struct Departure(Arc<Node>);

#[actor]
impl Departure {
    pub fn spawn(node: Arc<Node>) {
        let slot = node.engine.reserve().in_tier(Tier::Service);
        slot.spawn(|| Self(node));
    }

    #[on_stop]
    async fn leave(&mut self) {
        // Otherwise only its core has failed, and the host goes on.
        if self.0.stage() != Stage::Running {
            self.0.advance(Progress::Ending);
            self.0.progress.closed().await;
        }
    }
}
