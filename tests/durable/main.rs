//! Entities whose state survives a crash. Each file is one topic.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;

mod account;
mod crashes;
mod events;
mod notebook;
mod outages;
mod reminders;
mod states;
mod stores;
mod turns;
