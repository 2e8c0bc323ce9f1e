//! The thread that watches for stalls and runs the shutdown, so that both work while a core is blocked.

use std::mem;
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::service::Service;
use super::stall::StallDetector;
use super::start_error::StartError;
use super::worker::Worker;
use crate::outcome::Cause;
use crate::scheduler::{Shared, Shutdown, Stage};
use crate::sys::{Parker, spawn_unpinned};

/// A core that has been told to kill its actors or to close is stuck if nothing has happened for this long.
const STUCK_AFTER: Duration = Duration::from_secs(1);
/// A longer time between two looks means that the monitor did not run, and perhaps the cores did not either.
const LONGEST_LOOK: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Between the monitor and the `Engine`.
#[derive(Default)]
pub struct MonitorState {
    pub ends_with_last_actor: bool,
    pub is_done: bool,
    pub waker: Option<Waker>,
}

pub struct Monitor {
    shared: Arc<Shared>,
    stall_detector: Option<StallDetector>,
    pub workers: Vec<Worker>,
    pub services: Vec<Service>,
    #[cfg(unix)]
    pub signals: Option<super::signals::Listener>,
}

impl Monitor {
    pub fn new(shared: Arc<Shared>, stall_detector: Option<StallDetector>) -> Self {
        Self {
            shared,
            stall_detector,
            workers: Vec::new(),
            services: Vec::new(),
            #[cfg(unix)]
            signals: None,
        }
    }

    pub fn start(self) -> Result<(Arc<Mutex<MonitorState>>, JoinHandle<()>), StartError> {
        let (shared, state) = (
            self.shared.clone(),
            Arc::new(Mutex::new(MonitorState::default())),
        );
        // It is sent to the thread afterwards, so that it is still here to clean up if the system gives no thread.
        let ((sender, receiver), its_state) = (mpsc::channel::<Self>(), state.clone());
        match spawn_unpinned("qb-monitor", move || {
            if let Ok(monitor) = receiver.recv() {
                monitor.run(&its_state);
            }
        }) {
            Ok(thread) => {
                let _received = sender.send(self);
                Ok((state, thread))
            }
            Err(error) => {
                Shutdown::close(&shared);
                self.join_threads();
                Err(error.into())
            }
        }
    }

    /// Waits for the threads to end.
    pub fn join_threads(self) {
        for worker in self.workers {
            _ = worker.thread.join();
        }
        drop(self.services);
        #[cfg(unix)]
        if let Some(signals) = self.signals {
            signals.stop();
        }
    }

