//! How many cores of this process's engines are pinned to each CPU.

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};

static CORES_BY_CPU: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// An engine takes all its leases under one lock, so that two which start at once see each other.
pub struct CpuUsage(MutexGuard<'static, BTreeMap<usize, usize>>);

impl CpuUsage {
    /// No lease may be dropped while this is held.
    pub fn lock() -> Self {
        Self(CORES_BY_CPU.lock())
    }

    pub fn cores_on(&self, cpu: usize) -> usize {
        self.0.get(&cpu).copied().unwrap_or(0)
    }

    pub fn lease(&mut self, cpu: usize) -> CpuLease {
        *self.0.entry(cpu).or_default() += 1;
        CpuLease(cpu)
    }
}

/// Counts one core against a CPU, until it is dropped.
pub struct CpuLease(usize);

impl CpuLease {
    pub fn cpu(&self) -> usize {
        self.0
    }
}

impl Drop for CpuLease {
    fn drop(&mut self) {
        if let Some(cores) = CORES_BY_CPU.lock().get_mut(&self.0) {
            *cores -= 1;
        }
    }
}
