//! The list of workloads, with their sizes and expected sums.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Guards, bank, big, fib, front, idle, open_loop, report, ring, sparse, stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Workload {
    /// Round trips between two actors
    PingPong,
    /// Increments, sent 1,000 per handler call
    Counting,
    /// Increments, all sent from one handler call
    CountingBurst,
    /// A token that hops round 100 actors
    ThreadRing,
    /// Jobs for 60 workers, all sent from one handler call
    ForkJoin,
    /// 120 actors that ping random peers, one ping in flight each
    Big,
    /// Fibonacci with one actor per call
    Fib,
    /// Transfers among 1,000 accounts, each an ask from one account to another
    Bank,
    /// The same, with the ask awaited in an async handler
    BankAsync,
    /// Requests that each ask two actors and then a third, 256 in flight
    Report,
    /// Timers that are all armed; one in 100 fires, and the rest are cancelled
    Timers,
    /// Round trips with a pause of 10 µs before each
    Latency,
    /// Round trips with a pause of 1 ms before each
    #[value(name = "latency-1ms")]
    #[serde(rename = "latency-1ms")]
    #[strum(to_string = "latency-1ms")]
    LatencyAfterSleep,
    /// 256 Tokio tasks that ask one actor, with a String in each request
    Front,
    /// The same from one task
    FrontOne,
    /// One task that asks an actor whose neighbour has 1,000 queued events of 1 µs
    FrontBusy,
    /// qb only: the futures of front's 256 tasks, run by a second core
    FrontOnCore,
    /// Requests of 20 µs at a fixed 10% of capacity, timed from when they were due
    #[value(name = "open-loop-10")]
    #[serde(rename = "open-loop-10")]
    #[strum(to_string = "open-loop-10")]
    OpenLoop10,
    /// The same at 50%
    #[value(name = "open-loop-50")]
    #[serde(rename = "open-loop-50")]
    #[strum(to_string = "open-loop-50")]
    OpenLoop50,
    /// The same at 90%
    #[value(name = "open-loop-90")]
    #[serde(rename = "open-loop-90")]
    #[strum(to_string = "open-loop-90")]
    OpenLoop90,
    /// Jobs of 100 µs and 2 µs in turn, for a pool
    Skew,
    /// Events that own 200-byte Vecs, from one core to another
    Heap,
    /// Events of 50 types, to random ones of 1,000,000 actors
    Sparse,
    /// thread-ring with a capacity and a supervisor on every actor, and on_stall
    GuardedRing,
    /// report with the same
    GuardedReport,
    /// bank with the same
    GuardedBank,
    /// qb only: thread-ring with on_stall alone
    OnStallRing,
    /// qb only: report with on_stall alone
    OnStallReport,
    /// qb only: bank with on_stall alone
    OnStallBank,
    /// qb only: thread-ring while a client of the console takes a snapshot each second, as qb-top does
    ConsoleRing,
    /// qb only: report with the same
    ConsoleReport,
    /// qb only: bank-steady with the same
    ConsoleBank,
    /// qb only: asks to random ones of 100,000 awake entities, 256 in flight
    Entities,
    /// qb only: the same asks to as many addresses
    EntitiesByAddress,
    /// qb only: a wake, an ask and a sleep for each of 1,000,000 keys
    EntitiesPassing,
    /// Resident memory per idle actor
    Idle,
    /// The same for actors that are supervised
    IdleSupervised,
    /// The same for actors that have awaited an ask in an async handler
    IdleAsync,
    /// qb only: the same for entities that are awake
    IdleEntity,
    /// qb only: bank with 256 transfers in flight, so that it has a steady state
    BankSteady,
    /// qb only: ping-pong beside 63 silent cores that have talked to its core
    BesideSilentCores,
    /// qb only: ping-pong beside as many idle actors as it makes round trips
    BesideIdleActors,
    /// qb only: ping-pong beside as many armed timers as it makes round trips
    BesideArmedTimers,
    /// qb only: sends from a thread outside the engine
    OutsideSend,
    /// qb only: ask().wait() from a thread outside the engine
    OutsideAsk,
    /// qb only: resident memory of a process with an idle 64-core engine
    IdleEngine,
}

impl Workload {
    /// The workloads between actors whose figure is a time per unit, and which all peers run.
    pub const THROUGHPUT: [Self; 11] = [
        Self::PingPong,
        Self::Counting,
        Self::CountingBurst,
        Self::ThreadRing,
        Self::ForkJoin,
        Self::Big,
        Self::Fib,
        Self::Bank,
        Self::BankAsync,
        Self::Report,
        Self::Timers,
    ];

