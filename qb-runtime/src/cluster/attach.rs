//! Connects one `Entities` to a cluster, as a host or to ask.

use std::any::TypeId;
use std::sync::{Arc, mpsc};

use tokio::sync::{mpsc::unbounded_channel, watch};

use super::departure::{Departure, Progress};
use super::handle::Cluster;
use super::holdings::Holdings;
use super::hosting::Hosting;
use super::inbound::{self, Inbound};
use super::job::Load;
use super::keeper::Duty;
use super::outbound::{Outbound, Paths};
use super::router::ClusterRouter;
use crate::actor::Actor;
use crate::durable;
use crate::entity::{Attached, Backing, Entities, EntitiesBuilder, EntitiesError, EntitySet};
use crate::nats::CLOSED;
use crate::outcome::BoxError;
use crate::scheduler::Shared;
use crate::store::{Client, shared_claim};

type Attach = fn(&Cluster, &Arc<EntitySet>) -> Result<Attached, BoxError>;

impl<A: Actor> EntitiesBuilder<A> {
    /// Makes this process a host of the entities, which keep their state in the cluster's store.
    ///
    /// Their actor has `#[actor(durable = self.field)]`, and only events with a wire name reach them.
    pub fn cluster(self, cluster: &Cluster) -> Self {
        self.backed_by(cluster, Cluster::host::<A>)
    }

    fn backed_by(mut self, cluster: &Cluster, attach: Attach) -> Self {
        let cluster = cluster.clone();
        self.backing = Some(Backing {
            store: cluster.0.store.id(),
            attach: Box::new(move |engine: &Arc<Shared>, set| {
                if !Arc::ptr_eq(engine, &cluster.0.node.link.engine.shared) {
                    return Err("the cluster was joined with the bridge of another engine: join with one of this engine".into());
                }
                attach(&cluster, set)
            }),
        });
        self
    }
}

impl Cluster {
    /// The entities of this name, for a process that asks them and need not host them. Their hosts may start later.
    ///
    /// # Errors
    /// If the actor is not durable, or the engine is shutting down or has other entities of this name.
    pub fn entities<A: Actor>(&self, name: &str) -> Result<Entities<A>, EntitiesError> {
        let _turn = self.0.starting.lock();
        if let Some((_, set)) = self
            .0
            .started
            .lock()
            .get(name)
            .filter(|(actor, _)| *actor == TypeId::of::<A>())
        {
            return Ok(Entities::new(set.clone()));
        }
        let builder = self.0.node.link.engine.entities(name);
        builder
            .backed_by(self, Self::only_ask::<A>)
            .start(|_| unreachable!("a process without shards wakes no entity"))
    }

    fn only_ask<A: Actor>(&self, set: &Arc<EntitySet>) -> Result<Attached, BoxError> {
        let router = self.route(set);
        let paths = router.paths.clone();
        self.0.store.listen(
            set.name.clone(),
            Arc::downgrade(&(router as Arc<dyn Client>)),
        );
        let (cluster, set) = (self.clone(), set.clone());
        Ok(Attached {
            make_storage: None,
            begin: Box::new(move || cluster.begin::<A>(set, paths, None)),
        })
    }

    fn host<A: Actor>(&self, set: &Arc<EntitySet>) -> Result<Attached, BoxError> {
        let (node, store) = (&self.0.node, &self.0.store);
        let paths = self.route(set).paths.clone();
        let (format, for_scans) = (durable::format::<A>(), paths.clone());
        let share = shared_claim(Box::new(move |shard| {
            for_scans
                .holdings
                .holds(shard as usize % for_scans.node.shards)
        }));
        let (attached, attachment) =
            durable::attach(store, &node.link.engine.shared, set, format, Some(share))?;
        store.leases(&node.cluster)?.create_shards(&set.name)?;
        let (tell, subscribed) = mpsc::channel();
        let subscriber = paths.clone();
        node.spawner
            .runtime
            .spawn(async move { _ = tell.send(inbound::subscribe(&subscriber).await) });
        let messages = subscribed.recv().unwrap_or_else(|_| Err(CLOSED.into()))?;
        let (cluster, set) = (self.clone(), set.clone());
        let begin = move || {
            let (node, progress) = (&cluster.0.node, watch::Sender::new(Progress::Serving));
            let inbound = Inbound::new(
                paths.clone(),
                set.clone(),
                cluster.0.store.clone(),
                format.handlers,
                progress.subscribe(),
            );
            let delay = node.spawner.delay_closing();
            node.spawner.runtime.spawn(async move {
                inbound.run(messages).await;
                drop(delay);
            });
            Departure::spawn(node.clone(), progress.clone());
            let hosting = Hosting::new(
                paths.clone(),
                set.directories.clone(),
                attachment,
                format.wire_names(),
                progress,
            );
            cluster.begin::<A>(set, paths, Some(hosting));
        };
        Ok(Attached {
            begin: Box::new(begin),
            ..attached
        })
    }

    fn route(&self, set: &EntitySet) -> Arc<ClusterRouter> {
        let (node, (commands, received)) = (&self.0.node, unbounded_channel());
        let paths = Arc::new(Paths {
            node: node.clone(),
            entities: set.name.clone(),
            directory: set.directories[0],
            holdings: Holdings::new(node.shards),
            routes: Default::default(),
            commands,
        });
        node.spawner
            .runtime
            .spawn(Outbound::run(paths.clone(), received));
        let router = Arc::new(ClusterRouter {
            paths,
            load: Load::new(set.directories.clone()),
        });
        set.router.get_or_init(|| router.clone());
        router
    }

    /// Returns once the keeper has tried to read the owners, and to take a host's share of the free shards.
    fn begin<A: Actor>(&self, set: Arc<EntitySet>, paths: Arc<Paths>, hosting: Option<Hosting>) {
        let (is_starting, has_started) = mpsc::channel();
        // If the keeper has ended, so has the engine or the bridge, and every event says so.
        _ = self.0.duties.send(Duty {
            paths,
            hosting,
            is_starting: Some(is_starting),
        });
        self.0.node.wakeup.set();
        _ = has_started.recv();
        self.0
            .started
            .lock()
            .insert(set.name.clone(), (TypeId::of::<A>(), set));
    }
}
