//! The Tokio runtime that a simulator's builder was given, if any. It is real, and no seed orders what it does.

use std::thread;
use std::time::{Duration, Instant};

use crate::engine::Builder;

/// How long a simulator with nothing else to do waits for Tokio.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct HostRuntime(#[cfg(feature = "tokio")] Option<tokio::runtime::Handle>);

#[cfg(feature = "tokio")]
impl HostRuntime {
    pub fn of(builder: &Builder) -> Self {
        Self(builder.worker.tokio.clone())
    }

    pub fn enter(&self) -> impl Sized {
        self.0.as_ref().map(tokio::runtime::Handle::enter)
    }

    fn is_present(&self) -> bool {
        self.0.is_some()
    }
}

#[cfg(not(feature = "tokio"))]
impl HostRuntime {
    pub fn of(_: &Builder) -> Self {
        Self()
    }

    pub fn enter(&self) -> impl Sized {}

    fn is_present(&self) -> bool {
        false
    }
}

impl HostRuntime {
    /// Lets a moment of real time pass for a simulator that has been idle since then, or says why its ask cannot end.
    pub fn wait(&self, idle_since: &mut Option<Instant>) -> Result<(), &'static str> {
        if !self.is_present() {
            return Err("can never end: nothing is left to run");
        }
        if idle_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
            return Err(
                "did not end: nothing is left to run, and Tokio, whose timers and sockets are not simulated, woke nothing in 3 s of real time",
            );
        }
        thread::sleep(Duration::from_millis(1));
        Ok(())
    }
}
