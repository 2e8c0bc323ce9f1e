//! Several simulators as the hosts of one cluster, in one virtual time.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, RangeInclusive};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use fastrand::Rng;

use super::sim::{MAX_PASSES, Sim, TIME_PER_BUSY_PASS, TIMELESS_PASSES};
use crate::actor::EngineHandle;
use crate::ask::{Ask, External};
use crate::cluster::{Cluster, ClusterBuilder, SimulatedHost, SimulatedServers};
use crate::database::{Store, StoreFaults};
use crate::engine::{Builder, Engine};
use crate::outcome::{AskError, AskErrorKind, RunReport};
use crate::scheduler::Stage;
use crate::sys::{Clock, Executor, Time};

/// The hosts of a cluster never rest, so an ask that takes longer is taken to be stuck.
const LONGEST_ASK: Duration = Duration::from_secs(3600);

/// The hosts of a [`Cluster`] on the caller's thread, with virtual time. One seed replays a run exactly.
///
/// They run the real code for leases, handovers and routing. Only Postgres and NATS are simulated.
///
/// # Example
/// ```
/// use qb_runtime::testkit::SimCluster;
/// use qb_runtime::{Cluster, prelude::*};
///
/// #[actor]
/// struct Counter(u64);
///
/// #[actor(durable = self.0)]
/// impl Counter {
///     #[call(wire)]
///     fn add(&mut self, n: u64) -> u64 {
///         self.0 += n;
///         self.0
///     }
/// }
///
/// # fn main() -> Result<(), qb_runtime::BoxError> {
/// let sim = SimCluster::new(7, Cluster::builder("app"));
/// let (first, second) = (sim.add_host(), sim.add_host());
/// let start = |host: &qb_runtime::testkit::SimHost| host.entities("counters").cluster(host.cluster()).start(|_| Counter(0));
/// let (_, counters) = (start(&first)?, start(&second)?);
/// assert_eq!(sim.run(counters.get("visits").add(1))?, 1);
/// first.crash();
/// sim.advance(std::time::Duration::from_secs(12));
/// assert_eq!(sim.run(counters.get("visits").add(1))?, 2);
/// # Ok(()) }
/// ```
pub struct SimCluster {
    seed: u64,
    builder: ClusterBuilder,
    servers: SimulatedServers,
    /// For the servers, and for asks from outside the hosts.
    executor: Arc<Executor>,
    /// Those that have not ended.
    hosts: RefCell<Vec<SimHost>>,
    added: Cell<usize>,
    rng: RefCell<Rng>,
    busy_passes: Cell<u64>,
}

/// One process of a [`SimCluster`]. It is an [`EngineHandle`] too, and its clones are the same process.
#[derive(Clone)]
pub struct SimHost(Rc<Host>);

struct Host {
    member: SimulatedHost,
    sim: Sim,
    paused_until: Cell<Time>,
}

impl SimCluster {
    /// A cluster with these settings, and no process yet.
    pub fn new(seed: u64, builder: ClusterBuilder) -> Self {
        let (executor, mut rng) = (
            Executor::new(Clock::simulated(), thread::current()),
            Rng::with_seed(seed),
        );
        Self {
            seed,
            builder,
            servers: SimulatedServers::new(rng.u64(..), executor.clone()),
            executor,
            hosts: RefCell::default(),
            added: Cell::new(0),
            rng: RefCell::new(rng),
            busy_passes: Cell::new(0),
        }
    }

    /// The seed that it was made with.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Virtual time since it was made.
    pub fn elapsed(&self) -> Duration {
        self.now().since(Time::default())
    }

    /// Starts a process with two cores, which has joined the cluster. It becomes a host when it starts entities.
    ///
    /// # Panics
    /// If a setting of the cluster is out of range.
    #[track_caller]
    pub fn add_host(&self) -> SimHost {
        self.add_host_with(Engine::builder())
    }

