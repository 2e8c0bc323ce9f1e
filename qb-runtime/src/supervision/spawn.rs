//! Spawning under a policy.

use std::rc::Rc;
use std::sync::Arc;

use super::policy::Restart;
use super::supervisor::{Membership, supervisor};
use crate::actor::{Actor, ActorValue, Addr, Ctx, EngineHandle, Slot};
use crate::outcome::ActorId;
use crate::raw::Pooled;
use crate::scheduler::{Core, CoreSlot, RestartGroup, Supervisor, run_now_or_on_core_of};

fn construct_with<A: Actor>(mut factory: impl FnMut() -> A + 'static) -> impl FnMut(&CoreSlot) {
    move |slot| slot.value.put(Pooled::new(ActorValue(factory())))
}

/// If the parent has ended, the child gets a restart group of its own.
fn restart_group_of(core: Option<&Core>, parent: ActorId) -> Arc<RestartGroup> {
    let slot = core.and_then(|core| core.slots().get(parent));
    slot.map(|slot| slot.extend().links().restart_group())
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

    /// `wrap` may decorate the actor's supervisor, as a pool does.
    pub(crate) fn supervise_through(
        mut self,
        wrap: impl FnOnce(Rc<dyn Supervisor>) -> Rc<dyn Supervisor> + Send + 'static,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        let addr = self.addr();
        let Some(parent) = self.options().parent else {
            let group = self.engine.restart_group.clone();
            return self.supervise_in(group, wrap, policy, factory);
        };
        run_now_or_on_core_of(parent, move |core| {
            self.supervise_in(restart_group_of(core, parent), wrap, policy, factory);
        });
        addr
    }

    fn supervise_in(
        self,
        group: Arc<RestartGroup>,
        wrap: impl FnOnce(Rc<dyn Supervisor>) -> Rc<dyn Supervisor> + Send + 'static,
        policy: Restart,
        factory: impl FnMut() -> A + Send + 'static,
    ) -> Addr<A> {
        let membership = Membership::new(group);
        self.install(move |core, slot| {
            let supervisor = wrap(supervisor(policy, membership, construct_with(factory)));
            core.supervisors().insert(slot, supervisor.clone());
            supervisor.build(core, core.slots().id_of(slot), slot);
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
            let (id, slot) = core.insert_child::<ActorValue<B>>(self.id());
            let membership = Membership::new(restart_group_of(Some(core), self.id()));
            core.supervisors().insert(
                slot,
                supervisor(policy, membership, construct_with(factory)),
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
