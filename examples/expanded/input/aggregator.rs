use qb_runtime::prelude::*;

#[actor(aggregate)]
pub struct Readings {
    pub total: u64,
    pub first: u64,
}
