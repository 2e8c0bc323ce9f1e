use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::actor_info::ActorInfo;
use super::sampler::Window;
use super::snapshot::Snapshot;
use super::survey::Survey;
use crate::actor::EngineHandle;
use crate::ask::{Answer, Ask, Delegated};
use crate::outcome::{ActorId, AskError, AskErrorKind};
use crate::scheduler::Shared;
use crate::sys::BlockingPool;

/// Apart from the pool of `ask::blocking`, whose threads may be the very trouble.
static POOL: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::new("qb-inspect", 16));
const WINDOW: Window = Window {
    length: Duration::from_millis(50),
    pause: Duration::from_millis(1),
};

impl EngineHandle {
    /// An ask for a snapshot of the engine. It is answered even if a core is blocked, and fails once the engine has ended.
    ///
    /// It samples the cores for 50 ms, and then they count what they hold, in slices of half a millisecond.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.started().wait()?;
    /// let snapshot = engine.inspect().wait()?;
    /// assert_eq!(snapshot.actors()[0].name(), "Counter");
    /// println!("{snapshot}");
    #[doc = end_example!()]
    pub fn inspect(&self) -> impl Ask<Reply = Snapshot> + use<> {
        self.survey(None, |survey, engine| Ok(survey.snapshot(engine)))
    }

    /// Like [`inspect`](Self::inspect), for one actor. It fails as `Gone` if this engine has no such actor.
    pub fn inspect_actor(&self, id: ActorId) -> impl Ask<Reply = ActorInfo> + use<> {
        self.survey(Some(id), move |survey, engine| {
            let core = engine
                .ports
                .iter()
                .position(|port| port.number == id.port());
            core.and_then(|core| survey.actor(engine, id, core))
                .ok_or_else(|| {
                    let why = format!("found no actor {id}: it has ended, or is another engine's");
                    AskError::explained(AskErrorKind::Gone, why)
                })
        })
    }

    fn survey<T: Send + 'static>(
        &self,
        wanted: Option<ActorId>,
        read: impl FnOnce(Survey, &Shared) -> Result<T, AskError> + Send + 'static,
    ) -> Delegated<T> {
        let engine = self.shared.clone();
        let start = move |answer: Answer<T>| {
            if engine.simulation.is_some() {
                let same = Arc::clone(&engine);
                let finish = move |survey| answer.send(read(survey, &same));
                return Survey::simulate(&engine, wanted, finish);
            }
            let started = POOL.run(Box::new(move || {
                if let Some(survey) = Survey::take(&engine, WINDOW, wanted) {
                    answer.send(read(survey, &engine));
                }
            }));
            if let Err(error) = started {
                tracing::warn!(target: "qb", %error, "a snapshot got no helper thread");
            }
        };
        Delegated {
            near: self.shared.ports[0].own_id(),
            what: "a snapshot",
            start: Box::new(start),
        }
    }
}
