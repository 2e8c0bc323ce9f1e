//! The threads on which the tasks run.

use std::sync::mpsc as std_mpsc;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::{self, LocalSet};

use crate::on_tokio::{lean_runtime, workers};
use crate::pinning::pin_this_thread;
use crate::work::{Job, Race};

#[derive(Clone, Copy)]
pub enum Scheduler {
    /// A `LocalSet` on each core. An actor stays where it is put.
    Local,
    /// The work-stealing scheduler, which places the actors as it likes.
    Stealing,
}

impl Scheduler {
    /// Spawns from within a task.
    #[inline]
    pub fn spawn(self, task: impl Future<Output = ()> + Send + 'static) -> task::JoinHandle<()> {
        match self {
            Self::Local => task::spawn_local(task),
            Self::Stealing => tokio::spawn(task),
        }
    }
}

type Call = Box<dyn FnOnce() + Send>;

/// Runs calls on one core, from any thread.
#[derive(Clone)]
pub enum Core {
    /// `None` stops the core.
    Local(UnboundedSender<Option<Call>>),
    Stealing(tokio::runtime::Handle),
}

impl Core {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Local(calls) => {
                let call = Box::new(|| drop(task::spawn_local(task)));
                assert!(calls.send(Some(call)).is_ok(), "the core has stopped");
            }
            Self::Stealing(runtime) => drop(runtime.spawn(task)),
        }
    }
}

pub struct Cores {
    pub scheduler: Scheduler,
    cores: Vec<Core>,
    threads: Vec<JoinHandle<()>>,
    _workers: Option<Runtime>,
}

impl Cores {
    pub fn start(job: &Job, scheduler: Scheduler) -> Self {
        let (cores, threads, _workers) = match scheduler {
            Scheduler::Local => {
                let (cores, threads) = (0..job.cores).map(|core| local_set(job, core)).unzip();
                (cores, threads, None)
            }
            Scheduler::Stealing => {
                let runtime = workers(job, 0..job.cores);
                let cores = vec![Core::Stealing(runtime.handle().clone()); job.cores];
                (cores, Vec::new(), Some(runtime))
            }
        };
        Self {
            scheduler,
            cores,
            threads,
            _workers,
        }
    }

    pub fn get(&self, core: usize) -> &Core {
        &self.cores[core]
    }

    pub fn spawn_on(&self, core: usize, task: impl Future<Output = ()> + Send + 'static) {
        self.get(core).spawn(task);
    }

    /// Spawns with a second task that hears of the first one's panic, which is where a supervisor
    /// written by hand begins.
    pub fn supervise_on(
        &self,
        core: usize,
        race: &Race,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        let (scheduler, race) = (self.scheduler, race.clone());
        self.spawn_on(core, async move {
            if let Err(error) = scheduler.spawn(task).await {
                race.abandon(error);
            }
        });
    }

    /// Waits until the tasks spawned so far have had their turn, so that their start is not timed.
    pub fn settle(&self) {
        let (pending, settled) = std_mpsc::channel::<()>();
        for core in 0..self.cores.len() {
            let (scheduler, pending) = (self.scheduler, pending.clone());
            // Two steps, to stay behind supervised tasks too.
            self.spawn_on(core, async move {
                scheduler.spawn(async { drop(pending) });
            });
        }
        drop(pending);
        settled.recv().ok();
    }
}

fn local_set(job: &Job, core: usize) -> (Core, JoinHandle<()>) {
    let runtime = lean_runtime(&mut Builder::new_current_thread(), job.workload);
    let (sender, mut calls) = mpsc::unbounded_channel::<Option<Call>>();
    let thread = thread::spawn(move || {
        pin_this_thread(core);
        LocalSet::new().block_on(&runtime, async {
            while let Some(Some(call)) = calls.recv().await {
                call();
            }
        });
    });
    (Core::Local(sender), thread)
}

impl Drop for Cores {
    fn drop(&mut self) {
        for core in &self.cores {
            if let Core::Local(calls) = core {
                calls.send(None).ok();
            }
        }
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}
