//! Runs one scenario on real threads and on the simulator.

#[path = "../../driver/mod.rs"]
mod driver;

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{
    AskError, Builder, DeadLetter, DeadLetterReason, EngineHandle, Failure, RunReport,
};

use super::{Log, Puppet, Role, Run, ms};

/// A scenario that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);
const SEEDS: u64 = 4;

/// Runs the scenario on two simulated cores under a few seeds, then on two real ones.
pub fn on_both(scenario: impl Fn(World) + Send + Sync + 'static) {
    Drivers::Both.run(|builder| builder, scenario);
}

/// For a scenario that is judged by virtual time.
pub fn on_sim(scenario: impl Fn(World) + Send + Sync + 'static) {
    Drivers::Sim.run(|builder| builder, scenario);
}

/// For a scenario that blocks a core, or has threads of its own.
pub fn on_threads(scenario: impl Fn(World) + Send + Sync + 'static) {
    Drivers::Threads.run(|builder| builder, scenario);
}

/// Runs `code` on a thread of this name, and fails if it hangs.
pub fn within_patience(name: &str, code: impl FnOnce() + Send + 'static) {
    let code: Box<dyn FnOnce() + Send> = Box::new(code);
    let (running, ended) = mpsc::channel::<()>();
    let runner = thread::Builder::new()
        .name(name.into())
        .stack_size(32 << 20)
        .spawn(move || {
            let _running = running;
            code();
        });
    let runner = runner.unwrap();
    let hung = ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
    assert!(!hung, "the scenario hung on {name}");
    runner
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload));
}

#[derive(Clone, Copy, PartialEq)]
pub enum Drivers {
    Both,
    Sim,
    Threads,
}

impl Drivers {
    /// Runs the scenario on an engine that `configure` has changed. A panic's thread names the driver.
    pub fn run(
        self,
        configure: impl Fn(Builder) -> Builder + Send + Sync + 'static,
        scenario: impl Fn(World) + Send + Sync + 'static,
    ) {
        self.run_shared(Arc::new(move |seed| scenario(World::new(seed, &configure))));
    }

    fn run_shared(self, scenario: Arc<dyn Fn(Option<u64>) + Send + Sync>) {
        let simulated = (0..SEEDS).map(Some).filter(|_| self != Self::Threads);
        for seed in simulated.chain((self != Self::Sim).then_some(None)) {
            let name = seed.map_or("real threads".into(), |seed| format!("seed {seed}"));
            let scenario = Arc::clone(&scenario);
            within_patience(&name, move || scenario(seed));
        }
    }
}

enum Driver {
    Threads(Engine),
    Sim(Sim),
}

/// A running engine of either kind, and what its hooks have seen.
pub struct World {
    driver: Driver,
    pub journal: Log<String>,
    pub failures: Log<Failure>,
    pub dead_letters: Log<DeadLetter>,
}

impl World {
    fn new(seed: Option<u64>, configure: &dyn Fn(Builder) -> Builder) -> Self {
        let (failures, dead_letters) = (Log::default(), Log::default());
        let (failure_log, letter_log) = (failures.clone(), dead_letters.clone());
        let builder = configure(
            driver::builder()
                .cores(2)
                .on_failure(move |failure| failure_log.push(failure.clone()))
                .on_dead_letter(move |letter| letter_log.push(letter)),
        );
        let driver = match seed {
            Some(seed) => Driver::Sim(Sim::from_builder(seed, builder)),
            None => Driver::Threads(builder.start().unwrap()),
        };
        Self {
            driver,
            journal: Log::default(),
            failures,
            dead_letters,
        }
    }

    /// The simulator, in a scenario that runs on nothing else.
    pub fn sim(&self) -> &Sim {
        match &self.driver {
            Driver::Sim(sim) => sim,
            Driver::Threads(_) => panic!("this scenario runs on real threads"),
        }
    }

    pub fn run<Q: Ask>(&self, ask: Q) -> Result<Q::Reply, AskError> {
        match &self.driver {
            Driver::Threads(_) => ask.wait(),
            Driver::Sim(sim) => sim.run(ask),
        }
    }

    /// The reply of an ask that must succeed.
    #[track_caller]
    pub fn get<Q: Ask>(&self, ask: Q) -> Q::Reply {
        self.run(ask).unwrap()
    }

    /// The error of an ask that must fail.
    #[track_caller]
    pub fn error<Q: Ask<Reply: Debug>>(&self, ask: Q) -> AskError {
        self.run(ask).unwrap_err()
    }

    /// Lets the engine run until the condition holds.
    #[track_caller]
    pub fn until(&self, mut condition: impl FnMut() -> bool) {
        self.until_dyn(&mut condition);
    }

