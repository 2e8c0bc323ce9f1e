//! Where sockets join a core's loop. A core has no `Io` until its first socket.

use std::any::Any;
use std::time::Duration;

use super::{Core, Pass};

pub trait Io: Any {
    /// Its share of a pass: it reads, calls actors and flushes. Returns how much of the budget it used.
    fn step(&self, core: &Core, pass: Pass) -> usize;

    /// Whether `step` would do anything without another `poll`.
    fn has_work(&self, core: &Core) -> bool;

    /// Waits up to `timeout` for news from the system, or for the waker given to `Core::set_io`. It calls no actor.
    fn poll(&self, core: &Core, timeout: Option<Duration>);
}

impl Core {
    /// For a core that is spinning.
    #[inline]
    pub fn poll_io(&self) {
        if let Some(io) = self.io.get() {
            io.poll(self, Some(Duration::ZERO));
        }
    }
}

#[cfg(feature = "net")]
impl Core {
    #[inline]
    pub fn io<T: Io>(&self) -> Option<&T> {
        (&**self.io.get()? as &dyn Any).downcast_ref()
    }

    /// From here on the core sleeps in `io`, and `waker` ends that sleep, or the next one if it comes early.
    pub fn set_io(&self, io: impl Io, waker: std::task::Waker) {
        assert!(self.io.set(Box::new(io)).is_ok(), "a core has one poller");
        self.port.inbox.set_poller(waker);
    }

    /// Whether the next pass has events to deliver.
    pub fn has_queued_events(&self) -> bool {
        !self.local.is_empty() || !self.mail.borrow().is_empty() || self.lanes.has_input()
    }
}
