//! The thread that watches for stalls and runs the shutdown, so that both work while a core is blocked.

use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::stall::Watchdog;
use super::worker::Worker;
use super::{Engine, StartError};
use crate::ask::spawn_unpinned;
use crate::outcome::Cause;
use crate::scheduler::{Parker, Shared, Shutdown, Stage};

/// A core that has been told to kill its actors or to close is stuck if nothing has happened for this long.
const STUCK_AFTER: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Between the overseer and the `Engine`.
#[derive(Default)]
pub struct Orders {
    pub ends_with_last_actor: bool,
    pub is_done: bool,
    pub waker: Option<Waker>,
}

pub struct Overseer {
    shared: Arc<Shared>,
    watchdog: Option<Watchdog>,
    pub workers: Vec<Worker>,
    #[cfg(unix)]
    pub signals: Option<super::signals::Listener>,
}

impl Overseer {
    pub fn new(shared: Arc<Shared>, watchdog: Option<Watchdog>) -> Self {
        Self {
            shared,
            watchdog,
            workers: Vec::new(),
            #[cfg(unix)]
            signals: None,
        }
    }

    pub fn start(self) -> Result<Engine, StartError> {
        let (shared, orders) = (self.shared.clone(), Arc::new(Mutex::new(Orders::default())));
        // It is handed over afterwards, so that it is still here to clean up if the system gives no thread.
        let ((hand_over, take_over), its_orders) = (mpsc::channel::<Self>(), orders.clone());
        match spawn_unpinned("qb-overseer", move || {
            take_over
                .into_iter()
                .for_each(|overseer| overseer.run(&its_orders))
        }) {
            Ok(thread) => {
                let _received = hand_over.send(self);
                Ok(Engine::new(shared, orders, thread))
            }
            Err(error) => {
                Shutdown::close(&shared);
                self.dismiss();
                Err(error.into())
            }
        }
    }

    /// Waits for the threads to end.
    pub fn dismiss(self) {
        self.workers
            .into_iter()
            .for_each(|worker| drop(worker.thread.join()));
        #[cfg(unix)]
        self.signals
            .into_iter()
            .for_each(super::signals::Listener::stop);
    }

    fn run(mut self, orders: &Mutex<Orders>) {
        let parker = Parker::for_this_thread();
        self.shared.set_overseer(parker.waker.clone());
        while self.shared.stage() == Stage::Running
            && (!orders.lock().ends_with_last_actor || self.shared.has_actors())
        {
            self.pause(&parker, None);
        }
        self.shut_down(&parker);
        self.dismiss();
        let waker = {
            let mut orders = orders.lock();
            orders.is_done = true;
            orders.waker.take()
        };
        waker.into_iter().for_each(Waker::wake);
    }

    fn pause(&mut self, parker: &Parker, at_most: Option<Duration>) {
        let pause = self
            .watchdog
            .as_ref()
            .map(Watchdog::period)
            .into_iter()
            .chain(at_most)
            .min();
        parker.park(pause.and_then(|pause| Instant::now().checked_add(pause)));
        self.watchdog
            .iter_mut()
            .for_each(|watchdog| watchdog.sample(&self.shared));
    }

    /// Leaves only the workers that have closed.
    fn shut_down(&mut self, parker: &Parker) {
        let engine = self.shared.clone();
        let mut shutdown = Shutdown::begin(&engine);
        let (mut pause, mut last_change) = (FIRST_PAUSE, (self.activity(), Instant::now()));
        let mut stuck = vec![false; self.workers.len()];
        while self
            .workers
            .iter()
            .zip(&stuck)
            .any(|(worker, &stuck)| !stuck && !worker.has_closed())
        {
            let stage = engine.stage();
            shutdown.advance(&engine, || are_all_parked(&engine));
            if engine.stage() < Stage::Killing || self.activity() != last_change.0 {
                last_change = (self.activity(), Instant::now());
            } else if last_change.1.elapsed() >= STUCK_AFTER {
                self.mark_stuck(&mut stuck);
                Shutdown::close(&engine);
            }
            if engine.stage() == stage {
                self.pause(parker, Some(pause));
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
        self.workers.retain(Worker::has_closed);
    }

    fn activity(&self) -> (Stage, Vec<[i64; 4]>) {
        let vitals = self.shared.ports.iter().map(|port| &port.vitals);
        (
            self.shared.stage(),
            vitals
                .map(|vitals| {
                    [
                        vitals.handled.get(),
                        vitals.dead_letters.get(),
                        vitals.actors(),
                        vitals.heartbeat.get(),
                    ]
                })
                .collect(),
        )
    }

    fn mark_stuck(&self, stuck: &mut [bool]) {
        for (core, (port, worker)) in self.shared.ports.iter().zip(&self.workers).enumerate() {
            if stuck[core] || worker.has_closed() || port.inbox.current_rest().is_some() {
                continue;
            }
            stuck[core] = true;
            let running = port.vitals.pulse.lock().running;
            let culprit = running
                .map_or("a handler (`Builder::on_stall` would name it)", |running| {
                    running.kind.name()
                });
            let why = format!(
                "core {core} is stuck and was left running: {culprit} did not return before the shutdown timed out"
            );
            let about = running.map_or(port.own_id(), |running| running.actor);
            self.shared.report_stray(
                about,
                core,
                running.and_then(|running| running.info.event()),
                Cause::error(why.into()),
            );
        }
    }
}

/// Every core is in the same rest at two looks, so there was a moment when all were parked and nothing was on its way.
fn are_all_parked(engine: &Shared) -> bool {
    let look = || {
        engine
            .ports
            .iter()
            .map(|port| port.inbox.current_rest())
            .collect::<Option<Vec<_>>>()
    };
    look().is_some_and(|first| look() == Some(first))
}
