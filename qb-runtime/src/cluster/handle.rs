//! The handle to a cluster.

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Once, mpsc};

use parking_lot::Mutex;

use super::keeper::Duty;
use super::member::Member;
use super::node::Node;
use crate::database::Store;
use crate::entity::EntitySet;

/// This process's part in entities that are spread over many. Its clones are the same, and any thread may hold one.
///
/// A host leaves, and hands its share over, when its engine shuts down or its bridge is dropped. Dropping this handle
/// changes nothing.
///
/// # Example
/// ```no_run
/// use qb_runtime::nats::Bridge;
/// use qb_runtime::prelude::*;
/// use qb_runtime::{Cluster, Store};
///
/// #[actor]
/// struct Counter(u64);
///
/// #[actor(durable = self.0)]
/// impl Counter {
///     #[call(wire)]
///     fn add(&mut self, n: u64) -> u64 {
///         self.0 += n;
///         self.0
///     }
/// }
///
/// # fn main() -> Result<(), qb_runtime::BoxError> {
/// let engine = Engine::builder().start()?;
/// let bridge = Bridge::connect(&engine, "nats://127.0.0.1:4222")?;
/// let store = Store::postgres("postgres://app@127.0.0.1/app")?;
/// let cluster = Cluster::builder("app").join(&bridge, &store)?;
/// let counters = engine.entities("counters").cluster(&cluster).start(|_me| Counter(0))?;
/// println!("{}", counters.get("visits").add(1).wait()?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Cluster(pub(super) Arc<Inner>);

/// Entities, with the type of their actor.
type Started = (TypeId, Arc<EntitySet>);

pub struct Inner {
    pub node: Arc<Node>,
    pub store: Store,
    pub duties: mpsc::Sender<Duty>,
    pub started: Mutex<HashMap<Arc<str>, Started>>,
    /// Two threads that want the same entities take turns, so that the second finds the first's.
    pub starting: Mutex<()>,
    pub departure: Once,
}

impl Cluster {
    /// The processes that host any entities, oldest first, as Postgres last listed them. That is read twice a second.
    pub fn members(&self) -> Vec<Member> {
        self.0.node.members.lock().clone()
    }

    /// What members, errors and logs call this process. It is new at each join.
    pub fn id(&self) -> &str {
        &self.0.node.id
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({}, as {})", self.0.node.cluster, self.id())
    }
}
