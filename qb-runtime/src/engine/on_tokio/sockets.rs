//! Wakes a core that sleeps in Tokio's poller when one of qb's own sockets is ready.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

use crate::scheduler::Core;

/// Where one poller cannot be nested in another, the core looks this often.
const LOOK_EVERY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Sockets {
    #[cfg(unix)]
    poller: Option<crate::raw::WatchedFd>,
    next_look: Option<Pin<Box<Sleep>>>,
}

impl Sockets {
    /// The core has just polled its sockets, and does so again whenever this is ready.
    pub fn poll_ready(&mut self, core: &Core, context: &mut Context<'_>) -> Poll<()> {
        let Some(_sockets) = core.sockets() else {
            return Poll::Pending;
        };
        #[cfg(unix)]
        {
            let nest = || crate::raw::WatchedFd::new(_sockets.descriptor()?).ok();
            self.poller = self.poller.take().or_else(nest);
            if let Some(poller) = &self.poller {
                return poller.poll_input(context);
            }
        }
        self.next_look
            .insert(Box::pin(sleep(LOOK_EVERY)))
            .as_mut()
            .poll(context)
    }
}
