//! What is particular to the store on Postgres. Each file is one topic.

#[allow(dead_code)]
#[path = "../durable/account.rs"]
mod account;
#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
#[allow(dead_code)]
#[path = "../durable/logbook.rs"]
mod logbook;
#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod programs;
#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod claims;
mod connect;
mod copy;
mod like_psql;
mod peer;
mod pgbouncer;
mod proxy;
mod servers;
mod store;
mod tables;
