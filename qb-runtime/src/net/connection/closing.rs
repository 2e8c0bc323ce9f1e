//! The ways in which a connection ends.

use std::time::Duration;

use super::{Connection, Input, Output, Phase};
use crate::net::DisconnectReason;
use crate::net::reactor::Reactor;
use crate::scheduler::Core;

/// A peer that has been silent for this long after the end was sent is taken to have no more to say.
const LINGER: Duration = Duration::from_secs(2);

impl Connection {
    /// Flushes, and then tells the owner.
    pub fn close(&self, core: &Core, reason: DisconnectReason) {
        if self.phase.get() != Phase::Open {
            return;
        }
        if let Some(error) = self.write_error.take() {
            return self.abort(core, DisconnectReason::Io(error));
        }
        self.phase.set(Phase::Flushing);
        self.reason.replace(Some(reason));
        self.incoming.take();
        self.prepare_tls_to_close(core);
        if self.output.get() == Output::Open {
            self.output.set(Output::Ending);
        }
        self.restart_close_timeout(core);
        self.schedule_flush(core);
        self.proceed(core);
    }

    /// Tells the owner now. The answers to earlier frames still go out.
    pub(super) fn cut_short(&self, core: &Core, reason: DisconnectReason) {
        if self.phase.get() == Phase::Open {
            self.is_cut_short.set(true);
            self.close(core, reason);
        }
    }

    /// Closes the socket now.
    pub(super) fn abort(&self, core: &Core, reason: DisconnectReason) {
        // An orderly close that could not flush has failed. Any other first reason stands.
        let is_first = match self.phase.get() {
            Phase::Open => true,
            Phase::Flushing => !self.is_cut_short.get(),
            Phase::Lingering { .. } | Phase::Gone => false,
        };
        if is_first {
            self.reason.replace(Some(reason));
        }
        self.release(core);
    }

    /// The owner has ended, or has heard the last event.
    pub fn detach_owner(&self, core: &Core) {
        self.has_owner.set(false);
        self.close(core, DisconnectReason::Closed);
        // The core may not have another pass.
        if self.phase.get() == Phase::Flushing {
            self.write(core);
        }
    }

    pub(super) fn restart_close_timeout(&self, core: &Core) {
        self.watch.set(Some(
            core.shared().clock.now().after(self.options.close_timeout),
        ));
    }

    pub(super) fn linger(&self, core: &Core) {
        if self.input.get() == Input::Ended || !self.transport.borrow().wire.has_written {
            return self.release(core);
        }
        let longest = if self.is_cut_short.get() {
            LINGER
        } else {
            self.options.close_timeout
        };
        let at_most_until = core.shared().clock.now().after(longest);
        self.phase.set(Phase::Lingering { at_most_until });
        self.prolong_lingering(core);
        self.proceed(core);
    }

    pub(super) fn prolong_lingering(&self, core: &Core) {
        if let Phase::Lingering { at_most_until } = self.phase.get() {
            self.watch.set(Some(
                at_most_until.min(core.shared().clock.now().after(LINGER)),
            ));
        }
    }

    pub(super) fn end_unwanted_input(&self, core: &Core) {
        self.input.set(Input::Ended);
        if self.phase.get() != Phase::Flushing {
            self.release(core);
        }
    }

    pub(super) fn release(&self, core: &Core) {
        self.phase.set(Phase::Gone);
        self.watch.cancel_timer(core);
        self.handshake_watch.cancel_timer(core);
        self.incoming.take();
        self.give_up_unsent();
        if let Some(stream) = { self.transport.borrow_mut().wire.stream.take() } {
            Reactor::of(core).remove(self.token, stream);
        }
        self.proceed(core);
    }
}
