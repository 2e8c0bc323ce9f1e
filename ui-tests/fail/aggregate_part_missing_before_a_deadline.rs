use std::time::Duration;

use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Parts {
    left: u64,
    right: u64,
}

fn main() {
    let _ = Parts::gather().left(ask::ready(1)).deadline(Duration::from_secs(1)).wait();
}
