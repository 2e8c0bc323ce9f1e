//! Connects one `Entities` to a cluster, as a host or to ask.

use std::any::TypeId;
use std::sync::{Arc, mpsc};

use super::courier::Command;
use super::departure::Departure;
use super::handle::Cluster;
use super::holdings::Holdings;
use super::hosting::Hosting;
use super::inbound::Hosted;
use super::job::Outstanding;
use super::keeper::{Duty, Guards};
use super::node::Name;
use super::router::ClusterRouter;
use crate::actor::Actor;
use crate::database::Client;
use crate::durable;
use crate::entity::{Attached, Backing, Entities, EntitiesBuilder, EntitiesError, EntitySet};
use crate::outcome::BoxError;
use crate::scheduler::Shared;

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
        self.options.backing = Some(Backing {
            store: cluster.0.store.id(),
            attach: Box::new(move |engine: &Arc<Shared>, set| {
                if !Arc::ptr_eq(engine, &cluster.0.node.engine.shared) {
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
        let builder = self.0.node.engine.entities(name);
        builder
            .backed_by(self, Self::only_ask::<A>)
            .start(|_| unreachable!("a process without shards wakes no entity"))
    }

    fn only_ask<A: Actor>(&self, set: &Arc<EntitySet>) -> Result<Attached, BoxError> {
        durable::Catalog::install(
            set,
            &self.0.store,
            durable::format::<A>(),
            &self.0.node.engine.shared,
        );
        let router = self.route(set);
        let name = router.name.clone();
        self.0.store.listen(
            set.name.clone(),
            Arc::downgrade(&(router as Arc<dyn Client>)),
        );
        let (cluster, set) = (self.clone(), set.clone());
        Ok(Attached {
            make_storage: None,
            begin: Box::new(move || cluster.begin::<A>(set, name, None)),
        })
    }

    fn host<A: Actor>(&self, set: &Arc<EntitySet>) -> Result<Attached, BoxError> {
        let (node, store, format) = (
            self.0.node.clone(),
            self.0.store.clone(),
            durable::format::<A>(),
        );
        if node.transport.is_closing() {
            return Err(crate::nats::CLOSED.into());
        }
        let name = self.route(set).name.clone();
        let (attached, attachment) = durable::attach(
            &store,
            &node.engine.shared,
            set,
            format,
            Some(&node.cluster),
        )?;
        let (cluster, set) = (self.clone(), set.clone());
        let begin = move || {
            cluster
                .0
                .departure
                .call_once(|| Departure::spawn(node.clone()));
            node.command(Command::Host(Hosted {
                name: name.clone(),
                set: set.clone(),
                store,
                format,
                _awaited: (node.transport.delay_closing(), node.progress.subscribe()),
            }));
            let hosting = Hosting::new(
                name.clone(),
                set.directories.clone(),
                attachment,
                format.wire_names(),
            );
            durable::fill_in_background(&set);
            cluster.begin::<A>(set, name, Some((hosting, Guards::new(&node))));
        };
        Ok(Attached {
            begin: Box::new(begin),
            ..attached
        })
    }

    fn route(&self, set: &EntitySet) -> Arc<ClusterRouter> {
        let node = &self.0.node;
        let name = Arc::new(Name {
            node: node.clone(),
            entities: set.name.clone(),
            directory: set.directories[0],
            holdings: Holdings::new(node.executor.clock.clone(), node.shards),
            routes: Default::default(),
            needs_scan: false.into(),
        });
        let router = Arc::new(ClusterRouter {
            name,
            outstanding: Outstanding::new(&set.directories),
        });
        set.router.get_or_init(|| router.clone());
        router
    }

    fn begin<A: Actor>(
        &self,
        set: Arc<EntitySet>,
        name: Arc<Name>,
        hosting: Option<(Hosting, Guards)>,
    ) {
        let (node, (is_starting, has_started)) = (&self.0.node, mpsc::channel());
        // If the keeper has ended, so has the engine or the bridge, and every event says so.
        _ = self.0.duties.send(Duty {
            name,
            hosting,
            is_starting,
        });
        node.wakeup.set();
        // A simulated keeper runs on this thread.
        if node.engine.shared.simulation.is_none() {
            _ = has_started.recv();
        }
        self.0
            .started
            .lock()
            .insert(set.name.clone(), (TypeId::of::<A>(), set));
    }
}
