//! Looking inside a running engine.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

#[cfg(feature = "ecosystem")]
#[allow(dead_code, reason = "each test binary uses a part of this")]
#[path = "../isolation/mod.rs"]
mod isolation;

#[cfg(feature = "ecosystem")]
#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod programs;

mod actors;
#[cfg(all(feature = "ecosystem", unix))]
mod console;
mod cores;
mod entities;
#[cfg(feature = "ecosystem")]
mod metrics;
mod snapshots;
