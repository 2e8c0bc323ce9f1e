//! Serves snapshots on a Unix socket, from a thread of its own. A client writes the line `snapshot`, and gets a line of JSON.

mod client;
mod json;
mod server;
mod socket;

use std::path::Path;

use crate::engine::Builder;

impl Builder {
    /// Serves snapshots, read-only, to `qb-top` on a Unix socket that only its owner can open.
    ///
    /// The socket is removed when the engine ends, and one that a crash left behind is replaced. `start` fails if a
    /// running program listens at `path`, or if something other than a socket is there.
    pub fn console(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref().to_owned();
        self.services
            .push(Box::new(move |engine| server::start(engine, &path)));
        self
    }
}
