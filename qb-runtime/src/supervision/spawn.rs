//! Spawning under a policy.

use std::rc::Rc;
use std::sync::Arc;

use super::Restart;
use super::supervisor::{Construct, Guardian, Membership};
use crate::actor::{Actor, Addr, Body, Ctx, EngineHandle, Slot};
use crate::outcome::ActorId;
use crate::raw::Pooled;
use crate::scheduler::{Core, Current, Family, Supervisor, errand};

fn construct_with<A: Actor>(mut factory: impl FnMut() -> A + 'static) -> Construct {
    Box::new(move |slot| slot.body.put(Pooled::new(Body(factory()))))
}

/// A parent that has ended has a family that nobody else is in.
fn family_of(core: Option<&Core>, parent: ActorId) -> Arc<Family> {
    let slot = core.and_then(|core| core.slot(parent));
    slot.map(|slot| {
        slot.ensure_extra()
            .family
            .borrow_mut()
            .get_or_insert_default()
            .clone()
    })
    .unwrap_or_default()
}

impl<A: Actor> Slot<A> {
    /// Builds the actor with `factory` on its core, and again whenever `policy` restarts it.
    pub fn supervise(
        self,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        self.supervise_through(|supervisor| supervisor, policy, factory)
    }

    /// `wrap` may put something of its own between the core and the actor's supervisor.
    pub(crate) fn supervise_through(
        mut self,
        wrap: impl FnOnce(Rc<dyn Supervisor>) -> Rc<dyn Supervisor> + Send + 'static,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        let addr = self.addr();
        let Some(parent) = self.origin().parent else {
            let family = self.engine.family.clone();
            return self.supervise_in(family, wrap, policy, factory);
        };
        let from_parents_core = move |core: Option<&Core>| {
            self.supervise_in(family_of(core, parent), wrap, policy, factory);
        };
        Current::with(|core| match core {
            Some(core) if core.port.number == parent.port() => from_parents_core(Some(core)),
            _ => errand(parent, from_parents_core),
        });
        addr
    }

    fn supervise_in(
        self,
        family: Arc<Family>,
        wrap: impl FnOnce(Rc<dyn Supervisor>) -> Rc<dyn Supervisor> + Send + 'static,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        let membership = Membership::join(family, self.addr().id(), policy);
        self.install(move |core, slot| {
            Guardian::install(slot, policy, membership, construct_with(factory));
            if let Some(supervisor) = slot.supervisor().map(wrap) {
                slot.ensure_extra()
                    .supervisor
                    .replace(Some(supervisor.clone()));
                supervisor.build(core, core.id_of(slot), slot);
            }
        })
    }
}

impl EngineHandle {
    /// Spawns a supervised actor on the next core in turn. `factory` builds it there, at the start and at each restart.
    pub fn supervise<A: Actor>(
        &self,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        self.reserve().supervise(policy, factory)
    }

    /// Spawns a supervised actor on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn supervise_on<A: Actor>(
        &self,
        core: usize,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        self.reserve_on(core).supervise(policy, factory)
    }
}

impl<A> Ctx<A> {
    /// Spawns a supervised child on this core. `factory` builds it, at the start and at each restart.
    pub fn supervise<B: Actor>(
        &mut self,
        policy: Restart,
        factory: impl FnMut() -> B + 'static,
    ) -> Addr<B> {
        Core::running(|core| {
            let (id, slot) = core.open_child::<Body<B>>(self.id());
            Guardian::install(
                slot,
                policy,
                Membership::join(family_of(Some(core), self.id()), id, policy),
                construct_with(factory),
            );
            core.start_later(id, slot);
            Addr::new(id)
        })
    }

    /// Spawns a supervised child on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn supervise_on<B: Actor>(
        &mut self,
        core: usize,
        policy: Restart,
        factory: impl FnMut() -> B + Send + 'static,
    ) -> Addr<B> {
        self.reserve_on(core).supervise(policy, factory)
    }
}
