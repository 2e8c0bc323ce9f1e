//! `examples/bank` as a process, on real files.

#[cfg(unix)]
#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[path = "../examples/support/mod.rs"]
mod support;

#[cfg(unix)]
mod hosts;
mod kills;
mod routes;
mod server;
