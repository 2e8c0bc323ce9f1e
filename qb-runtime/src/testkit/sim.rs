use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use super::choices::Choices;
use super::deadlock;
use super::host_runtime::HostRuntime;
use super::recorder::Recorder;
use crate::actor::EngineHandle;
use crate::ask::{Ask, External, Run};
use crate::engine::{Builder, Engine};
#[cfg(feature = "net")]
use crate::net::simulated::Network;
use crate::outcome::{ActorId, AskError, BoxError, Cause, RunReport, Waits};
use crate::scheduler::{Core, Current, Progress, Shared, Shutdown, Stage, run_on_core_of};
use crate::sys::{Clock, Executor, Time};

/// Handlers take no time, except that cores which stay busy for this many passes let time flow, lest a timer starve.
pub(super) const TIMELESS_PASSES: u64 = 20_000;
pub(super) const TIME_PER_BUSY_PASS: Duration = Duration::from_micros(100);
/// `run` and `run_until_idle` give up after this many passes.
pub(super) const MAX_PASSES: u64 = 5_000_000;

/// An engine whose cores take turns on this thread. It derefs to an [`EngineHandle`], which spawns.
///
/// Nothing runs until [`run`](Self::run), [`run_until_idle`](Self::run_until_idle) or [`advance`](Self::advance) is
/// called. One seed always gives one run. Dropping it shuts it down.
///
/// # Example
#[doc = with_counter!()]
/// use qb_runtime::testkit::Sim;
///
/// let sim = Sim::new(7);
/// let counter = sim.spawn(Counter(0));
/// counter.send(Add(2));
/// assert_eq!(sim.run(counter.ask(Get))?, 2);
#[doc = end_example!()]
pub struct Sim {
    handle: EngineHandle,
    cores: Vec<Core>,
    pub(super) executor: Arc<Executor>,
    #[cfg(feature = "net")]
    pub(super) network: Network,
    host_runtime: HostRuntime,
    recorder: Arc<Recorder>,
    #[cfg(feature = "store")]
    pub(super) probes: super::trial::Probes,
    seed: u64,
    choices: RefCell<Choices>,
    busy_passes: Cell<u64>,
    shutdown: RefCell<Option<Shutdown>>,
    pub(super) has_closed: Cell<bool>,
}

impl Sim {
    /// A simulator with two cores.
    pub fn new(seed: u64) -> Self {
        Self::from_builder(seed, Engine::builder())
    }

    /// A simulator with this many cores.
    ///
    /// # Panics
    /// If that is zero, or more than a process can have.
    #[track_caller]
    pub fn with_cores(seed: u64, cores: usize) -> Self {
        Self::from_builder(seed, Engine::builder().cores(cores))
    }

    /// A simulator with the builder's cores (else two), hooks, `on_panic` and shutdown timeout. Its settings for
    /// threads and signals have no effect.
    ///
    /// With `Builder::tokio`, handlers run inside that runtime. What they give it runs in real time, which no seed
    /// replays: [`run`](Self::run) waits for it only when no virtual timer is left, and for 3 seconds at most.
    ///
    /// # Panics
    /// As [`with_cores`](Self::with_cores).
    #[track_caller]
    pub fn from_builder(seed: u64, mut builder: Builder) -> Self {
        let cores = builder.cores.unwrap_or(2);
        assert!(cores > 0, "a simulator needs at least one core");
        let host_runtime = HostRuntime::of(&builder);
        let recorder = Arc::new(Recorder::default());
        builder.settings.observer = Some(recorder.clone());
        let executor = Executor::new(Clock::simulated(), thread::current());
        let shared = Shared::new(cores, builder.settings, Some(executor.clone()))
            .expect("a process can have 4,095 cores at most");
        #[cfg(feature = "store")]
        shared
            .extension::<crate::database::StoreFaults>()
            .seed(seed);
        Self {
            cores: (0..cores)
                .map(|index| Core::new(shared.clone(), index))
                .collect(),
            #[cfg(feature = "store")]
            probes: super::trial::Probes::of(&shared),
            handle: EngineHandle::new(shared),
            #[cfg(feature = "net")]
            network: Network::install(seed, &executor),
            host_runtime,
            executor,
            recorder,
            seed,
            choices: RefCell::new(Choices::new(seed, cores)),
            busy_passes: Cell::new(0),
            shutdown: RefCell::default(),
            has_closed: Cell::new(false),
        }
    }

