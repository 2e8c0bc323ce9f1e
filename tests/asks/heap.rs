//! Judges a cost by what it allocates. The counts are the whole process's, so the tests that use them are isolated.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// How many allocations `work` makes, and of how many bytes.
pub fn cost(work: impl FnOnce()) -> [usize; 2] {
    let region = Region::new(HEAP);
    work();
    let change = region.change();
    [change.allocations, change.bytes_allocated]
}

/// How many of the bytes that `work` allocates are still in use after it.
#[allow(dead_code)]
pub fn kept(work: impl FnOnce()) -> usize {
    let region = Region::new(HEAP);
    work();
    let change = region.change();
    change.bytes_allocated - change.bytes_deallocated
}

/// At `size`, a unit of `work` costs at most 1.5 times what it does at a tenth of that.
#[track_caller]
pub fn assert_linear(what: &str, size: u32, work: impl Fn(u32)) {
    let [small, large] = [size / 10, size].map(|size| cost(|| work(size)));
    let ratios = [0, 1].map(|measure| large[measure] as f64 / small[measure] as f64 / 10.0);
    eprintln!("{what}: {small:?} grew to {large:?}, per unit by {ratios:.2?}");
    assert!(ratios.iter().all(|&ratio| ratio <= 1.5), "{what}");
}
