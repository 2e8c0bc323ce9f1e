//! What the cores and handles of one engine have in common.

use std::any::Any;
use std::mem;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};

use super::lifecycle::restart_group::RestartGroup;
use super::lifecycle::tier::Tier;
use super::observe::following;
use super::observe::incidents::Incidents;
use super::observe::observer::{Observer, TraceEvent};
use super::registry::Registry;
use super::slots::ids::is_from_earlier_engine;
use super::transport::port::Port;
use crate::outcome::{
    ActorId, Cause, DeadLetter, Failure, FailureSite, LostWork, MAX_PORTS, RunReport,
    UnfinishedCounters,
};
use crate::sys::{Clock, Executor, Latch, LatchWait};

/// What a panic in an actor without a supervisor takes down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// Every actor on its core. The other cores go on.
    #[default]
    StopCore,
    /// That actor and its children.
    StopActor,
    /// That actor, and then the engine shuts down.
    StopEngine,
}

pub type FailureHook = Box<dyn Fn(&Failure) + Send + Sync>;
pub type DeadLetterHook = Box<dyn Fn(DeadLetter) + Send + Sync>;

pub struct Settings {
    pub on_panic: OnPanic,
    pub on_failure: Option<FailureHook>,
    pub on_dead_letter: Option<DeadLetterHook>,
    pub shutdown_timeout: Duration,
    pub follows_spans: bool,
    pub observer: Option<Arc<dyn Observer>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            on_panic: OnPanic::default(),
            on_failure: None,
            on_dead_letter: None,
            shutdown_timeout: Duration::from_secs(5),
            follows_spans: false,
            observer: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Running,
    /// Nothing new comes in from outside, and intervals and ticks are over. Work in progress goes on.
    Draining,
    /// The actors are told to stop, tier by tier. In a tier that has been told, no new one starts.
    Stopping,
    Killing,
    Closed,
}

impl Stage {
    const ALL: [Self; 5] = [
        Self::Running,
        Self::Draining,
        Self::Stopping,
        Self::Killing,
        Self::Closed,
    ];
}

/// By the number of the port.
static PORT_OWNERS: [RwLock<Option<PortOwner>>; MAX_PORTS] =
    [const { RwLock::new(None) }; MAX_PORTS];

struct PortOwner {
    engine: Weak<Shared>,
    core: usize,
    floors: Arc<[u32]>,
}

pub struct Shared {
    pub ports: Box<[&'static Port]>,
    pub settings: Settings,
    pub clock: Clock,
    /// Set for a simulated engine, which also runs the asks that are made outside its cores.
    pub simulation: Option<Arc<Executor>>,
    /// The supervised top-level actors.
    pub restart_group: Arc<RestartGroup>,
    pub names: Arc<Registry>,
    pub incidents: Incidents,
    /// What higher layers keep for each engine, one value of each type.
    extensions: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    stage: AtomicU8,
    /// Set when a shutdown is asked for. The stage is still `Running` while servers finish.
    pub stop_request: Arc<Latch>,
    draining: Arc<Latch>,
    servers: AtomicUsize,
    /// Actors that the engine spawned and that have not ended, by tier. Every other actor has one of them above it.
    roots: CachePadded<[AtomicUsize; Tier::ALL.len()]>,
    /// How many tiers have been told to stop.
    stopped_tiers: AtomicU8,
    holds: AtomicUsize,
    /// Set when the shutdown times out.
    unfinished: OnceLock<Arc<UnfinishedCounters>>,
    /// Woken when the shutdown begins.
    shutdown_wakers: Mutex<Vec<Weak<Waker>>>,
    next_core: AtomicUsize,
    report: Mutex<RunReport>,
    /// Woken when the shutdown begins, and when the last root of a tier ends.
    monitor: Mutex<Option<Waker>>,
}

impl Shared {
    /// `None` if the process has too many cores already.
    pub fn new(
        cores: usize,
        settings: Settings,
        simulation: Option<Arc<Executor>>,
    ) -> Option<Arc<Self>> {
        crate::outcome::record_panic_locations();
        let shared = Arc::new(Self {
            ports: Port::acquire(cores)?,
            settings,
            clock: simulation
                .as_ref()
                .map_or_else(Clock::real, |executor| executor.clock.clone()),
            simulation,
            restart_group: Arc::default(),
            names: Arc::default(),
            incidents: Incidents::default(),
            extensions: Mutex::default(),
            stage: AtomicU8::new(Stage::Running as u8),
            stop_request: Arc::default(),
            draining: Arc::default(),
            servers: AtomicUsize::new(0),
            roots: CachePadded::default(),
            stopped_tiers: AtomicU8::new(0),
            holds: AtomicUsize::new(0),
            unfinished: OnceLock::new(),
            shutdown_wakers: Mutex::default(),
            next_core: AtomicUsize::new(0),
            report: Mutex::default(),
            monitor: Mutex::default(),
        });
        for core in 0..cores {
            shared.open_port(core);
        }
        Some(shared)
    }

