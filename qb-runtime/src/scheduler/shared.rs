//! What the cores and handles of one engine have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::{Agenda, Clock, Current, Family, Names, Observer, Port, Sighting, Stage};
use crate::outcome::{ActorId, Cause, Culprit, DeadLetter, Failure, RunReport, catch};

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
    /// Somebody looks at every turn, so the cores give up their fast path.
    pub is_inspected: bool,
    pub observer: Option<Arc<dyn Observer>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            on_panic: OnPanic::default(),
            on_failure: None,
            on_dead_letter: None,
            shutdown_timeout: Duration::from_secs(5),
            is_inspected: false,
            observer: None,
        }
    }
}

pub struct Shared {
    pub ports: Box<[&'static Port]>,
    pub settings: Settings,
    pub clock: Clock,
    /// Set for a simulated engine, which also runs the asks that are made outside its cores.
    pub simulation: Option<Arc<Agenda>>,
    /// The actors that the engine supervises.
    pub family: Arc<Family>,
    pub names: Arc<Names>,
    stage: AtomicU8,
    /// Actors that the engine spawned and that have not ended. Every other actor has one of them above it.
    roots: CachePadded<AtomicUsize>,
    next_core: AtomicUsize,
    report: Mutex<RunReport>,
    /// Woken when the stage changes or the last root ends.
    overseer: Mutex<Option<Waker>>,
}

impl Shared {
    /// `None` if the process has too many cores already.
    pub fn new(
        cores: usize,
        settings: Settings,
        simulation: Option<Arc<Agenda>>,
    ) -> Option<Arc<Self>> {
        crate::outcome::record_panic_locations();
        let shared = Arc::new(Self {
            ports: Port::rent(cores)?,
            settings,
            clock: simulation
                .as_ref()
                .map_or_else(Clock::real, |agenda| agenda.clock.clone()),
            simulation,
            family: Arc::default(),
            names: Arc::default(),
            stage: AtomicU8::new(Stage::Running as u8),
            roots: CachePadded::default(),
            next_core: AtomicUsize::new(0),
            report: Mutex::default(),
            overseer: Mutex::default(),
        });
        shared
            .ports
            .iter()
            .enumerate()
            .for_each(|(core, port)| port.move_in(&shared, core));
        Some(shared)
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

    /// The cores in turn, passing over those that have failed.
    pub fn next_core(&self) -> usize {
        let mut in_turn = (0..self.ports.len())
            .map(|_| self.next_core.fetch_add(1, Ordering::Relaxed) % self.ports.len());
        let is_alive = |&core: &usize| !self.ports[core].vitals.has_failed.load(Ordering::Relaxed);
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

    pub fn begin_shutdown(&self) {
        self.ports
            .iter()
            .for_each(|port| port.inbox.refuse_events());
        self.advance_to(Stage::Draining);
        self.wake_overseer();
    }

    /// Returns `false` once the engine is shutting down.
    pub(super) fn add_root(&self) -> bool {
        self.roots.fetch_add(1, Ordering::SeqCst);
        let is_running = self.stage() == Stage::Running;
        if !is_running {
            self.remove_root();
        }
        is_running
    }

    pub(super) fn remove_root(&self) {
        if self.roots.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.wake_overseer();
        }
    }

    pub fn has_actors(&self) -> bool {
        self.roots.load(Ordering::SeqCst) > 0
    }

    pub fn set_overseer(&self, waker: Waker) {
        *self.overseer.lock() = Some(waker);
    }

    pub fn wake_overseer(&self) {
        self.overseer.lock().iter().for_each(Waker::wake_by_ref);
    }

    pub fn add_to_report(&self, failure: Failure) {
        self.report.lock().add(failure);
    }

    pub fn report(&self) -> RunReport {
        self.report.lock().clone()
    }

    /// To `tracing` if it listens, else to standard error: a failure is never silent.
    pub fn log_failure(&self, failure: &Failure) {
        if !Self::trace_failure(failure) {
            eprintln!("qb: {}", failure.to_string().escape_debug());
        }
    }

    fn trace_failure(failure: &Failure) -> bool {
        let (actor, id, core, event) = (
            failure.actor_name(),
            failure.actor(),
            failure.core(),
            failure.event(),
        );
        let (cause, location) = (failure.message(), failure.location());
        catch(|| {
            tracing::error!(target: "qb", actor, %id, core, event, cause, location, "actor failed");
            tracing::enabled!(target: "qb", tracing::Level::ERROR)
        })
        .unwrap_or(false)
    }

    /// Logs the failure and calls the hook.
    pub fn announce_failure(&self, failure: &Failure) {
        self.observe(|| Sighting::Failure(failure));
        let Some(hook) = &self.settings.on_failure else {
            return self.log_failure(failure);
        };
        Self::trace_failure(failure);
        let call = || catch(|| hook(failure));
        if let Err(cause) = Current::with(|core| core.map_or_else(call, |core| core.aside(call))) {
            self.log_failure(&Self::stray(failure.actor(), failure.core(), None, *cause));
        }
    }

    /// For a failure that no live actor answers for.
    pub fn report_stray(
        &self,
        about: ActorId,
        core: usize,
        event: Option<&'static str>,
        cause: Cause,
    ) {
        let failure = Self::stray(about, core, event, cause);
        self.announce_failure(&failure);
        self.add_to_report(failure);
    }

    pub fn stray(
        actor: ActorId,
        core: usize,
        event: Option<&'static str>,
        cause: Cause,
    ) -> Failure {
        let culprit = Culprit {
            actor,
            actor_type: Culprit::NOBODY.into(),
            name: None,
            core,
            event: event.map(Into::into),
        };
        Failure::new(culprit, cause)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.ports.iter().for_each(|port| port.move_out());
    }
}
