//! What qb promises at its edges: a shutdown, an overload, a restart. Each file is one topic.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod async_stop;
mod busy_core;
mod dead_letter_hook;
mod draining;
mod group_restarts;
mod many_askers;
mod notices;
mod pool_queue;
mod pools;
mod postponing;
mod producers;
mod shared_events;
mod stop_last;
mod watchdog;
mod worker;
