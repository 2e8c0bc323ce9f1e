//! The list of workloads, with their sizes and expected sums.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{bank, big, fib, idle, report, ring, stream};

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
    /// Timers that are all armed and then all cancelled
    Timers,
    /// Round trips with a pause of 10 µs before each
    Latency,
    /// Resident memory per idle actor
    Idle,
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
    /// The workloads whose figure is a time per unit and which the peers run too.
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

    /// The workloads that keep a bounded number of events in flight.
    pub const STEADY: [Self; 6] = [
        Self::PingPong,
        Self::Counting,
        Self::ThreadRing,
        Self::Big,
        Self::BankSteady,
        Self::Report,
    ];

    /// Ping-pong with bystanders.
    pub const CROWDED: [Self; 3] = [
        Self::BesideSilentCores,
        Self::BesideIdleActors,
        Self::BesideArmedTimers,
    ];

    pub fn is_qb_only(self) -> bool {
        !Self::THROUGHPUT.contains(&self) && !matches!(self, Self::Latency | Self::Idle)
    }

    pub fn measures_memory(self) -> bool {
        matches!(self, Self::Idle | Self::IdleEngine)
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
        match self {
            Self::Counting | Self::CountingBurst | Self::ForkJoin | Self::OutsideSend => "ns/event",
            Self::ThreadRing => "ns/hop",
            Self::Fib => "ns/actor",
            Self::Bank | Self::BankAsync | Self::BankSteady => "ns/transfer",
            Self::Report => "ns/request",
            Self::Timers => "ns/timer",
            Self::Latency => "ns, p50",
            Self::Idle => "bytes/actor",
            Self::IdleEngine => "MiB",
            _ => "ns/round trip",
        }
    }

    /// The numbers of cores on which the workload is defined.
    pub fn cores(self) -> &'static [usize] {
        match self {
            Self::Timers | Self::Idle | Self::OutsideSend | Self::OutsideAsk => &[1],
            _ if Self::CROWDED.contains(&self) => &[1],
            Self::Latency => &[2],
            Self::IdleEngine => &[idle::MANY_CORES],
            _ => &[1, 2],
        }
    }

    /// The standard size, in units.
    pub fn size(self) -> u64 {
        match self {
            Self::ForkJoin => 10_000 * stream::WORKERS,
            Self::Big => 20_000 * big::PLAYERS as u64,
            Self::Fib => fib::actors(23),
            Self::Bank | Self::BankAsync | Self::BankSteady | Self::Latency => 50_000,
            Self::Report => 200_000,
            Self::OutsideAsk => 20_000,
            _ => 1_000_000,
        }
    }

    /// A size close to `units` that the workload can run.
    pub fn fit(self, units: f64) -> u64 {
        let units = units.round() as u64;
        match self {
            Self::ForkJoin => units.max(1).next_multiple_of(stream::WORKERS),
            Self::Big => units.max(1).next_multiple_of(big::PLAYERS as u64),
            Self::Fib => fib::actors(fib::depth(units)),
            Self::IdleEngine => idle::MANY_CORES as u64,
            _ => units.max(1),
        }
    }

    /// How many actors hand in a part of the sum.
    pub fn finishers(self, units: u64) -> u64 {
        match self {
            Self::ForkJoin => stream::WORKERS,
            Self::Big => big::PLAYERS as u64,
            Self::Idle | Self::IdleEngine => units,
            _ => 1,
        }
    }

    pub fn expected_sum(self, units: u64) -> u64 {
        let sum_up_to = |last: u64| last * (last + 1) / 2;
        match self {
            Self::ThreadRing => ring::expected_sum(units),
            Self::ForkJoin => stream::WORKERS * sum_up_to(units / stream::WORKERS),
            Self::Big => big::expected_sum(units),
            Self::Fib => fib::value(fib::depth(units)),
            Self::Bank | Self::BankAsync | Self::BankSteady => bank::expected_sum(units),
            Self::Report => report::expected_sum(units),
            _ => sum_up_to(units),
        }
    }
}
