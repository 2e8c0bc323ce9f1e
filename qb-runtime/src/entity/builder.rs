//! Starting entities.

use std::any::type_name;
use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::directory::Storage;
use super::handle::{Entities, Entity};
use super::key::MAX_KEY_BYTES;
use super::registry::Registry;
use super::reserved::{Reservation, ReservedEntities};
use super::set::EntitySet;
use crate::actor::{Actor, EngineHandle};
use crate::ask::Backoff;
use crate::outcome::{ActorId, BoxError, short_name};
use crate::scheduler::{Shared, Stage};

const RETRY: Backoff = Backoff::exponential(Duration::from_millis(100), Duration::from_secs(300));

/// Settings for entities of type `A`, from [`EngineHandle::entities`].
#[must_use = "entities do not exist until `start` is called"]
pub struct EntitiesBuilder<A> {
    pub(crate) options: Options,
    actor: PhantomData<fn(A) -> A>,
}

/// All that a builder holds. It is not generic, so that starting entities is compiled once.
pub struct Options {
    actor: &'static str,
    is_durable: bool,
    pub(super) engine: Arc<Shared>,
    name: Arc<str>,
    pub(super) idle: Duration,
    pub(super) max_awake: Option<usize>,
    pub(super) capacity: Option<usize>,
    pub(super) watchdog: Option<Duration>,
    pub(crate) retry: Backoff,
    pub(crate) remember: Duration,
    pub(crate) backing: Option<Backing>,
}

/// Makes the storage of the directory with this id, on its core.
type MakeStorage = Arc<dyn Fn(ActorId) -> Box<dyn Storage> + Send + Sync>;

type Attach =
    Box<dyn Fn(&Arc<Shared>, &Arc<EntitySet>) -> Result<Attached, BoxError> + Send + Sync>;

/// A store, as far as this layer knows it.
pub struct Backing {
    pub store: u64,
    pub attach: Attach,
}

pub struct Attached {
    /// `None` in a process that only asks.
    pub make_storage: Option<MakeStorage>,
    /// Is called once the directories exist.
    pub begin: Box<dyn FnOnce() + Send>,
}

impl EngineHandle {
    /// Begins to set up actors that are known by a key. Logs, errors and a store know them by `name`.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let counters = engine
    ///     .entities("counters")
    ///     .idle(std::time::Duration::from_secs(60))
    ///     .max_awake(10_000)
    ///     .start(|me| Counter(me.key().as_str().len() as u64))?;
    /// assert_eq!(counters.get("four").ask(Get).wait()?, 4);
    #[doc = end_example!()]
    pub fn entities<A: Actor>(&self, name: &str) -> EntitiesBuilder<A> {
        let options = Options {
            actor: type_name::<A>(),
            is_durable: A::PERSISTENCE.is_some(),
            engine: self.shared.clone(),
            name: name.into(),
            idle: Duration::from_secs(120),
            max_awake: None,
            capacity: A::CAPACITY,
            watchdog: None,
            retry: RETRY,
            remember: Duration::from_secs(24 * 60 * 60),
            backing: None,
        };
        EntitiesBuilder {
            options,
            actor: PhantomData,
        }
    }
}

impl<A: Actor> EntitiesBuilder<A> {
    /// An entity goes to sleep when it has had no input but its own timers for this long. The default is two minutes.
    pub fn idle(mut self, idle: Duration) -> Self {
        self.options.idle = idle;
        self
    }

    /// Beyond this many, the least recently used of those that are idle go to sleep. Each core has an even share, of
    /// at least one. The default is 100,000.
    ///
    /// # Panics
    /// If `max_awake` is zero.
    #[track_caller]
    pub fn max_awake(mut self, max_awake: usize) -> Self {
        assert!(
            max_awake > 0,
            "with `max_awake(0)` no entity could handle an event: give at least 1"
        );
        self.options.max_awake = Some(max_awake);
        self
    }

    /// How many events may wait for each entity, in place of its type's `capacity`. More are `Overloaded` dead letters.
    ///
    /// # Panics
    /// If `capacity` is zero.
    #[track_caller]
    pub fn capacity(mut self, capacity: usize) -> Self {
        assert!(
            capacity > 0,
            "a capacity of 0 would refuse every event: give at least 1"
        );
        self.options.capacity = Some(capacity);
        self
    }

