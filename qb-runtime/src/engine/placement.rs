//! How many cores there are, and on which CPUs.

use std::thread;

use super::start_error::StartError;

/// Whether each core's thread is tied to one CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Pin where the system allows it.
    #[default]
    BestEffort,
    /// Fail to start where it does not.
    Required,
    /// Leave placement to the system.
    Off,
}

pub struct Placement {
    pub cores: usize,
    /// The cores take these in turn. It is empty if the system does not tell.
    cpus: Vec<usize>,
    pub is_oversubscribed: bool,
}

impl Placement {
    pub fn choose(
        cores: Option<usize>,
        chosen_cpus: Option<Vec<usize>>,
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
        let cpus = chosen_cpus.unwrap_or(allowed);
        let shares_a_cpu = (1..cores.min(cpus.len() + 1))
            .any(|core| cpus[..core].contains(&cpus[core % cpus.len()]));
        Ok(Self {
            cores,
            cpus,
            is_oversubscribed: shares_a_cpu || cores > usable,
        })
    }

    /// What the core's thread keeps for as long as it runs.
    pub fn lease(&self, _core: usize) -> Option<Box<dyn std::any::Any + Send>> {
        None
    }

    pub fn cpu_of(&self, core: usize) -> Option<usize> {
        core.checked_rem(self.cpus.len())
            .map(|turn| self.cpus[turn])
    }
}
