//! The TLS handshake. It goes on while the owner is busy or paused, since its timeout does too.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use super::{Connection, Phase};
use crate::net::DisconnectReason;
use crate::scheduler::Core;

impl Connection {
    #[inline]
    pub(super) fn is_handshaking(&self) -> bool {
        self.transport.borrow().is_handshaking()
    }

    pub(super) fn begin_handshake(&self, core: &Core) {
        let deadline = core
            .shared()
            .clock
            .now()
            .after(self.options.handshake_timeout);
        self.handshake_watch.set(Some(deadline));
        self.schedule_flush(core);
    }

    #[cold]
    pub(super) fn shake_hands(self: &Rc<Self>, core: &Core) {
        let outcome = {
            let transport = &mut *self.transport.borrow_mut();
            (transport.tls.as_mut()).map_or(Ok(()), |tls| tls.shake_hands(&mut transport.wire))
        };
        self.schedule_flush(core);
        if let Err(reason) = outcome {
            self.fail_tls(core, reason);
        } else if !self.is_handshaking() {
            self.handshake_watch.cancel_timer(core);
            self.owes_secured.set(true);
        } else if self.has_passed(&self.handshake_watch, core) {
            let limit = self.options.handshake_timeout;
            let error = format!("the TLS handshake did not end within {limit:?}");
            self.abort(
                core,
                DisconnectReason::Io(io::Error::new(ErrorKind::TimedOut, error)),
            );
        }
    }

    /// The alert that tells the peer why still goes out.
    pub(super) fn fail_tls(&self, core: &Core, reason: DisconnectReason) {
        self.handshake_watch.cancel_timer(core);
        // A write that has failed is only a consequence.
        if self.write_error.take().is_some() || self.phase.get() != Phase::Open {
            return self.abort(core, reason);
        }
        self.cut_short(core, reason);
    }

    /// A closing connection finishes its handshake only to hand over what was sent.
    pub(super) fn prepare_tls_to_close(&self, core: &Core) {
        let is_needed = !self.is_cut_short.get() && self.buffered() > 0;
        if let Some(tls) = &mut self.transport.borrow_mut().tls {
            if tls.is_handshaking() && !is_needed {
                tls.abandon_handshake();
                self.handshake_watch.cancel_timer(core);
            }
            if tls.is_broken() {
                self.outgoing.take();
            }
        }
    }
}
