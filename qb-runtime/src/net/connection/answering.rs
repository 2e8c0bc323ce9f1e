//! A peer that has finished sending may still be reading, so the connection stays open for the answers that it is owed.

use std::cell::Cell;

use super::{Connection, Output};
use crate::net::DisconnectReason;
use crate::scheduler::Core;

#[derive(Default)]
pub struct Answers {
    /// The asks that the connection's events began, and the writes that wait for a commit.
    pending: Cell<u32>,
    /// One has begun or ended since the last look, and what it led to may still be in the owner's queue.
    has_changed: Cell<bool>,
    /// The peer has finished, and the connection closes once they have been sent.
    are_awaited: Cell<bool>,
}

impl Connection {
    /// `change` is 0 for an ask that ended as it began.
    pub fn count_pending(&self, core: &Core, change: i32) {
        let answers = &self.answers;
        answers
            .pending
            .update(|pending| pending.saturating_add_signed(change));
        answers.has_changed.set(true);
        if answers.are_awaited.get() {
            self.proceed(core);
        }
    }

    /// An owner that handles `Drained` may go on writing at each.
    fn owes_answers(&self) -> bool {
        let will_drain = self.wants_drained && (self.buffered() > 0 || self.is_draining.get())
            || self.owes_drained.get();
        self.output.get() == Output::Open && (self.answers.pending.get() > 0 || will_drain)
    }

    pub(super) fn awaits_answers(&self) -> bool {
        self.answers.are_awaited.get()
    }

    pub(super) fn has_answered(&self) -> bool {
        self.awaits_answers() && !self.owes_answers()
    }

    pub(super) fn close_after_answers(&self, core: &Core) {
        self.answers.are_awaited.set(true);
        self.restart_close_timeout(core);
        if self.has_answered() {
            self.close_if_settled(core);
        }
    }

    /// In a turn of the owner, when no answer is owed.
    pub fn close_if_settled(&self, core: &Core) {
        if self.answers.has_changed.take() {
            self.delivery.request_turn(core);
        } else {
            self.close(core, DisconnectReason::PeerClosed);
        }
    }

    /// The close timeout has passed.
    pub(super) fn give_up_answers(&self, core: &Core) {
        let pending = self.answers.pending.get();
        if pending > 0 {
            tracing::warn!(target: "qb", pending, "a connection closed before the asks of its frames had ended; `ConnOptions::close_timeout` gives them longer");
        }
        if self.wants_drained && self.unsent() > 0 {
            self.abort(core, DisconnectReason::SlowPeer);
        } else {
            self.close(core, DisconnectReason::PeerClosed);
        }
    }
}
