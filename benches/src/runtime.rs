//! The contestants.

use anyhow::Result;
use clap::ValueEnum;
use qb_runtime::Idle;
use serde::{Deserialize, Serialize};
use strum::Display;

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
    Stakker,
    Actix,
    Kameo,
    Ractor,
    /// No runtime: a VecDeque on one core, two cache lines on two
    Floor,
}

impl Runtime {
    pub const ON_TOKIO: [Self; 3] = [Self::Actix, Self::Kameo, Self::Ractor];

    pub fn is_qb(self) -> bool {
        matches!(self, Self::Qb | Self::QbSpin)
    }

    pub fn supports(self, workload: Workload, cores: usize) -> bool {
        match self {
            Self::Qb => true,
            Self::QbSpin => !workload.measures_memory(),
            _ if workload.is_qb_only() || cores > 2 => false,
            Self::Stakker => cores == 1 && workload != Workload::BankAsync,
            Self::Actix | Self::Kameo | Self::Ractor => true,
            Self::Floor => workload == Workload::PingPong,
        }
    }

    pub fn run(self, job: &Job) -> Result<Outcome> {
        match self {
            Self::Qb => crate::qb::run(job, Idle::Park),
            Self::QbSpin => crate::qb::run(job, Idle::Spin),
            Self::Stakker => crate::stakker::run(job),
            Self::Actix => crate::actix::run(job),
            Self::Kameo => crate::kameo::run(job),
            Self::Ractor => crate::ractor::run(job),
            Self::Floor => crate::floor::run(job),
        }
    }
}
