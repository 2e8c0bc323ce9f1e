use std::fmt;
use std::sync::Arc;

use super::{Actor, Addr};
use crate::scheduler::Shared;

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
