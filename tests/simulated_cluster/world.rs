//! A simulated cluster of accounts, and asks that go on while a test does other things.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::testkit::{SimCluster, SimHost};
use qb_runtime::{AskError, Cluster, Entities};

use crate::account::{Account, AccountCalls, Books, Moments};

pub const SECOND: Duration = Duration::from_secs(1);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// `QB_SEED` replays one.
pub fn seeds(all: std::ops::Range<u64>) -> impl Iterator<Item = u64> {
    env::var("QB_SEED").map_or(all, |seed| seed.parse().map(|seed| seed..seed + 1).unwrap())
}

pub struct World {
    pub sim: SimCluster,
    /// Failures and dead letters, of all processes.
    pub incidents: Arc<Mutex<Vec<String>>>,
    moments: Moments,
}

#[derive(Clone)]
pub struct Process {
    pub host: SimHost,
    pub accounts: Entities<Account>,
    caller: Addr<Caller>,
}

type Code = Box<dyn FnOnce(&mut Ctx<Caller>) + Send>;

#[actor]
struct Caller;

#[actor]
impl Caller {
    #[call]
    fn run(&self, code: Code, #[ctx] ctx: &mut Ctx<Self>) {
        code(ctx);
    }
}

/// `None` until the ask has ended.
pub type Outcome<T> = Arc<Mutex<Option<Result<T, AskError>>>>;

impl World {
    pub fn new(seed: u64, shards: usize, lease: Duration) -> Self {
        let sim = SimCluster::new(seed, Cluster::builder("bank").shards(shards).lease(lease));
        Self {
            sim,
            incidents: Arc::default(),
            moments: Moments::default(),
        }
    }

    fn add(&self, cores: usize, accounts: impl FnOnce(&SimHost) -> Entities<Account>) -> Process {
        let (failures, letters) = (self.incidents.clone(), self.incidents.clone());
        let builder = Engine::builder()
            .cores(cores)
            .on_failure(move |failure| failures.lock().push(failure.to_string()))
            .on_dead_letter(move |letter| letters.lock().push(format!("{letter:?}")));
        let host = self.sim.add_host_with(builder);
        Process {
            accounts: accounts(&host),
            caller: host.spawn(Caller),
            host,
        }
    }

    pub fn add_host(&self) -> Process {
        self.add_host_of(2)
    }

    pub fn add_host_of(&self, cores: usize) -> Process {
        self.add(cores, |host| {
            let (id, moments) = (host.cluster().id().to_owned(), self.moments.clone());
            let accounts = host.entities("accounts").cluster(host.cluster());
            accounts
                .start(move |me| Account::new(me, &id, &moments))
                .unwrap()
        })
    }

    pub fn add_client(&self) -> Process {
        self.add(1, |host| host.cluster().entities("accounts").unwrap())
    }

    /// Lets time pass until `condition` holds.
    #[track_caller]
    pub fn within(&self, limit: Duration, what: &str, condition: impl Fn() -> bool) {
        let end = self.sim.elapsed() + limit;
        while !condition() {
            assert!(
                self.sim.elapsed() < end,
                "seed {}: not within {limit:?}: {what}",
                self.sim.seed()
            );
            self.sim.advance(ms(20));
        }
    }

    #[track_caller]
    pub fn await_even_shares(
        &self,
        limit: Duration,
        observer: &Process,
        hosts: usize,
        shards: usize,
    ) {
        self.within(limit, "the shares are even", || {
            let members = observer.host.cluster().members();
            members.len() == hosts
                && members
                    .iter()
                    .all(|member| member.shards() == shards / hosts)
        });
    }

    #[track_caller]
    pub fn get<A: Ask>(&self, ask: A) -> A::Reply {
        self.sim
            .run(ask)
            .unwrap_or_else(|error| panic!("seed {}: {error}", self.sim.seed()))
    }

    #[track_caller]
    pub fn books(&self, through: &Process, keys: u64) -> Vec<Books> {
        self.get(ask::all(
            (0..keys).map(|key| through.accounts.get(key).books()),
        ))
    }

    /// The answers, once all have come. None may be an error.
    #[track_caller]
    pub fn answers<T>(&self, limit: Duration, outcomes: &[Outcome<T>]) -> Vec<T> {
        let end = self.sim.elapsed() + limit;
        for (place, outcome) in outcomes.iter().enumerate() {
            let what = format!("the ask {place} has ended");
            self.within(end.saturating_sub(self.sim.elapsed()), &what, || {
                outcome.lock().is_some()
            });
        }
        let answer = |outcome: &Outcome<T>| outcome.lock().take().unwrap();
        outcomes
            .iter()
            .map(answer)
            .collect::<Result<_, _>>()
            .unwrap_or_else(|error| panic!("seed {}: {error}", self.sim.seed()))
    }

    #[track_caller]
    pub fn shut_down(&self, process: &Process) {
        let report = self.sim.shut_down(&process.host);
        assert!(
            report.is_complete() && !report.has_error(),
            "seed {}: {report}",
            self.sim.seed()
        );
    }

    #[track_caller]
    pub fn assert_no_incident(&self) {
        assert_eq!(*self.incidents.lock(), [""; 0], "seed {}", self.sim.seed());
    }
}

impl Process {
    /// Begins the ask in this process.
    pub fn begin<A: Ask + Send + 'static>(&self, ask: A) -> Outcome<A::Reply> {
        let outcome = Outcome::default();
        let place = outcome.clone();
        self.caller.run(Box::new(move |ctx| {
            ask.on_reply(ctx, move |_, answer, _| *place.lock() = Some(answer))
        }));
        outcome
    }

    pub fn id(&self) -> &str {
        self.host.cluster().id()
    }
}
