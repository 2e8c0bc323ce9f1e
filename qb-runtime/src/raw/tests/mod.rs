//! Each structure against a plain model, with payloads of every shape that count their drops.
#![cfg_attr(loom, allow(dead_code, unused_imports, unused_macros))]

#[cfg(not(loom))]
mod lane;
#[cfg(loom)]
mod lane_models;

mod any_cell;
mod arena;
mod current;
#[cfg(not(loom))]
mod peek;
mod pooled_record;
mod queue;
mod record;
mod samples;
mod table;
mod traits;

use std::panic::{self, AssertUnwindSafe};

/// Names the seed that fails.
pub fn for_each_seed(count: u64, test: impl Fn(&mut fastrand::Rng)) {
    for seed in 0..count {
        let failed = panics(|| test(&mut fastrand::Rng::with_seed(seed)));
        assert!(!failed, "failed with seed {seed}");
    }
}

fn panics<R>(code: impl FnOnce() -> R) -> bool {
    panic::catch_unwind(AssertUnwindSafe(code)).is_err()
}

/// It skips the panic hook, and so prints nothing.
fn quiet_panic() -> ! {
    panic::resume_unwind(Box::new(()))
}
