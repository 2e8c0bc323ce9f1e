//! What a snapshot says of stores and clusters. Their layers fill it in. `T` is text, which a reader may escape.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::scheduler::Shared;

/// A store that an engine's entities use.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct StoreInfo<T = String> {
    /// Where it is. It has no password.
    pub place: T,
    /// How long the last commit took.
    pub commit_seconds: f64,
    /// Why commits fail, or why `entities` is out of date.
    pub error: Option<T>,
    /// The entities that this engine runs on it.
    pub entities: Vec<EntitiesInfo<T>>,
}

/// What waits in a store for the entities of one name, on all hosts. Each count stops at 10,000.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct EntitiesInfo<T = String> {
    /// Their name.
    pub name: T,
    /// Stored events and reminders whose time has come.
    pub due: u64,
    /// The key of the oldest of those that were counted, and for how many seconds that has been due.
    pub oldest_due: Option<(T, f64)>,
    /// Events from other entities that have failed, or wait behind one that has.
    pub blocked: u64,
    /// Events whose wire name the program has no handler for.
    pub unhandled: u64,
    /// Events that have been set aside.
    pub set_aside: u64,
    /// One of those.
    pub set_aside_example: Option<EventInfo<T>>,
    /// Runs of workflows that have a step at work.
    pub active_runs: u64,
    /// Runs that wait for an entity, a timer or a condition.
    pub waiting_runs: u64,
    /// Runs with a step that has failed five times or more.
    pub failing_runs: u64,
    /// Runs that cannot go on with this code.
    pub paused_runs: u64,
    /// The runs of a few keys for each status but active, those that are paused or failing first.
    pub runs: Vec<RunInfo<T>>,
}

/// A stored event or a reminder.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct EventInfo<T = String> {
    /// Its number in the store.
    pub id: i64,
    /// Of the entity that it is for.
    pub key: T,
    /// Its wire name.
    pub event: T,
    /// Its first 4,096 characters.
    pub json: T,
    /// `ready`, `timed`, `behind`, `postponed`, `unknown`, `halted` or `given_up`.
    pub status: T,
    /// The entity that sent it.
    pub sender: Option<T>,
    /// Its name, if it is a reminder.
    pub reminder: Option<T>,
    /// If it is `timed`. It is negative once that time has passed.
    pub due_in_seconds: Option<f64>,
    /// How often its handler has failed.
    pub tries: u32,
    /// Its last failure, if it has been set aside.
    pub cause: Option<T>,
}

/// A run of a workflow that has not ended.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct RunInfo<T = String> {
    /// Of its entity.
    pub key: T,
    /// Its number among that entity's runs.
    pub id: u64,
    /// The workflow's wire name.
    pub workflow: T,
    /// `active`, `waiting`, `failing` or `paused`.
    pub status: T,
    /// Since it began.
    pub age_seconds: f64,
    /// Whether it has been cancelled, and is being undone.
    pub is_cancelled: bool,
    /// The step that is failing or paused, or else the first that has not ended.
    pub step: Option<T>,
    /// Why it is failing or paused.
    pub cause: Option<T>,
    /// In the order in which they began. Only [`Store::inspect`](crate::Store::inspect) fills it in.
    pub steps: Vec<StepInfo<T>>,
}

/// One step of a run.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct StepInfo<T = String> {
    /// Its name.
    pub name: T,
    /// `step`, `update`, `sleep`, `until` or `timeout`.
    pub kind: T,
    /// How many of its tries have failed.
    pub failures: u32,
    /// The entity that its request is stored for, until that has answered.
    pub waits_for: Option<T>,
    /// Its answer as JSON, once it has one.
    pub answer: Option<T>,
    /// The error that it has ended with.
    pub error: Option<T>,
}

/// A cluster that an engine has joined.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct ClusterInfo<T = String> {
    /// Its name.
    pub name: T,
    /// Oldest first.
    pub hosts: Vec<HostInfo<T>>,
}

/// One host of a cluster.
#[derive(Clone, Debug)]
#[cfg_attr(
    any(feature = "console", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
#[non_exhaustive]
pub struct HostInfo<T = String> {
    /// What errors and logs call it.
    pub id: T,
    /// Summed over the entities that it hosts.
    pub shards: u64,
    /// Whether it is giving them away.
    pub is_leaving: bool,
    /// Whether it is the engine that was asked.
    pub is_this: bool,
}

/// `None` once what it describes is gone. It waits for a moment at most.
type Describe<T> = Arc<dyn Fn() -> Option<T> + Send + Sync>;

/// One engine's stores, or its clusters.
pub struct Described<T>(Mutex<Vec<Describe<T>>>);

impl<T> Default for Described<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: 'static> Described<T> {
    #[cfg(feature = "store")]
    pub fn add(engine: &Shared, describe: impl Fn() -> Option<T> + Send + Sync + 'static) {
        engine.extension::<Self>().0.lock().push(Arc::new(describe));
    }

    pub(super) fn read(engine: &Shared) -> Vec<T> {
        let all = engine.extension::<Self>().0.lock().clone();
        all.iter().filter_map(|describe| describe()).collect()
    }
}
