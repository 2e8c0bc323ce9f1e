//! The contestants.

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::erlang;
use crate::tokio::Scheduler;
use crate::work::race::Outcome;
use crate::work::{Job, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Runtime {
    /// qb with its default settings
    Qb,
    /// qb with Idle::Spin
    QbSpin,
    /// qb with tokio_on_cores. The clients of front come from tokio::spawn, as a server's do
    QbTokio,
    /// The same with clients from spawn_task_on
    QbTasks,
    Stakker,
    /// Actors written by hand: a LocalSet on one core, and work stealing on two
    Tokio,
    /// The same actors on two cores with a LocalSet each, placed as qb's are
    TokioApart,
    Actix,
    Kameo,
    Ractor,
    /// A reference outside the targets
    Erlang,
    /// No runtime: a VecDeque on one core
    Floor,
}

impl Runtime {
    /// The peers over which a lead is taken.
    pub const ON_TOKIO: [Self; 5] = [
        Self::Tokio,
        Self::TokioApart,
        Self::Actix,
        Self::Kameo,
        Self::Ractor,
    ];

    /// Those of them whose actors stay on the cores where they are put.
    pub const PINNED_APART: [Self; 2] = [Self::TokioApart, Self::Actix];

    pub fn is_qb(self) -> bool {
        matches!(
            self,
            Self::Qb | Self::QbSpin | Self::QbTokio | Self::QbTasks
        )
    }

    /// Whether a burst of the standard size can take it seconds.
    pub fn is_slow(self) -> bool {
        matches!(
            self,
            Self::Actix | Self::Kameo | Self::Ractor | Self::Erlang
        )
    }

    /// Whether the choice of this program's allocator matters to it.
    pub fn uses_allocator(self) -> bool {
        !matches!(self, Self::Erlang | Self::Floor)
    }

    /// Why it cannot run here, if it cannot.
    pub fn absence(self) -> Option<&'static str> {
        let is_built = match self {
            Self::Actix => cfg!(feature = "actix"),
            Self::Kameo => cfg!(feature = "kameo"),
            Self::Ractor => cfg!(feature = "ractor"),
            Self::Erlang if !erlang::is_installed() => {
                return Some("erl or erlc is not on the PATH");
            }
            _ => return None,
        };
        (!is_built).then_some("its cargo feature is off")
    }

    pub fn supports(self, workload: Workload, cores: usize) -> bool {
        match self {
            // Their clients have a CPU of their own.
            Self::Qb | Self::QbSpin if cores == 1 && Workload::FRONT.contains(&workload) => false,
            Self::Qb => true,
            Self::QbSpin => !workload.measures_memory(),
            Self::QbTokio
                if Workload::THROUGHPUT.contains(&workload)
                    || Workload::OPEN_LOOP.contains(&workload) =>
            {
                cores <= 2
            }
            Self::QbTokio | Self::QbTasks => {
                matches!(workload, Workload::Front | Workload::FrontOne)
            }
            _ if workload.is_qb_only() || cores > 2 => false,
            Self::Tokio => true,
            Self::TokioApart => cores == 2 && workload != Workload::Skew,
            Self::Stakker => {
                cores == 1 && workload.is_for_every_peer() && workload != Workload::BankAsync
            }
            Self::Actix | Self::Kameo | Self::Ractor => workload.is_for_every_peer(),
            Self::Erlang => erlang::WORKLOADS.contains(&workload),
            Self::Floor => cores == 1 && workload == Workload::PingPong,
        }
    }

    pub fn run(self, job: &Job) -> Result<Outcome> {
        match self {
            Self::Qb | Self::QbSpin | Self::QbTokio | Self::QbTasks => crate::qb::run(job, self),
            Self::Stakker => crate::stakker::run(job),
            Self::Tokio if job.cores > 1 => crate::tokio::run(job, Scheduler::Stealing),
            Self::Tokio | Self::TokioApart => crate::tokio::run(job, Scheduler::Local),
            #[cfg(feature = "actix")]
            Self::Actix => crate::actix::run(job),
            #[cfg(feature = "kameo")]
            Self::Kameo => crate::kameo::run(job),
            #[cfg(feature = "ractor")]
            Self::Ractor => crate::ractor::run(job),
            Self::Erlang => erlang::run(job),
            Self::Floor => crate::floor::queue_loop(job),
            #[allow(unreachable_patterns, reason = "reached only when a feature is off")]
            other => bail!("the cargo feature {other} is off"),
        }
    }
}
