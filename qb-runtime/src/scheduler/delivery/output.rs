//! Closing the output gate for a turn, and what becomes of the output afterwards.

use super::gate::Output;
use super::send::enqueue;
use crate::outcome::ActorId;

use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::Info;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::observe::report::catch_unowned;
use crate::scheduler::transport::port::Port;

impl Core {
    /// Runs `code` with the gate closed or open, and puts that back even after a panic.
    pub fn with_gate<R>(&self, is_closed: bool, code: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Core, bool);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.gate.set_closed(self.1);
                self.0.update_fast_send();
            }
        }

        let _restore = Restore(self, self.gate.set_closed(is_closed));
        self.update_fast_send();
        code()
    }

    /// Lets output take effect. The gate must be open.
    pub fn release(&self, output: Output) {
        match output {
            Output::Record(record) => record.open(|record| enqueue(Some(self), record)),
            Output::Effect(effect) | Output::Reply(effect) => {
                catch_unowned(self.port.own_id(), Info::NO_EVENT, || effect(self, Ok(())));
            }
        }
    }

    /// For an ask of this turn, which would otherwise go on with the failure of what was withheld.
    #[cold]
    pub fn remove_if_withheld(&self, job: ActorId) {
        self.gate.hold_effect(move |core, outcome| {
            if let Err(why) = outcome {
                core.remove(job);
                core.fail_dropped_replies(|| why.ask_error());
            }
        });
    }

    /// Drops output whose state was not stored. Whoever waits for it hears `why`. The gate must be open.
    pub fn withhold(&self, output: Output, why: &Rejection) {
        match output {
            Output::Record(record) => record.open(|record| {
                let target = record.route.target;
                if target.is_counted() {
                    Port::of(target).inbox.give_place_back(target.unmarked());
                }
                why.apply(record);
            }),
            Output::Effect(effect) | Output::Reply(effect) => {
                catch_unowned(self.port.own_id(), Info::NO_EVENT, || {
                    effect(self, Err(why))
                });
            }
        }
    }
}

/// Does something that the world can see: now, or when the output of this turn is released.
#[inline]
pub fn emit(effect: impl FnOnce(Result<(), &Rejection>) + 'static) {
    Current::with(|core| match core {
        Some(core) if core.gate.is_closed() => core.gate.hold_effect(|_, outcome| effect(outcome)),
        _ => effect(Ok(())),
    });
}

/// Whether this thread is in a turn whose output is held.
#[inline]
pub fn is_gate_closed() -> bool {
    cfg!(feature = "store") && Current::with(|core| core.is_some_and(|core| core.gate.is_closed()))
}

/// Runs `code`, which reveals nothing, past the gate.
#[inline]
pub fn past_gate(code: impl FnOnce()) {
    Current::with(|core| match core {
        Some(core) if core.gate.is_closed() => core.with_gate(false, code),
        _ => code(),
    });
}