    #[track_caller]
    fn until_dyn(&self, condition: &mut dyn FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE / 4;
        let mut simulated = Duration::ZERO;
        while !condition() {
            assert!(
                Instant::now() < deadline && simulated < PATIENCE / 4,
                "the condition never held; the journal is {:#?} and the counts are {:?}",
                self.journal.entries(),
                self.stats(),
            );
            match &self.driver {
                Driver::Threads(_) => thread::sleep(ms(1)),
                Driver::Sim(sim) => {
                    sim.advance(ms(1));
                    simulated += ms(1);
                }
            }
        }
    }

    #[track_caller]
    pub fn until_written(&self, line: &str) {
        self.until(|| self.journal.count(line) > 0);
    }

    /// Waits until this many actors live, and no ask or timer does.
    #[track_caller]
    pub fn until_only_actors(&self, actors: usize) {
        self.until(|| {
            let stats = self.stats();
            stats.actors() == actors && stats.pending_asks() == 0 && stats.timers() == 0
        });
    }

    /// Waits for this many dead letters, and takes the event name and reason of all there are.
    #[track_caller]
    pub fn take_dead_letters(&self, count: usize) -> Vec<(&'static str, DeadLetterReason)> {
        self.until(|| self.dead_letters.len() >= count);
        let letters = self.dead_letters.take();
        letters
            .iter()
            .map(|letter| (letter.event(), letter.reason()))
            .collect()
    }

    pub fn shutdown(self) -> RunReport {
        match self.driver {
            Driver::Threads(engine) => engine.shutdown(),
            Driver::Sim(sim) => sim.shutdown(),
        }
    }

    /// Shuts down an engine in which nothing may have failed for good, and gives the whole journal.
    #[track_caller]
    pub fn finish(self) -> Log<String> {
        let journal = self.journal.clone();
        self.shutdown().into_result().unwrap();
        journal
    }

    pub fn role(&self, name: &'static str) -> Role {
        Role::new(name, &self.journal)
    }

    pub fn puppet(&self, name: &'static str, core: usize) -> Addr<Puppet> {
        self.spawn_on(core, self.role(name).factory())
    }

    /// Runs `code` as a handler of the puppet.
    #[track_caller]
    pub fn inside<T: Send + 'static>(
        &self,
        puppet: Addr<Puppet>,
        code: impl FnOnce(&mut Puppet, &mut Ctx<Puppet>) -> T + Send + 'static,
    ) -> T {
        let result = Log::default();
        let log = result.clone();
        self.get(puppet.ask(Run::new(move |puppet, ctx| log.push(code(puppet, ctx)))));
        result.take().remove(0)
    }

    /// Runs the ask on behalf of the puppet, and so on its core. The log gets the outcome.
    #[track_caller]
    pub fn start_in<Q: Ask>(
        &self,
        puppet: Addr<Puppet>,
        ask: Q,
    ) -> Log<Result<Q::Reply, AskError>> {
        let outcome = Log::default();
        let log = outcome.clone();
        self.inside(puppet, |_, ctx| {
            ask.on_reply(ctx, move |_, result, _| log.push(result))
        });
        outcome
    }

    /// Waits for the one entry of the log.
    #[track_caller]
    pub fn outcome<T>(&self, log: &Log<T>) -> T {
        self.until(|| log.len() > 0);
        let mut entries = log.take();
        assert_eq!(entries.len(), 1);
        entries.remove(0)
    }

    /// Waits until the puppet holds a `Reply`, and takes the oldest.
    #[track_caller]
    pub fn take_held(&self, puppet: Addr<Puppet>) -> Reply<u32> {
        self.until_holding(puppet, 1);
        self.inside(puppet, |puppet, _| puppet.held.remove(0))
    }

    #[track_caller]
    pub fn until_holding(&self, puppet: Addr<Puppet>, replies: usize) {
        self.until(|| self.inside(puppet, |puppet, _| puppet.held.len()) >= replies);
    }

    /// Blocks the puppet's core in a handler until the result is dropped. For real threads only.
    pub fn block(&self, puppet: Addr<Puppet>) -> mpsc::Sender<()> {
        let (entered, has_entered) = mpsc::channel();
        let (release, released) = mpsc::channel();
        puppet.send(Run::new(move |_, _| {
            entered.send(()).unwrap();
            let _ = released.recv();
        }));
        has_entered.recv().unwrap();
        release
    }
}

impl Deref for World {
    type Target = EngineHandle;

    fn deref(&self) -> &EngineHandle {
        match &self.driver {
            Driver::Threads(engine) => engine,
            Driver::Sim(sim) => sim,
        }
    }
}
