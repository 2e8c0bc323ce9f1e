//! Durable entities under bursts and behind long queues, on SQLite and on Postgres.

#[allow(dead_code)]
#[path = "../cluster/proxy.rs"]
mod distant;
#[allow(dead_code)]
#[path = "../asks/heap.rs"]
mod heap;
#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;
#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[allow(dead_code)]
#[path = "../durable/stores.rs"]
mod stores;
#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod bin;
mod bursts;
#[cfg(target_os = "linux")]
mod draining;
mod reading;
