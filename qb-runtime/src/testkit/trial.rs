//! Runs a scenario again and again, with a power cut or a cancel at each point that it has.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::{env, fmt, thread};

use super::explore::{Seeds, each_seed};
use super::sim::Sim;
use crate::database::{Store, StoreFaults};
use crate::scheduler::Shared;
use crate::workflow::simulated::Probe;

/// Where a simulator hears from its store and its workflows.
pub struct Probes {
    store: Arc<StoreFaults>,
    workflows: Arc<Probe>,
    /// No deploy will mend a paused run there, so its asker would wait for ever.
    is_in_trial: Cell<bool>,
}

/// What unwinds a scenario.
struct PowerCut;

impl Probes {
    pub fn of(engine: &Shared) -> Self {
        Self {
            store: engine.extension(),
            workflows: engine.extension(),
            is_in_trial: Cell::new(false),
        }
    }

    /// Between two steps of the simulator.
    pub fn check(&self, sim: &Sim) {
        let difference = self.workflows.0.lock().difference.take();
        let pause = self
            .workflows
            .0
            .lock()
            .pause
            .take_if(|_| self.is_in_trial.get());
        if let Some(fault) = difference.or(pause).filter(|_| !thread::panicking()) {
            panic!("qb: {fault}");
        }
        let mut cut = self.store.1.lock();
        let points = cut.points;
        if cut.at.take_if(|at| *at < points).is_some() {
            drop(cut);
            sim.crash();
            resume_unwind(Box::new(PowerCut));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    PowerCut,
    Cancel,
}

/// One run of a test of [`Sim::crash_everywhere`] or [`Sim::cancel_everywhere`]: one seed, and at most one fault.
pub struct Trial {
    seed: u64,
    fault: Fault,
    point: Option<u64>,
    store: Store,
    /// How many points its scenario had, once that has run.
    points: Cell<Option<u64>>,
}

impl Sim {
    /// For each seed, runs `test` once undisturbed, and then with a power cut just before and just after each of its commits.
    ///
    /// `test` gives its scenario to [`Trial::run`], and then checks what must hold. If it panics, the seed and the point are
    /// printed, and the variables `QB_SEED` and `QB_POINT` replay them.
    ///
    /// # Panics
    /// If `test` does, or if its scenario commits nothing.
    pub fn crash_everywhere(seeds: impl Seeds, test: impl FnMut(&Trial)) {
        everywhere(Fault::PowerCut, seeds, test);
    }

    /// Like [`crash_everywhere`](Self::crash_everywhere), with a cancel of a workflow's run before and after each of its steps.
    ///
    /// # Panics
    /// If `test` does, or if its scenario runs no workflow.
    pub fn cancel_everywhere(seeds: impl Seeds, test: impl FnMut(&Trial)) {
        everywhere(Fault::Cancel, seeds, test);
    }
}

fn everywhere(fault: Fault, seeds: impl Seeds, mut test: impl FnMut(&Trial)) {
    let chosen = env::var("QB_POINT")
        .ok()
        .filter(|point| !point.trim().is_empty());
    let chosen = chosen.map(|point| {
        point
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("QB_POINT is {point:?}: set it to a whole number"))
    });
    each_seed(seeds, |seed| {
        let mut run = |point| {
            let trial = Trial {
                seed,
                fault,
                point,
                store: Store::memory(),
                points: Cell::new(None),
            };
            test(&trial);
            trial
                .points
                .get()
                .expect("the test has not called `trial.run`, so nothing was disturbed")
        };
        if chosen.is_some() {
            run(chosen);
            return;
        }
        let points = run(None);
        let lacks = if fault == Fault::Cancel {
            "runs no workflow"
        } else {
            "commits nothing"
        };
        assert!(
            points > 0,
            "the scenario {lacks}, so nothing would be tested: start its entities on the store that it is given"
        );
        (0..points).for_each(|point| _ = run(Some(point)));
    });
}

impl Trial {
    /// Runs `scenario` on a new simulator and an empty store. It starts the program, and acts as its clients.
    ///
    /// After a power cut it is run again from its beginning on that store, as clients would repeat their requests. What is
    /// outside the program, such as a mock of a service, belongs outside it. Returns the last simulator, and what the
    /// scenario returned there.
    ///
    /// # Panics
    /// If the trial has run a scenario already.
    pub fn run<T>(&self, scenario: impl Fn(&Sim, &Store) -> T) -> (Sim, T) {
        self.attempt(&scenario)
            .unwrap_or_else(|| self.restart(scenario))
    }

    fn attempt<T>(&self, scenario: impl FnOnce(&Sim, &Store) -> T) -> Option<(Sim, T)> {
        assert!(
            self.points.replace(Some(0)).is_none(),
            "a trial has one scenario: call `run` once"
        );
        let sim = Sim::new(self.seed);
        let Probes {
            store,
            workflows,
            is_in_trial,
        } = &sim.probes;
        is_in_trial.set(true);
        match self.fault {
            Fault::PowerCut => store.1.lock().at = self.point,
            Fault::Cancel => workflows.0.lock().cancel_at = self.point,
        }
        let returned = match catch_unwind(AssertUnwindSafe(|| scenario(&sim, &self.store))) {
            Err(cut) if cut.is::<PowerCut>() => return None,
            returned => returned.unwrap_or_else(|panic| resume_unwind(panic)),
        };
        self.points.set(Some(if self.fault == Fault::Cancel {
            workflows.0.lock().points
        } else {
            store.1.lock().points
        }));
        workflows.0.lock().cancel_at = None;
        // Its last commit may have begun as the scenario ended.
        if store.1.lock().at.take().is_some() {
            sim.crash();
            return None;
        }
        Some((sim, returned))
    }

    /// Like [`run`](Self::run), but the power cut is a deploy: `old` runs before it, and `new` after it. Without a cut, the
    /// deploy comes when `old` has returned.
    ///
    /// # Panics
    /// As `run`.
    pub fn run_and_upgrade<T>(
        &self,
        old: impl FnOnce(&Sim, &Store),
        new: impl FnOnce(&Sim, &Store) -> T,
    ) -> (Sim, T) {
        self.attempt(old).inspect(|(sim, ())| sim.crash());
        self.restart(new)
    }

    fn restart<T>(&self, scenario: impl FnOnce(&Sim, &Store) -> T) -> (Sim, T) {
        let sim = Sim::new(self.seed.wrapping_add(1));
        sim.probes.is_in_trial.set(true);
        let returned = scenario(&sim, &self.store);
        (sim, returned)
    }

    /// The store that its scenario is given.
    pub fn store(&self) -> &Store {
        &self.store
    }
}

/// As `a power cut just after the commit 3`.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.point, self.fault) {
            (None, _) => f.write_str("no fault"),
            (Some(point), Fault::PowerCut) => write!(
                f,
                "a power cut just {} the commit {}",
                ["before", "after"][point as usize % 2],
                point / 2 + 1
            ),
            (Some(point), Fault::Cancel) => write!(f, "a cancel at the point {point} of its steps"),
        }
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trial(seed {}, {self})", self.seed)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if let Some(point) = self.point.filter(|_| thread::panicking()) {
            eprintln!(
                "qb: the test failed with {self}; replay it with QB_SEED={} QB_POINT={point}",
                self.seed
            );
        }
    }
}
