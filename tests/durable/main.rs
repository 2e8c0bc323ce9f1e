//! Entities whose state survives a crash. Each file is one topic.

#[path = "../size/mod.rs"]
mod size;

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;

#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod programs;

#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;

mod account;
mod crashes;
mod events;
mod fixture;
mod forgetting;
mod formats;
#[allow(dead_code)]
mod logbook;
mod notebook;
mod outages;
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