    pub(super) fn open_port(self: &Arc<Self>, core: usize) {
        let port = self.ports[core];
        let (engine, floors) = (Arc::downgrade(self), port.ids.lock().floors());
        *PORT_OWNERS[port.number].write() = Some(PortOwner {
            engine,
            core,
            floors,
        });
        following::set(port.number, self.settings.follows_spans);
        port.open();
    }

    /// The engine that made `id` and the index of its core, while any handle to that engine lives.
    pub fn of(id: ActorId) -> Option<(Arc<Self>, usize)> {
        let owner = PORT_OWNERS[id.port()].read();
        let owner = owner
            .as_ref()
            .filter(|owner| !is_from_earlier_engine(&owner.floors, id))?;
        Some((owner.engine.upgrade()?, owner.core))
    }

    /// The index of the core of `id`, whose engine is running.
    pub fn core_of(id: ActorId) -> usize {
        PORT_OWNERS[id.port()]
            .read()
            .as_ref()
            .map_or(0, |owner| owner.core)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn observe<'a>(&self, event: impl FnOnce() -> TraceEvent<'a>) {
        if cfg!(feature = "testkit")
            && let Some(observer) = &self.settings.observer
        {
            observer.record(event());
        }
    }

    #[track_caller]
    pub fn port(&self, core: usize) -> &'static Port {
        let cores = self.ports.len();
        assert!(
            core < cores,
            "there is no core {core}: this engine has {cores}, so use an index below that or raise `cores`"
        );
        self.ports[core]
    }

