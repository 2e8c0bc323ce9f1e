//! Letting another thread look at a core, however much is queued for it.

use crate::scheduler::core::Core;

impl Core {
    /// A visit may look into the lanes, so while one is being read it waits for the next interrupt or pass.
    #[cold]
    pub(in crate::scheduler) fn run_visits(&self) {
        if self.port.inbox.has_kills() && !self.lanes.is_being_read() {
            let interrupted = self.turn.context();
            self.turn.clear();
            for visit in self.port.inbox.take_visits() {
                visit(self);
            }
            self.switch_turn(interrupted);
        }
    }
}
