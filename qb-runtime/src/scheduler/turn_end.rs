//! What follows a turn: its failure, the replies that it dropped, and the work that it deferred.

use super::core::Core;
use super::deferred::Deferred;
use crate::outcome::{AskError, AskErrorKind, Exit, catch};

impl Core {
    #[inline]
    pub fn defer(&self, work: Deferred) {
        self.deferred.push(work);
        self.port.set_interrupt(true);
    }

    /// Runs user code, turns a panic into the failure of the actor whose turn it is, and ends the turn.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run_turn(&self, code: impl FnOnce()) {
        self.run_batch(|| {
            code();
            0
        });
        self.end_turn();
    }

    /// The same for the runtime's own work, whatever turn came before.
    pub fn run_turn_of_nobody(&self, code: impl FnOnce()) {
        self.switch_turn(super::turn::TurnContext::NONE);
        self.run_turn(code);
    }

    /// Runs several turns under one `catch`, and returns their count. A batch that a panic cut short counts as one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn run_batch(&self, batch: impl FnOnce() -> usize) -> usize {
        catch(batch).unwrap_or_else(|cause| {
            self.fail_turn(*cause);
            self.run_deferred();
            1
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_turn(&self) {
        if self.port.is_interrupted() {
            self.run_deferred();
        }
    }

    /// Goes on until nothing is left, including what that work defers in turn. It never panics.
    #[inline(never)]
    pub(super) fn run_deferred(&self) {
        loop {
            self.port.set_interrupt(false);
            self.port.metrics.turn_sample.answer_probes();
            if let Some(id) = self.turn.take_unpolled_task()
                && !self.turn.has_failed()
            {
                self.poll_task(id);
            }
            if let Some(failure) = self.turn.take_failure() {
                self.handle_failure(failure);
                continue;
            }
            self.fail_dropped_replies(|| AskError::new(AskErrorKind::Dropped));
            if self.port.inbox.has_kills() {
                for id in self.port.inbox.take_kills() {
                    self.deferred.push(Deferred::End(id, Exit::Killed));
                }
                self.run_visits();
            }
            match self.deferred.pop() {
                Some(work) => self.run_one(work),
                None if self.port.is_interrupted() => {}
                None => return,
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run_one(&self, work: Deferred) {
        match work {
            Deferred::End(id, Exit::Stopped) if self.try_stop_plain(id) => {}
            Deferred::End(id, exit) => match self.slots.actor(id) {
                Some(slot) => self.end(id, slot, exit, false),
                None => self.end_non_actor(id, &exit),
            },
            Deferred::Restart(id, delay) => self.restart_with_sibling(id, delay),
            Deferred::Fail(failure) => self.handle_failure(failure),
            Deferred::FinishStop(id) => self.resume_ending(id),
            Deferred::ResumeManaged(id) => self.resume_managed(id),
            Deferred::Discard(id) => self.discard(id),
            Deferred::ExitSpan(actor) => self.exit_span(actor),
            Deferred::Reschedule(id) => {
                if let Some(slot) = self.slots.get(id) {
                    self.reschedule(id, slot);
                }
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn fail_dropped_replies(&self, error: impl Fn() -> AskError) {
        if self.turn.has_dropped_replies() {
            for reply in self.turn.take_dropped_replies() {
                self.port.metrics.progress.add(1);
                reply.fail(error());
            }
        }
    }
}
