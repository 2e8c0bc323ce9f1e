//! Entities on many hosts, with a real Postgres and a real nats-server. Each file is one topic.
#![cfg(unix)]

#[allow(dead_code)]
#[path = "../bridge/nats_fixture.rs"]
mod nats_fixture;
#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[path = "../examples/support/mod.rs"]
mod support;

mod account;
mod bad_input;
mod checker;
mod distance;
mod faults;
mod host_process;
mod isolation;
mod leases;
mod load;
mod moves;
mod once;
mod proxy;
mod rig;
mod rights;
mod routing;
