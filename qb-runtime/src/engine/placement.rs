//! How many cores there are, and on which CPUs.

use std::any::Any;
use std::sync::Arc;
use std::thread;

use super::cpu_usage::{CpuLease, CpuUsage};
use super::start_error::StartError;
use crate::outcome::MAX_PORTS;

/// Whether each core's thread is tied to one CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Pin to the allowed CPUs in turn from the first, where the system lets it, whatever else runs there.
    BestEffort,
    /// The same, but fail to start where the system does not let it.
    Required,
    /// Leave placement to the system.
    Off,
    /// Pin to the CPUs that this process's engines use least. Under a CPU quota that is smaller than the set of allowed
    /// CPUs, or with Tokio on the cores, pin only if [`Builder::cpus`](crate::Builder::cpus) names them.
    #[default]
    Auto,
}

pub struct Placement {
    pub cores: usize,
    /// By core. It is empty if the cores are not to be pinned, or the system does not tell its CPUs.
    leases: Vec<Arc<CpuLease>>,
    pub is_oversubscribed: bool,
}

impl Placement {
    pub fn choose(
        cores: Option<usize>,
        chosen_cpus: Option<Vec<usize>>,
        pinning: Pinning,
    ) -> Result<Self, StartError> {
        let allowed: Vec<usize> = core_affinity::get_core_ids()
            .into_iter()
            .flatten()
            .map(|cpu| cpu.id)
            .collect();
        if let Some(&cpu) = chosen_cpus
            .iter()
            .flatten()
            .find(|cpu| !allowed.contains(cpu))
        {
            return Err(StartError::ForeignCpu { cpu, allowed });
        }
        // Unlike the list of allowed CPUs, this counts a CPU quota.
        let usable = thread::available_parallelism().map_or(1, usize::from);
        let cores = cores.unwrap_or_else(|| chosen_cpus.as_ref().map_or(usable, Vec::len));
        if cores == 0 || chosen_cpus.as_ref().is_some_and(Vec::is_empty) {
            return Err(StartError::NoCores);
        }
        if cores >= MAX_PORTS {
            return Err(StartError::TooManyCores(cores));
        }
        // Others under a quota see the same CPUs, and would all pin to the first of them.
        let shares_the_machine = chosen_cpus.is_none() && usable < allowed.len();
        let mut cpus = chosen_cpus.unwrap_or(allowed);

        let mut usage = CpuUsage::lock();
        if pinning == Pinning::Auto {
            cpus.sort_by_key(|&cpu| usage.cores_on(cpu));
        }
        let in_turn = Vec::from_iter(cpus.iter().copied().cycle().take(cores));
        let leases = match pinning {
            Pinning::Off => Vec::new(),
            Pinning::Auto if shares_the_machine => Vec::new(),
            _ => in_turn.iter().map(|&cpu| usage.lease(cpu)).collect(),
        };
        let shares_a_cpu = if pinning == Pinning::Auto && !shares_the_machine {
            in_turn.iter().any(|&cpu| usage.cores_on(cpu) > 1)
        } else {
            (1..in_turn.len()).any(|core| in_turn[..core].contains(&in_turn[core]))
        };
        Ok(Self {
            cores,
            leases: leases.into_iter().map(Arc::new).collect(),
            is_oversubscribed: shares_a_cpu || cores > usable,
        })
    }

    /// The core keeps this until it ends. Until then its CPU counts as used.
    pub fn lease(&self, core: usize) -> Option<Box<dyn Any + Send>> {
        Some(Box::new(self.leases.get(core)?.clone()))
    }

    pub fn cpu_of(&self, core: usize) -> Option<usize> {
        Some(self.leases.get(core)?.cpu())
    }
}
