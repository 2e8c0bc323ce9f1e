//! `examples/bank` as a process, on real files.

#[path = "../examples/support/mod.rs"]
mod support;

mod kills;
mod routes;
mod server;
