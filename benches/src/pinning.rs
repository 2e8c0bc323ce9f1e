//! Pins the peers' threads to the CPUs that qb's cores use.

use std::sync::LazyLock;

use core_affinity::CoreId;

/// Read before any thread is pinned here, since a pinned thread sees only its own CPU.
static CPUS: LazyLock<Vec<CoreId>> =
    LazyLock::new(|| core_affinity::get_core_ids().unwrap_or_default());

/// Never call this on the main thread: every thread started later would inherit the pin.
pub fn pin_this_thread(core: usize) {
    let cpu = CPUS.iter().cycle().nth(core);
    if !cpu.is_some_and(|&cpu| core_affinity::set_for_current(cpu)) {
        eprintln!("warning: could not pin a thread as core {core}");
    }
}
