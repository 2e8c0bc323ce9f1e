// input/event.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

pub struct Add(pub u64);

impl ::qb_runtime::Event for Add {
    type Reply = ::qb_runtime::NoReply;
}

pub struct Get;

impl ::qb_runtime::Event for Get {
    type Reply = u64;
}

impl ::qb_runtime::Request for Get
where
    for<'__qb> Self: ::qb_runtime::Event,
{}
