use qb_runtime::prelude::*;

#[event]
pub struct Add(pub u64);

#[event(reply = u64)]
pub struct Get;