    /// The seed that this run's order is drawn from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The virtual time, as `ctx.now()` gives it.
    pub fn now(&self) -> Instant {
        self.executor.clock.now_as_instant()
    }

    /// The virtual time since the start.
    pub fn elapsed(&self) -> Duration {
        self.executor.clock.now().since(Time::default())
    }

    /// What [`Ctx::system_time`](crate::Ctx::system_time) gives now.
    pub fn system_time(&self) -> SystemTime {
        self.executor.clock.system_time()
    }

    /// Sets the system's clock forwards or back, as an operator or NTP may. [`now`](Self::now) and timers do not move.
    pub fn set_system_time(&self, time: SystemTime) {
        self.executor.clock.set_system_time(time);
        #[cfg(feature = "store")]
        crate::database::wake_writers(&self.shared);
    }

    /// Runs the cores until the ask ends, moving time on to the next timer whenever they are idle.
    ///
    /// # Errors
    /// The ask's own. If it can never end, `WouldDeadlock` with the actors that wait and what they wait for.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// let sim = qb_runtime::testkit::Sim::new(1);
    /// sim.run(ask::sleep(Duration::from_secs(3600)))?; // takes no real time
    /// assert_eq!(sim.elapsed(), Duration::from_secs(3600));
    #[doc = end_example!()]
    pub fn run<A: Ask>(&self, ask: A) -> Result<A::Reply, AskError> {
        let _inside_tokio = self.host_runtime.enter();
        let mut external =
            match External::start(ask.into_plan(), Some(self.executor.clone()), Waker::noop()) {
                Ok(external) => external,
                Err(result) => return result,
            };
        let mut result = None;
        self.run_to_end(&mut (&mut external, &mut result))?;
        result.expect("it has ended")
    }

    fn run_to_end(&self, external: &mut dyn OutsideAsk) -> Result<(), AskError> {
        self.busy_passes.set(0);
        let mut why = "did not end although the cores kept running";
        let mut idle_since = None;
        for _ in 0..MAX_PASSES {
            if external.has_ended() {
                return Ok(());
            }
            if self.step_due() {
                idle_since = None;
                self.count_busy_pass(Time::NEVER);
                continue;
            }
            let ticked = self.tick();
            match self
                .next_deadline()
                .into_iter()
                .chain(external.next_deadline())
                .min()
            {
                _ if ticked
                    && self.busy_passes.replace(self.busy_passes.get() + 1) < TIMELESS_PASSES => {}
                Some(deadline) => self.executor.clock.advance_to(deadline),
                None if ticked => {}
                None => {
                    if let Err(reason) = self.host_runtime.wait(&mut idle_since) {
                        why = reason;
                        break;
                    }
                }
            }
            if !ticked {
                self.busy_passes.set(0);
            }
        }
        let mut waits = Waits::default();
        external.list_waits(&mut waits);
        Err(deadlock::explain(waits, why, &self.cores))
    }

    /// Runs the cores until none has anything to do. Time stands still, and each `#[on_tick]` runs at least once.
    /// What is on the simulated network arrives without its delay.
    ///
    /// # Panics
    /// If the actors keep each other busy without end.
    #[track_caller]
    pub fn run_until_idle(&self) {
        self.tick();
        let became_idle = (0..MAX_PASSES).any(|_| !self.step());
        assert!(
            became_idle,
            "the actors are still busy after {MAX_PASSES} passes: use `run` or `advance` if one never rests"
        );
    }

    /// Does one thing that the seed chooses, such as one pass of one core, and returns `false` if there is none.
    ///
    /// Time stands still. When the cores are idle, the next packet on the simulated network arrives without its delay.
    pub fn step(&self) -> bool {
        let has_stepped = self.step_due();
        #[cfg(feature = "net")]
        let has_stepped = has_stepped || self.network.deliver(Time::NEVER);
        has_stepped
    }

    /// Moves time on by `duration`, stopping at each timer on the way to run what follows from it.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// # use std::time::Duration;
    /// let sim = qb_runtime::testkit::Sim::new(1);
    /// let counter = sim.spawn(Counter(0));
    /// ask::sleep(Duration::from_secs(10)).send_to(counter, |_| Add(1));
    /// sim.advance(Duration::from_secs(9));
    /// assert_eq!(sim.run(counter.ask(Get))?, 0);
    /// sim.advance(Duration::from_secs(1));
    /// assert_eq!(sim.run(counter.ask(Get))?, 1);
    #[doc = end_example!()]
    pub fn advance(&self, duration: Duration) {
        let end = self.executor.clock.now().after(duration);
        loop {
            self.busy_passes.set(0);
            self.tick();
            while self.step_due() {
                if !self.count_busy_pass(end) {
                    return;
                }
            }
            if self.executor.clock.now() >= end {
                return;
            }
            self.executor.clock.advance_to(
                self.next_deadline()
                    .map_or(end, |deadline| deadline.min(end)),
            );
        }
    }