    /// The same, with an engine's settings.
    ///
    /// # Panics
    /// As [`add_host`](Self::add_host).
    #[track_caller]
    pub fn add_host_with(&self, builder: Builder) -> SimHost {
        let sim = Sim::from_builder(self.rng.borrow_mut().u64(..), builder);
        sim.executor.clock.advance_to(self.now());
        sim.set_system_time(self.executor.clock.system_time());
        let id = format!("host-{}", self.added.replace(self.added.get() + 1));
        let member = match self.servers.join(&self.builder, &id, &sim) {
            Ok(member) => member,
            Err(why) => panic!("the cluster cannot be joined: {why}"),
        };
        let host = SimHost(Rc::new(Host {
            member,
            sim,
            paused_until: Cell::default(),
        }));
        self.hosts.borrow_mut().push(host.clone());
        host
    }

    /// How long a message between two processes takes: by default from 0.1 to 2 ms. Those from one process to another keep
    /// their order, as in NATS, and all others may overtake each other.
    ///
    /// # Panics
    /// If the range is empty.
    #[track_caller]
    pub fn set_network_delay(&self, delay: RangeInclusive<Duration>) {
        assert!(
            !delay.is_empty(),
            "the range {delay:?} is empty: give the shortest delay first"
        );
        self.servers.set_delay(delay);
    }

    /// Loses this share of the messages between processes.
    ///
    /// # Panics
    /// If `rate` is not from 0 to 1.
    #[track_caller]
    pub fn lose_messages(&self, rate: f64) {
        assert!(
            (0.0..=1.0).contains(&rate),
            "the rate of lost messages is {rate}: give a share from 0 to 1"
        );
        self.servers.set_loss(rate);
    }

    /// Runs all processes until `ask` has ended, and lets time pass as needed.
    ///
    /// # Errors
    /// The ask's own, or `WouldDeadlock` if it has not ended within an hour of virtual time.
    pub fn run<A: Ask>(&self, ask: A) -> Result<A::Reply, AskError> {
        let mut external =
            match External::start(ask.into_plan(), Some(self.executor.clone()), Waker::noop()) {
                Ok(external) => external,
                Err(result) => return result,
            };
        let end = self.now().after(LONGEST_ASK);
        loop {
            if let Poll::Ready(result) = external.poll(Waker::noop()) {
                return result;
            }
            if self.now() >= end {
                return Err(AskError::explained(
                    AskErrorKind::WouldDeadlock,
                    "has not ended within an hour of virtual time",
                ));
            }
            self.step(
                external
                    .next_deadline()
                    .map_or(end, |deadline| deadline.min(end)),
            );
        }
    }

    /// Runs all processes while this much virtual time passes.
    pub fn advance(&self, duration: Duration) {
        let end = self.now().after(duration);
        while self.step(end) {}
    }

    /// Begins the shutdown of one process, and runs all until that has ended.
    pub fn shut_down(&self, host: &SimHost) -> RunReport {
        host.begin_shutdown();
        while !host.0.sim.has_closed.get() {
            self.step(Time::NEVER);
        }
        host.0.sim.shared.report()
    }

    fn now(&self) -> Time {
        self.executor.clock.now()
    }

    fn set_time(&self, time: Time) {
        self.executor.clock.advance_to(time);
        for host in self.hosts.borrow().iter() {
            host.0.sim.executor.clock.advance_to(time);
        }
    }

