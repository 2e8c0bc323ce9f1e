//! What the topics share: two drivers for one scenario, and an actor that does as it is told.

mod log;
mod puppet;
mod world;

use std::time::Duration;

pub use log::{Drops, Log, Token};
pub use puppet::{Echo, Fail, Hold, Note, Panic, Puppet, Refuse, Role, Run};
pub use world::{Drivers, World, on_both, on_sim, on_threads, within_patience};

/// Longer than any test takes on real threads.
pub const HOUR: Duration = Duration::from_secs(3600);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
