//! Entities whose state survives a crash. Each file is one topic.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod account;
mod crashes;
mod stores;
mod turns;