    /// Does one thing, or lets time pass up to `limit`. Returns `false` if there is nothing to do until then.
    fn step(&self, limit: Time) -> bool {
        let now = self.now();
        self.hosts
            .borrow_mut()
            .retain(|host| !host.0.sim.has_closed.get());
        if self.servers.deliver() || self.executor.run_due() || self.step_any_host(now) {
            let passes = self.busy_passes.replace(self.busy_passes.get() + 1);
            assert!(
                passes < MAX_PASSES,
                "the hosts are still busy after {MAX_PASSES} passes"
            );
            if passes > TIMELESS_PASSES {
                self.set_time(now.after(TIME_PER_BUSY_PASS).min(limit));
                return now < limit;
            }
            return true;
        }
        self.busy_passes.set(0);
        let next_of = |host: &SimHost| match host.0.paused_until.get() {
            until if until > now => Some(until),
            _ => host.0.sim.next_deadline(),
        };
        let hosts = Vec::from_iter(self.hosts.borrow().iter().filter_map(next_of));
        let next = hosts
            .into_iter()
            .chain(self.servers.next_arrival())
            .chain(self.executor.next_deadline());
        self.set_time(next.fold(limit, Time::min));
        for host in self
            .hosts
            .borrow()
            .iter()
            .filter(|host| host.0.paused_until.get() <= self.now())
        {
            host.0.sim.tick();
        }
        now < limit
    }

    fn step_any_host(&self, now: Time) -> bool {
        let hosts = self.hosts.borrow();
        let first = self.rng.borrow_mut().usize(..hosts.len().max(1));
        let mut running = hosts[first..]
            .iter()
            .chain(&hosts[..first])
            .filter(|host| host.0.paused_until.get() <= now);
        running.any(|SimHost(host)| {
            let has_ended = host.sim.shared.stage() == Stage::Closed;
            if has_ended {
                host.sim.close_cores();
            }
            has_ended || host.sim.step_due()
        })
    }
}

impl SimHost {
    /// For [`EntitiesBuilder::cluster`](crate::EntitiesBuilder::cluster).
    pub fn cluster(&self) -> &Cluster {
        &self.0.member.cluster
    }

    /// Its connection to the cluster's database.
    pub fn store(&self) -> &Store {
        &self.0.member.store
    }

    /// Ends the process as a power cut does. Its keys are served again when its lease has ended.
    pub fn crash(&self) {
        self.0.sim.crash();
    }

    /// Runs nothing of the process for this long, as `SIGSTOP` does. Its clocks go on.
    pub fn pause(&self, duration: Duration) {
        self.0
            .paused_until
            .set(self.0.sim.executor.clock.now().after(duration));
    }

    /// While it is cut off from the network, it sends nothing to other processes and hears nothing from them.
    pub fn cut_off_from_network(&self, is_cut_off: bool) {
        self.0.member.set_cut_off(is_cut_off);
    }

    /// While it is cut off from the store, its reads, commits and renewals fail.
    pub fn cut_off_from_store(&self, is_cut_off: bool) {
        self.shared
            .extension::<StoreFaults>()
            .set_cut_off(is_cut_off);
    }

    /// See [`Sim::set_store_latency`].
    pub fn set_store_latency(&self, latency: Duration) {
        self.0.sim.set_store_latency(latency);
    }

    /// As [`Sim::fail_commits`], and the same share of its calls for leases. Some of those are applied seconds later.
    #[track_caller]
    pub fn fail_commits(&self, rate: f64) {
        self.0.sim.fail_commits(rate);
    }

    /// See [`Sim::system_time`].
    pub fn system_time(&self) -> SystemTime {
        self.0.sim.system_time()
    }

    /// Sets its system's clock, and no other's.
    pub fn set_system_time(&self, time: SystemTime) {
        self.0.sim.set_system_time(time);
    }
}

impl Deref for SimHost {
    type Target = EngineHandle;

    fn deref(&self) -> &EngineHandle {
        &self.0.sim
    }
}

/// A host could not shut down by itself.
impl Drop for SimCluster {
    fn drop(&mut self) {
        self.hosts.take().iter().for_each(SimHost::crash);
        self.executor.clear();
    }
}

impl fmt::Debug for SimCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimCluster")
            .field("seed", &self.seed)
            .field("elapsed", &self.elapsed())
            .finish()
    }
}

impl fmt::Debug for SimHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SimHost({})", self.cluster().id())
    }
}
