//! Entities whose state survives a crash. Each file is one topic.

#[path = "../size/mod.rs"]
mod size;

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;

#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod programs;

#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;

#[allow(dead_code)]
#[path = "../cluster/proxy.rs"]
mod distant;

mod account;
mod backlogs;
mod bin;
mod bursts;
mod crashes;
#[cfg(target_os = "linux")]
mod draining;
mod events;
mod fixture;
mod forgetting;
mod formats;
mod logbook;
mod notebook;
mod outages;
mod pgbouncer;
mod postgres;
mod postgres_claims;
mod postgres_connect;
mod postgres_copy;
mod postgres_like_psql;
mod postgres_peer;
mod postgres_servers;
mod postgres_tables;
mod proxy;
mod reminders;
mod retries;
mod schedules;
mod sqlite;
#[cfg(target_os = "linux")]
mod sqlite_log;
mod states;
mod stores;
mod turns;
mod values;
mod versions;
mod writes;