    /// Fails the actor as if a handler had returned `error`, in order with this thread's sends to it.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let sim = qb_runtime::testkit::Sim::new(1);
    /// let counter = sim.supervise(Restart::on_failure(), || Counter(0));
    /// counter.send(Add(5));
    /// sim.fail(counter.id(), "power cut");
    /// assert_eq!(sim.run(counter.ask(Get))?, 0);
    #[doc = end_example!()]
    pub fn fail(&self, actor: ActorId, error: impl Into<BoxError>) {
        let cause = Cause::error(error.into());
        run_on_core_of(actor, move |core| {
            core.map_or((), |core| core.fail(actor, cause))
        });
    }

    /// Stops the core as an unsupervised panic would, in order with this thread's sends to it.
    ///
    /// # Panics
    /// If there is no such core.
    #[track_caller]
    pub fn fail_core(&self, core: usize) {
        let id = self.shared.port(core).own_id();
        run_on_core_of(id, move |core| {
            let Some(core) = core else { return };
            let failure = core.failure_of(
                id,
                None,
                Cause::error("the simulator failed this core".into()),
            );
            core.shared().announce_failure(&failure);
            core.shared().add_to_report(failure.clone());
            core.fail_core(&failure);
        });
    }

    /// The run so far as a [Mermaid](https://mermaid.js.org) sequence diagram: spawns, events, replies, dead letters,
    /// failures, restarts and ends. An event or a reply is drawn when it arrives.
    ///
    /// Only the last 500 steps are kept, and a note says how many came before them.
    pub fn sequence_diagram(&self) -> String {
        self.recorder.0.lock().to_string()
    }

    /// Shuts down as [`Engine::shutdown`] does, in virtual time.
    pub fn shutdown(mut self) -> RunReport {
        self.close();
        self.shared.report()
    }

    /// Ends the simulator as a power cut would: no hook runs, and no event, commit or reply gets any further.
    ///
    /// A commit that is under way has been applied or not, by the seed. A `Store::memory()` lives on for the next
    /// simulator, and carries the virtual time over. The actors are dropped, and asks that still wait fail.
    pub fn crash(&self) {
        if !self.has_closed.replace(true) {
            self.shared.begin_shutdown();
            Shutdown::close(&self.shared);
            self.cores.iter().for_each(Core::crash);
            self.executor.clear();
        }
    }

    /// Makes this share of a store's commits fail from now on, some of them after they were applied.
    ///
    /// They are tried again, so entities notice only a delay. At 1 the store is down, and they fail after ten seconds.
    ///
    /// # Panics
    /// If `rate` is not from 0 to 1.
    #[cfg(feature = "store")]
    #[track_caller]
    pub fn fail_commits(&self, rate: f64) {
        assert!(
            (0.0..=1.0).contains(&rate),
            "the rate of failed commits is {rate}: give a share from 0 to 1"
        );
        self.shared
            .extension::<crate::database::StoreFaults>()
            .set_rate(rate);
    }

    /// Makes each round trip to the store take this much virtual time. A read takes one, and a commit two. By default a
    /// read takes no time, and a commit a few milliseconds.
    #[cfg(feature = "store")]
    pub fn set_store_latency(&self, latency: Duration) {
        self.shared
            .extension::<crate::database::StoreFaults>()
            .set_latency(latency);
    }

    fn close(&mut self) {
        let _inside_tokio = self.host_runtime.enter();
        self.begin_shutdown();
        self.busy_passes.set(0);
        while self.shared.stage() != Stage::Closed {
            if self.step_due() {
                self.count_busy_pass(Time::NEVER);
            } else {
                match self.next_deadline() {
                    Some(deadline) => self.executor.clock.advance_to(deadline),
                    None => Shutdown::close(&self.shared),
                }
            }
        }
        self.close_cores();
        self.cores.clear();
    }

