//! An actor whose work takes time.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, Exit};

use crate::support::Log;

/// Is answered with its number after that long.
#[event(reply = u32)]
pub struct Job(pub u32, pub Duration);

#[event]
pub struct Crash;

/// Writes `<name> did <number>`, and `<name> stopped` or the like.
#[actor]
pub struct Worker(pub &'static str, pub Log<String>);

#[actor]
impl Worker {
    #[on]
    async fn job(&mut self, Job(number, length): Job) -> Result<u32, AskError> {
        ask::sleep(length).await?;
        self.1.write(format!("{} did {number}", self.0));
        Ok(number)
    }

    #[on]
    fn crash(&self, _: Crash) -> Result<(), &'static str> {
        Err("planted")
    }

    #[on_stop]
    fn stop(&mut self, exit: &Exit) {
        let exit = exit.failure().map_or(exit.to_string(), |_| "failed".into());
        self.1.write(format!("{} {exit}", self.0));
    }
}

/// Starts an ask from outside, which a shutdown does not cancel. The closure gives its result, once it has one.
pub fn start<Q: Ask>(ask: Q) -> impl FnOnce() -> Result<Q::Reply, AskError> {
    let mut future = Box::pin(ask.into_future());
    let mut poll = move || {
        future
            .as_mut()
            .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
    };
    let first = poll();
    move || match if first.is_ready() { first } else { poll() } {
        std::task::Poll::Ready(result) => result,
        std::task::Poll::Pending => panic!("the ask has no result"),
    }
}