    /// Fails an entity whose async handler or async start runs for longer than `limit`, as
    /// [`Restart::watchdog`](crate::Restart::watchdog) does. Without it, one that has run for 5 minutes is reported once,
    /// and goes on.
    pub fn watchdog(mut self, limit: Duration) -> Self {
        self.options.watchdog = Some(limit);
        self
    }

    /// Starts the entities. `factory` builds one whenever it wakes, on its core, so the actor need not be `Send`.
    ///
    /// With a store, this blocks until the store has answered.
    ///
    /// # Errors
    /// If the engine is shutting down or has entities of this name, if the actor is durable and has no store or the
    /// reverse, and if the store fails or another engine has these entities in it.
    pub fn start(
        self,
        factory: impl Fn(Entity<A>) -> A + Send + Sync + 'static,
    ) -> Result<Entities<A>, EntitiesError> {
        self.reserve()?.start(factory)
    }

    /// Gives the entities' handle before they start, so that two kinds can know each other. Events wait for the start.
    ///
    /// # Errors
    /// As [`start`](Self::start).
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let reserved = engine.entities("counters").reserve()?;
    /// let counters = reserved.entities();
    /// counters.get(1).send(Add(2));
    /// reserved.start(|_me| Counter(0))?;
    /// assert_eq!(counters.get(1).ask(Get).wait()?, 2);
    #[doc = end_example!()]
    pub fn reserve(self) -> Result<ReservedEntities<A>, EntitiesError> {
        self.options.reserve().map(ReservedEntities::new)
    }
}

impl Options {
    fn reserve(self) -> Result<Reservation, EntitiesError> {
        self.check().map_err(|why| self.error(why.into()))?;
        let directories = self
            .engine
            .ports
            .iter()
            .map(|port| port.reserve_id())
            .collect();
        let store = self.backing.as_ref().map(|backing| backing.store);
        let set = Arc::new(EntitySet::new(
            self.name.clone(),
            directories,
            store,
            self.retry,
            self.remember,
        ));
        let registry = Registry::of(&self.engine);
        if !registry.add(&set) {
            return Err(self.error("this engine has entities of that name already: clone their `Entities`, or choose another".into()));
        }
        let attached = self
            .backing
            .as_ref()
            .map(|backing| (backing.attach)(&self.engine, &set));
        let attached = attached.transpose().map_err(|cause| {
            registry.remove(&set);
            self.error(cause)
        })?;
        for &id in &set.directories {
            self.engine.names.set_lasting_label(id, self.name.clone());
        }
        Ok(Reservation::new(self, set, attached))
    }

    pub(super) fn error(&self, cause: BoxError) -> EntitiesError {
        EntitiesError {
            name: self.name.clone(),
            cause,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let actor = short_name(self.actor);
        if self.engine.stage() != Stage::Running {
            return Err("the engine is shutting down".to_owned());
        }
        if self.name.is_empty()
            || self.name.len() > MAX_KEY_BYTES
            || self.name.contains(char::is_control)
        {
            return Err(format!(
                "give a name of 1 to {MAX_KEY_BYTES} bytes, without control characters"
            ));
        }
        match (self.is_durable, self.backing.is_some()) {
            (true, false) => Err(format!(
                "`{actor}` is durable, and needs a store: add `.store(&store)`"
            )),
            (false, true) => Err(format!(
                "`{actor}` has nothing to store: put `#[actor(durable = self.field)]` on its `impl` block"
            )),
            _ => Ok(()),
        }
    }
}

impl<A> fmt::Debug for EntitiesBuilder<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EntitiesBuilder")
            .field("name", &self.options.name)
            .field("idle", &self.options.idle)
            .finish_non_exhaustive()
    }
}

/// Why entities did not start.
pub struct EntitiesError {
    name: Arc<str>,
    cause: BoxError,
}

impl fmt::Display for EntitiesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the entities {:?} cannot start: {}",
            self.name, self.cause
        )
    }
}

impl fmt::Debug for EntitiesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EntitiesError({self})")
    }
}

impl Error for EntitiesError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}
