//! A descriptor that Tokio's poller watches for input.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub struct WatchedFd(AsyncFd<OwnedFd>);

impl WatchedFd {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        // SAFETY: an `OwnedFd` stays open and the same until it is dropped, and nothing here hands out a `&mut` to it.
        Ok(Self(unsafe {
            AsyncFd::register_with_interest(descriptor, Interest::READABLE)
        }?))
    }

    /// It is ready once for each time that new input comes.
    pub fn poll_input(&self, context: &mut Context<'_>) -> Poll<()> {
        // It fails only once the runtime has shut down.
        self.0
            .poll_read_ready(context)
            .map(|ready| ready.into_iter().for_each(|mut ready| ready.clear_ready()))
    }
}

impl AsFd for WatchedFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