    /// The workloads whose allocations are counted. They keep a bounded number of events in flight.
    pub const STEADY: [Self; 6] = [
        Self::PingPong,
        Self::Counting,
        Self::ThreadRing,
        Self::Big,
        Self::BankSteady,
        Self::Report,
    ];

    /// The workloads with one event in flight, which on two cores crosses at every hop.
    pub const SERIAL: [Self; 3] = [Self::PingPong, Self::ThreadRing, Self::Latency];

    pub const LATENCY: [Self; 2] = [Self::Latency, Self::LatencyAfterSleep];
    pub const FRONT: [Self; 4] = [
        Self::Front,
        Self::FrontOne,
        Self::FrontBusy,
        Self::FrontOnCore,
    ];
    pub const OPEN_LOOP: [Self; 3] = [Self::OpenLoop10, Self::OpenLoop50, Self::OpenLoop90];
    pub const GUARDED: [Self; 3] = [Self::GuardedRing, Self::GuardedReport, Self::GuardedBank];
    pub const ON_STALL: [Self; 3] = [Self::OnStallRing, Self::OnStallReport, Self::OnStallBank];
    pub const CONSOLE: [Self; 3] = [Self::ConsoleRing, Self::ConsoleReport, Self::ConsoleBank];
    pub const ENTITIES: [Self; 3] = [
        Self::Entities,
        Self::EntitiesByAddress,
        Self::EntitiesPassing,
    ];
    pub const IDLE_ACTORS: [Self; 4] = [
        Self::Idle,
        Self::IdleSupervised,
        Self::IdleAsync,
        Self::IdleEntity,
    ];

    /// Ping-pong with bystanders.
    pub const CROWDED: [Self; 3] = [
        Self::BesideSilentCores,
        Self::BesideIdleActors,
        Self::BesideArmedTimers,
    ];

    /// The same work without its guards.
    pub fn plain(self) -> Self {
        match self {
            Self::GuardedRing | Self::OnStallRing | Self::ConsoleRing => Self::ThreadRing,
            Self::GuardedReport | Self::OnStallReport | Self::ConsoleReport => Self::Report,
            Self::GuardedBank | Self::OnStallBank => Self::Bank,
            // A burst would be over before the first snapshot.
            Self::ConsoleBank => Self::BankSteady,
            _ => self,
        }
    }

    pub fn guards(self) -> Guards {
        match self {
            _ if Self::GUARDED.contains(&self) => Guards::All,
            _ if Self::ON_STALL.contains(&self) => Guards::OnStall,
            _ if Self::CONSOLE.contains(&self) => Guards::Console,
            _ => Guards::None,
        }
    }

    /// Workloads that are compared with one another have the same family.
    pub fn family(self) -> Self {
        match self {
            Self::BankAsync | Self::BankSteady | Self::ConsoleBank => Self::Bank,
            Self::FrontOnCore => Self::Front,
            _ if Self::CROWDED.contains(&self) => Self::PingPong,
            _ if Self::ENTITIES.contains(&self) => Self::Entities,
            _ => self.plain(),
        }
    }

    /// Whether actix, kameo and ractor run it.
    pub fn is_for_every_peer(self) -> bool {
        Self::THROUGHPUT.contains(&self) || Self::LATENCY.contains(&self) || self == Self::Idle
    }

    pub fn is_only_for_growth(self) -> bool {
        Self::CROWDED.contains(&self) || matches!(self, Self::OutsideSend | Self::OutsideAsk)
    }

    pub fn is_qb_only(self) -> bool {
        self.is_only_for_growth()
            || Self::ON_STALL.contains(&self)
            || Self::CONSOLE.contains(&self)
            || Self::ENTITIES.contains(&self)
            || matches!(
                self,
                Self::BankSteady | Self::FrontOnCore | Self::IdleEntity | Self::IdleEngine
            )
    }

    pub fn measures_memory(self) -> bool {
        Self::IDLE_ACTORS.contains(&self) || self == Self::IdleEngine
    }

    /// Whether all its units are in memory at once, so that a shorter run is easier work.
    pub fn is_burst(self) -> bool {
        matches!(
            self.plain(),
            Self::CountingBurst
                | Self::ForkJoin
                | Self::Fib
                | Self::Bank
                | Self::BankAsync
                | Self::Timers
        )
    }

    /// Whether it sets up as many actors or timers as it has units, which takes longer than the run.
    pub fn has_long_setup(self) -> bool {
        self.measures_memory()
            || Self::ENTITIES.contains(&self)
            || matches!(
                self,
                Self::Sparse | Self::BesideIdleActors | Self::BesideArmedTimers
            )
    }

    /// Whether the clock sets its length, which is then the same for every runtime.
    pub fn is_paced(self) -> bool {
        Self::OPEN_LOOP.contains(&self) || self == Self::LatencyAfterSleep
    }

