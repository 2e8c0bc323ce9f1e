//! Where sockets join a core's loop. A core has no `Io` until its first socket.

use std::any::Any;
use std::cell::OnceCell;
use std::time::Duration;

use super::core::Core;

/// The settings of one pass of a core's loop.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The most records to take from each source, so that none starves another.
    pub budget: usize,
    /// Whether to read the clock and poll the sockets, which is too slow for every pass.
    pub polls: bool,
    /// For how many passes the inbox waits while the engine has work of its own. Internal events go first, so that an
    /// outside thread's next send does not overtake them.
    pub max_inbox_delay: u32,
    /// Which inbound lane to read first.
    pub first_lane: usize,
}

pub trait Io: Any {
    /// Its share of a pass: it reads, calls actors and flushes. Returns how much of the budget it used.
    fn step(&self, core: &Core, pass: Pass) -> usize;

    /// Whether `step` would do anything without another `poll`.
    fn has_work(&self, core: &Core) -> bool;

    /// Waits up to `timeout` for a socket to be ready, or for the waker given to `Core::set_io`. It calls no actor.
    fn poll(&self, core: &Core, timeout: Option<Duration>);

    /// It becomes readable when a `poll` would find something new.
    #[cfg(unix)]
    fn descriptor(&self) -> Option<std::os::fd::OwnedFd>;
}

#[derive(Default)]
pub struct IoDriver(OnceCell<Box<dyn Io>>);

impl IoDriver {
    #[inline]
    pub fn get(&self) -> Option<&dyn Io> {
        self.0.get().map(Box::as_ref)
    }

    pub fn set(&self, io: impl Io) {
        assert!(self.0.set(Box::new(io)).is_ok(), "a core has one poller");
    }
}
