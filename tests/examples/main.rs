//! Runs each example program and checks what it prints.

#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
#[allow(dead_code, reason = "only the programs read options")]
#[path = "../../examples/tls/mod.rs"]
mod tls;

mod chat_tcp;
mod chat_tcp_by_seed;
mod commands;
mod counter;
mod dedicated_actor;
mod message_broker;
mod message_broker_by_seed;
#[cfg(feature = "tls")]
mod over_tls;
mod report;
mod simulated;
mod supervisor;
mod support;