    fn run(mut self, state: &Mutex<MonitorState>) {
        let parker = Parker::new();
        self.shared.set_monitor(parker.waker.clone());
        while !self.shared.stop_request.is_set()
            && (!state.lock().ends_with_last_actor
                || self.shared.has_actors()
                || self.shared.has_servers())
        {
            self.pause(&parker, None);
        }
        self.shut_down(&parker);
        self.join_threads();
        let waker = {
            let mut state = state.lock();
            state.is_done = true;
            state.waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    fn pause(&mut self, parker: &Parker, at_most: Option<Duration>) {
        let pause = self
            .stall_detector
            .as_ref()
            .map(StallDetector::period)
            .into_iter()
            .chain(at_most)
            .min();
        parker.park(pause.and_then(|pause| Instant::now().checked_add(pause)));
        if let Some(stall_detector) = &mut self.stall_detector {
            stall_detector.sample(&self.shared);
        }
    }

    /// Returns what is left of the shutdown's timeout.
    fn wait_for_servers(&mut self, parker: &Parker) -> Duration {
        let (began, timeout) = (Instant::now(), self.shared.settings.shutdown_timeout);
        self.shared.stop_request.set();
        while self.shared.has_servers() {
            let Some(left) = (timeout / 2).checked_sub(began.elapsed()) else {
                let why = format!(
                    "a server had not ended {:?} after the shutdown began, so its open requests are cut off: pass it its `Stop`, or give it longer with `Builder::shutdown_timeout`",
                    timeout / 2
                );
                self.shared.report_unowned(
                    self.shared.ports[0].own_id(),
                    0,
                    None,
                    Cause::error(why.into()),
                );
                break;
            };
            self.pause(parker, Some(left));
        }
        timeout.saturating_sub(began.elapsed())
    }

    /// Leaves only the workers that have closed.
    fn shut_down(&mut self, parker: &Parker) {
        let engine = self.shared.clone();
        let time_left = self.wait_for_servers(parker);
        let mut shutdown = Shutdown::begin_within(&engine, time_left);
        let (mut pause, mut standstill) = (FIRST_PAUSE, None::<Standstill>);
        let mut stuck = vec![false; self.workers.len()];
        while self
            .workers
            .iter()
            .zip(&stuck)
            .any(|(worker, &stuck)| !stuck && !worker.has_closed())
        {
            let stage = engine.stage();
            let has_advanced = shutdown.advance(&engine, || are_all_parked(&engine));
            if engine.stage() >= Stage::Killing {
                standstill.take_if(|standstill| standstill.activity != activity(&engine));
                let current = standstill.get_or_insert_with(|| Standstill::begin(&engine));
                if current.look() >= STUCK_AFTER {
                    self.mark_stuck(&current.probed_at, &mut stuck);
                    Shutdown::close(&engine);
                    standstill = None;
                }
            }
            if !has_advanced && engine.stage() == stage {
                self.pause(parker, Some(pause));
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
        self.workers.retain(Worker::has_closed);
        Shutdown::warn_if_incomplete(&engine);
    }

    fn mark_stuck(&self, probed_at: &[Instant], stuck: &mut [bool]) {
        for (core, (port, worker)) in self.shared.ports.iter().zip(&self.workers).enumerate() {
            let has_ended_a_turn = port.probe().1 != probed_at[core];
            let is_parked = port.inbox.park_number().is_some();
            if stuck[core] || worker.has_closed() || is_parked || has_ended_a_turn {
                continue;
            }
            stuck[core] = true;
            if let Some(unfinished) = self.shared.unfinished() {
                unfinished.add_actors(port.metrics.actors().try_into().unwrap_or(0));
            }
            let running = port.metrics.turn_sample.get();
            let handler = running.map_or("a handler", |running| running.vtable.name());
            let why = format!(
                "core {core} is stuck and was left running: {handler} did not return before the shutdown timed out"
            );
            let about = running.map_or(port.own_id(), |running| running.actor);
            self.shared.report_unowned(
                about,
                core,
                running.and_then(|running| running.info.event()),
                Cause::error(why.into()),
            );
        }
    }
}

/// The stage, and the counters of each core that move while it works.
type Activity = (Stage, Vec<[i64; 4]>);

fn activity(engine: &Shared) -> Activity {
    let counters = engine.ports.iter().map(|port| {
        let metrics = &port.metrics;
        [
            metrics.handled.get(),
            metrics.dead_letters.get(),
            metrics.live.iter().map(|entries| entries.get()).sum(),
            metrics.progress.get(),
        ]
    });
    (engine.stage(), counters.collect())
}

/// A time in which no counter of any core has moved.
struct Standstill {
    activity: Activity,
    /// By core: since when it has had a probe to answer.
    probed_at: Vec<Instant>,
    looked_at: Instant,
    length: Duration,
}

impl Standstill {
    fn begin(engine: &Shared) -> Self {
        Self {
            activity: activity(engine),
            probed_at: engine.ports.iter().map(|port| port.probe().1).collect(),
            looked_at: Instant::now(),
            length: Duration::ZERO,
        }
    }

    /// Returns for how long it has been watched.
    fn look(&mut self) -> Duration {
        let before = mem::replace(&mut self.looked_at, Instant::now());
        self.length += (self.looked_at - before).min(LONGEST_LOOK);
        self.length
    }
}

/// Every core is in the same sleep at two checks, so there was a moment when all were parked and nothing was on its way.
fn are_all_parked(engine: &Shared) -> bool {
    let look = || {
        engine
            .ports
            .iter()
            .map(|port| port.inbox.park_number())
            .collect::<Option<Vec<_>>>()
    };
    look().is_some_and(|first| look() == Some(first))
}
