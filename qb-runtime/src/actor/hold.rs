//! Work that a shutdown should wait for, and that the engine cannot see.

use std::fmt;
use std::sync::Arc;

use super::handle::EngineHandle;
use crate::scheduler::Shared;

/// While it exists, a shutdown goes on draining, up to its timeout. See [`EngineHandle::hold`].
#[must_use = "a hold ends when it is dropped"]
pub struct Hold(Arc<Shared>);

impl EngineHandle {
    /// Makes a shutdown wait for work that the engine cannot see, such as a `Reply` on a thread of your own.
    ///
    /// It begins no shutdown and keeps none from beginning. Events from outside are still refused once one has begun.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let hold = engine.hold();
    /// let (finished, has_finished) = std::sync::mpsc::channel();
    /// std::thread::spawn(move || {
    ///     finished.send("flushed").unwrap();
    ///     drop(hold);
    /// });
    /// assert!(engine.shutdown().is_complete());
    /// assert_eq!(has_finished.try_recv()?, "flushed");
    #[doc = end_example!()]
    pub fn hold(&self) -> Hold {
        self.shared.add_hold();
        Hold(self.shared.clone())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.remove_hold();
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").finish_non_exhaustive()
    }
}