    /// The shutdown has ended.
    pub(super) fn close_cores(&self) {
        if !self.has_closed.replace(true) {
            self.cores.iter().for_each(Core::close);
            Shutdown::warn_if_incomplete(&self.shared);
        }
        while self.executor.run_due() {}
        self.executor.clear();
        // A `Peer` may outlive the simulator, and reads what was sent last.
        #[cfg(feature = "net")]
        while self.network.deliver(Time::NEVER) {}
    }

    /// Does one thing, chosen by the seed. Returns `false` if there is nothing to do at this time.
    pub(super) fn step_due(&self) -> bool {
        let _inside_tokio = self.host_runtime.enter();
        #[cfg(feature = "store")]
        self.probes.check(self);
        let now = self.executor.clock.now();
        #[cfg(feature = "net")]
        if self.network.deliver(now) {
            return true;
        }
        let ready = self.cores.iter().filter(|core| {
            core.has_work()
                || core.has_unpublished()
                || core.next_deadline().is_some_and(|deadline| deadline <= now)
        });
        if self.executor.run_due() || self.advance_shutdown(ready.clone().next().is_none()) {
            return true;
        }
        let Some(core) = self.choices.borrow_mut().core(ready) else {
            return false;
        };
        if core.has_unpublished() {
            Current::enter(core, || core.publish_one());
        } else {
            self.pass(core);
        }
        true
    }

    /// A thread publishes its lanes one by one at the end of a pass, and others may run in between. So it is here.
    fn pass(&self, core: &Core) -> Progress {
        let pass = self.choices.borrow_mut().pass();
        Current::enter(core, || {
            let progress = core.step(pass);
            while core.has_unpublished() && !self.choices.borrow_mut().is_interrupted() {
                core.publish_one();
            }
            progress
        })
    }

    /// Gives a pass to each core that has a ticking actor, and returns whether anything ran.
    pub(super) fn tick(&self) -> bool {
        let _inside_tokio = self.host_runtime.enter();
        self.cores
            .iter()
            .filter(|core| core.has_tickers())
            .map(|core| self.pass(core))
            .max()
            > Some(Progress::Idle)
    }

    /// Returns whether the shutdown moved on.
    fn advance_shutdown(&self, are_cores_idle: bool) -> bool {
        if self.shared.stage() == Stage::Running {
            return false;
        }
        match &mut *self.shutdown.borrow_mut() {
            Some(shutdown) => shutdown.advance(&self.shared, || are_cores_idle),
            unbegun => {
                *unbegun = Some(Shutdown::begin(&self.shared));
                true
            }
        }
    }

    /// Counts a busy pass. Returns `false` once the cores have stayed busy at `limit` for as long as they may.
    fn count_busy_pass(&self, limit: Time) -> bool {
        let (clock, passes) = (&self.executor.clock, self.busy_passes.get() + 1);
        self.busy_passes.set(passes);
        if passes <= TIMELESS_PASSES {
            return true;
        }
        let was_at_limit = clock.now() >= limit;
        clock.advance_to(clock.now().after(TIME_PER_BUSY_PASS).min(limit));
        if clock.now() >= limit && !was_at_limit {
            self.busy_passes.set(0);
        }
        !was_at_limit
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        let shutdown = self
            .shutdown
            .borrow()
            .as_ref()
            .filter(|_| self.shared.stage() != Stage::Closed)
            .map(Shutdown::deadline);
        let timers = self.cores.iter().filter_map(Core::next_deadline);
        #[cfg(feature = "net")]
        let timers = timers.chain(self.network.next_arrival());
        timers
            .chain(self.executor.next_deadline())
            .chain(shutdown)
            .filter(|&deadline| deadline != Time::NEVER)
            .min()
    }
}

impl Deref for Sim {
    type Target = EngineHandle;

    fn deref(&self) -> &EngineHandle {
        &self.handle
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim")
            .field("seed", &self.seed)
            .field("cores", &self.cores())
            .field("elapsed", &self.elapsed())
            .finish()
    }
}

/// An ask and the place for its result, without their types.
trait OutsideAsk {
    fn has_ended(&mut self) -> bool;
    fn next_deadline(&mut self) -> Option<Time>;
    fn list_waits(&self, waits: &mut Waits);
}

impl<R: Run> OutsideAsk for (&mut External<R>, &mut Option<Result<R::Output, AskError>>) {
    fn has_ended(&mut self) -> bool {
        let Poll::Ready(result) = self.0.poll(Waker::noop()) else {
            return false;
        };
        *self.1 = Some(result);
        true
    }

    fn next_deadline(&mut self) -> Option<Time> {
        self.0.next_deadline()
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}