    /// Whether it has actors for any number of cores.
    pub fn uses_every_core(self) -> bool {
        matches!(
            self,
            Self::ThreadRing | Self::ForkJoin | Self::Big | Self::Bank | Self::BankAsync
        )
    }

    /// What its figure is given in.
    pub fn unit(self) -> &'static str {
        match self.plain() {
            Self::Counting | Self::CountingBurst | Self::ForkJoin | Self::OutsideSend => "ns/event",
            Self::Heap | Self::Sparse => "ns/event",
            Self::ThreadRing => "ns/hop",
            Self::Fib => "ns/actor",
            Self::Bank | Self::BankAsync | Self::BankSteady => "ns/transfer",
            Self::Report => "ns/request",
            Self::Timers => "ns/timer",
            Self::Skew => "ns/job",
            Self::Entities | Self::EntitiesByAddress => "ns/ask",
            Self::EntitiesPassing => "ns/key",
            Self::IdleEngine => "MiB",
            _ if Self::FRONT.contains(&self) => "ns/ask",
            _ if Self::LATENCY.contains(&self) => "ns, p50",
            _ if Self::OPEN_LOOP.contains(&self) => "ns, p99",
            _ if Self::IDLE_ACTORS.contains(&self) => "bytes/actor",
            _ => "ns/round trip",
        }
    }

    /// The numbers of cores on which the workload is defined.
    pub fn cores(self) -> &'static [usize] {
        match self {
            Self::Timers | Self::Sparse => &[1],
            _ if self.is_only_for_growth() => &[1],
            _ if Self::IDLE_ACTORS.contains(&self) || Self::OPEN_LOOP.contains(&self) => &[1],
            Self::Front | Self::FrontOne => &[1, 2],
            Self::Skew | Self::Heap => &[2],
            _ if Self::LATENCY.contains(&self) || Self::FRONT.contains(&self) => &[2],
            Self::IdleEngine => &[idle::MANY_CORES],
            _ => &[1, 2],
        }
    }

    /// The standard size, in units.
    pub fn size(self) -> u64 {
        match self.plain() {
            Self::ForkJoin => 10_000 * stream::WORKERS,
            Self::Big => 20_000 * big::PLAYERS as u64,
            Self::Fib => fib::actors(23),
            Self::Bank | Self::BankAsync | Self::BankSteady | Self::Latency => 50_000,
            Self::LatencyAfterSleep => 300,
            Self::Report => 200_000,
            Self::Front | Self::FrontOnCore => 1_000 * front::TASKS,
            Self::FrontOne => 100_000,
            Self::FrontBusy | Self::OutsideAsk => 20_000,
            Self::Skew => 2_000,
            _ if Self::OPEN_LOOP.contains(&self) => open_loop::requests(self),
            _ => 1_000_000,
        }
    }

    /// A size close to `units` that the workload can run.
    pub fn fit(self, units: f64) -> u64 {
        let units = (units.round() as u64).max(1);
        match self {
            Self::ForkJoin => units.next_multiple_of(stream::WORKERS),
            Self::Big => units.next_multiple_of(big::PLAYERS as u64),
            Self::Front | Self::FrontOnCore => units.next_multiple_of(front::TASKS),
            Self::Fib => fib::actors(fib::depth(units)),
            Self::IdleEngine => idle::MANY_CORES as u64,
            _ => units,
        }
    }

    /// How many actors hand in a part of the sum.
    pub fn finishers(self, units: u64) -> u64 {
        match self {
            Self::ForkJoin => stream::WORKERS,
            Self::Big => big::PLAYERS as u64,
            Self::Front | Self::FrontOnCore => front::TASKS,
            // One part for the timers that were cancelled, and one for those that fired.
            Self::Timers => 2,
            _ if self.measures_memory() => units,
            _ => 1,
        }
    }

    pub fn expected_sum(self, units: u64) -> u64 {
        let sum_up_to = |last: u64| last * (last + 1) / 2;
        match self.plain() {
            Self::ThreadRing => ring::expected_sum(units),
            Self::ForkJoin => stream::WORKERS * sum_up_to(units / stream::WORKERS),
            Self::Big => big::expected_sum(units),
            Self::Fib => fib::value(fib::depth(units)),
            Self::Bank | Self::BankAsync | Self::BankSteady => bank::expected_sum(units),
            Self::Report => report::expected_sum(units),
            Self::Sparse => sparse::expected_sum(units),
            Self::Heap => sum_up_to(units) + units * stream::PAYLOAD_BYTES as u64,
            _ if Self::FRONT.contains(&self) => sum_up_to(units) + units * front::TEXT.len() as u64,
            _ => sum_up_to(units),
        }
    }
}