    /// The engine's one `T`, made on first use.
    pub fn extension<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut all = self.extensions.lock();
        let known = all.iter().find_map(|known| known.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let made = Arc::<T>::default();
            all.push(made.clone());
            made
        })
    }

    /// The cores in turn, passing over those that have failed.
    pub fn next_core(&self) -> usize {
        let mut in_turn = (0..self.ports.len())
            .map(|_| self.next_core.fetch_add(1, Ordering::Relaxed) % self.ports.len());
        let is_alive = |&core: &usize| !self.ports[core].metrics.has_failed.load(Ordering::Relaxed);
        in_turn
            .find(is_alive)
            .or_else(|| (0..self.ports.len()).find(is_alive))
            .unwrap_or(0)
    }

    #[inline]
    pub fn stage(&self) -> Stage {
        Stage::ALL[usize::from(self.stage.load(Ordering::SeqCst))]
    }

    pub(super) fn advance_to(&self, stage: Stage) {
        self.stage.fetch_max(stage as u8, Ordering::SeqCst);
    }

    /// If there are servers, the monitor first gives them time to end.
    pub fn begin_shutdown(&self) {
        self.stop_request.set();
        if self.has_servers() {
            self.wake_monitor();
        } else {
            self.begin_draining();
        }
    }

    /// Returns `false` once a shutdown has been asked for.
    pub fn add_server(&self) -> bool {
        self.servers.fetch_add(1, Ordering::SeqCst);
        let is_running = !self.stop_request.is_set();
        if !is_running {
            self.remove_server();
        }
        is_running
    }

    pub fn remove_server(&self) {
        self.servers.fetch_sub(1, Ordering::SeqCst);
        self.wake_monitor();
    }

    pub fn has_servers(&self) -> bool {
        self.servers.load(Ordering::SeqCst) > 0
    }

    pub(super) fn begin_draining(&self) {
        self.stop_request.set();
        for port in &self.ports {
            port.inbox.refuse_events();
            port.senders.set_refused(true);
        }
        self.advance_to(Stage::Draining);
        self.draining.set();
        let waiting = mem::take(&mut *self.shutdown_wakers.lock());
        for waker in waiting.iter().filter_map(Weak::upgrade) {
            waker.wake_by_ref();
        }
        self.wake_monitor();
    }

    /// Wakes `waker`, if it still lives, when a shutdown begins. One that has begun already does not.
    pub fn wake_at_shutdown(&self, waker: &Arc<Waker>) {
        let mut wakers = self.shutdown_wakers.lock();
        wakers.retain(|waker| waker.strong_count() > 0);
        wakers.push(Arc::downgrade(waker));
    }

    /// Ends when a shutdown has begun.
    pub fn shutting_down(&self) -> LatchWait {
        self.draining.wait()
    }

    /// Returns `false` once the engine is shutting down.
    pub(super) fn add_root(&self, tier: Tier) -> bool {
        self.roots[tier as usize].fetch_add(1, Ordering::SeqCst);
        let is_running = self.stage() == Stage::Running;
        if !is_running {
            self.remove_root(tier);
        }
        is_running
    }

    pub(super) fn remove_root(&self, tier: Tier) {
        if self.roots[tier as usize].fetch_sub(1, Ordering::SeqCst) == 1 {
            self.wake_monitor();
        }
    }

    /// The earliest tier that has an actor.
    pub fn first_tier(&self) -> Option<Tier> {
        Tier::ALL.into_iter().find(|&tier| self.has_actors_in(tier))
    }

    pub(super) fn has_actors_in(&self, tier: Tier) -> bool {
        self.roots[tier as usize].load(Ordering::SeqCst) > 0
    }

    pub fn has_actors(&self) -> bool {
        self.first_tier().is_some()
    }

    #[inline]
    pub(super) fn is_stopping(&self, tier: Tier) -> bool {
        (tier as u8) < self.stopped_tiers.load(Ordering::SeqCst)
    }

    /// Marks this tier, and those before it, as told to stop.
    pub(super) fn set_stopping(&self, tier: Tier) {
        self.stopped_tiers
            .fetch_max(tier as u8 + 1, Ordering::SeqCst);
    }

    pub fn add_hold(&self) {
        self.holds.fetch_add(1, Ordering::SeqCst);
    }

    pub fn remove_hold(&self) {
        self.holds.fetch_sub(1, Ordering::SeqCst);
    }

    pub(super) fn is_held(&self) -> bool {
        self.holds.load(Ordering::SeqCst) > 0
    }

    pub(super) fn set_timed_out(&self) {
        self.unfinished.get_or_init(Arc::default);
    }

    /// It counts only once the shutdown has timed out.
    pub fn note_lost(&self, work: LostWork) {
        if let Some(unfinished) = self.unfinished() {
            unfinished.add_other(work);
        }
    }

    /// Where to count lost work, once the shutdown has timed out.
    pub fn unfinished(&self) -> Option<&Arc<UnfinishedCounters>> {
        self.unfinished.get()
    }

    pub fn set_monitor(&self, waker: Waker) {
        *self.monitor.lock() = Some(waker);
    }

    pub fn wake_monitor(&self) {
        if let Some(monitor) = &*self.monitor.lock() {
            monitor.wake_by_ref();
        }
    }

    pub fn add_to_report(&self, failure: Failure) {
        self.report.lock().add(failure);
    }

    pub fn report(&self) -> RunReport {
        let mut report = self.report.lock().clone();
        report.unfinished = self.unfinished().map(|counters| counters.read());
        report.cut_off = self.cut_off();
        report
    }

    /// The failure of a shutdown that has lost work.
    pub fn cut_off(&self) -> Option<Failure> {
        let (lost, timeout) = (
            self.unfinished()?.describe()?,
            self.settings.shutdown_timeout,
        );
        let why = format!(
            "the shutdown timed out after {timeout:?}, and cut off {lost}; give it longer with `Builder::shutdown_timeout`"
        );
        let site = FailureSite {
            actor: self.ports[0].own_id(),
            actor_type: "the engine".into(),
            name: None,
            is_entity: false,
            core: 0,
            event: None,
        };
        Some(Failure::new(site, Cause::error(why.into())))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        for port in &self.ports {
            port.release();
        }
    }
}
