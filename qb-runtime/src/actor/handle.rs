use std::fmt;
use std::sync::Arc;

use super::addr::Addr;
use super::ctx::Ctx;
use super::traits::Actor;
use super::value::ActorValue;
use crate::scheduler::{Core, Shared};

/// A way to a running engine that any thread may hold. It does not keep the engine running.
///
/// An actor that is spawned once the engine is shutting down is never built: its address gives only dead letters.
#[derive(Clone)]
pub struct EngineHandle {
    pub(crate) shared: Arc<Shared>,
}

impl EngineHandle {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared }
    }

    /// Another handle to the same engine.
    #[must_use]
    pub fn handle(&self) -> Self {
        self.clone()
    }

    /// The number of cores.
    pub fn cores(&self) -> usize {
        self.shared.ports.len()
    }

    /// Spawns an actor on the next core in turn.
    pub fn spawn<A: Actor + Send>(&self, actor: A) -> Addr<A> {
        self.reserve().spawn(|| actor)
    }

    /// Spawns an actor that `factory` builds on the core with that index. The actor need not be `Send`.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn spawn_on<A: Actor>(
        &self,
        core: usize,
        factory: impl FnOnce() -> A + Send + 'static,
    ) -> Addr<A> {
        self.reserve_on(core).spawn(factory)
    }

    /// Starts the shutdown that [`Engine::shutdown`](crate::Engine::shutdown) describes, and does not wait for it.
    pub fn begin_shutdown(&self) {
        self.shared.begin_shutdown();
    }
}

impl fmt::Debug for EngineHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineHandle")
            .field("cores", &self.cores())
            .field("stage", &self.shared.stage())
            .finish()
    }
}

impl<A> Ctx<A> {
    /// A handle to this actor's engine. What it spawns is not a child of this actor.
    pub fn engine(&self) -> EngineHandle {
        Core::running(|core| EngineHandle::new(core.shared().clone()))
    }

    /// Spawns a child on this core. It need not be `Send`.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// #[actor]
    /// struct Parent;
    ///
    /// #[actor]
    /// impl Parent {
    ///     #[on]
    ///     fn get(&self, _: Get, ctx: &mut Ctx<Self>) -> impl Ask<Reply = u64> {
    ///         let child = ctx.spawn(Counter(7));
    ///         child.ask(Get)
    ///     }
    /// }
    ///
    /// assert_eq!(engine.spawn(Parent).ask(Get).wait()?, 7);
    #[doc = end_example!()]
    #[inline]
    pub fn spawn<B: Actor>(&mut self, actor: B) -> Addr<B> {
        Addr::new(Core::running(|core| {
            core.spawn_child(self.id(), ActorValue(actor))
        }))
    }

    /// Spawns a child that `factory` builds on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn spawn_on<B: Actor>(
        &mut self,
        core: usize,
        factory: impl FnOnce() -> B + Send + 'static,
    ) -> Addr<B> {
        self.reserve_on(core).spawn(factory)
    }
}
