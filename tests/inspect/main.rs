//! Looking inside a running engine.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod actors;
mod cores;
mod snapshots;
