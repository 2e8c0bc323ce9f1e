use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {}

#[actor]
impl Default for Counter {
    fn default() -> Self {
        Self(0)
    }
}

fn main() {}
