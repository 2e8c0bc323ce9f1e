//! Keeps the dead-letter hook from feeding itself: what it sends is marked, and is not given to it again.

use std::cell::Cell;

use crate::outcome::{DeadLetter, DeadLetterReason};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::Record;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::wrapped::{Wrapper, wrap};
use crate::scheduler::slots::slot::CoreSlot;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    None,
    /// The hook is running, or something that it sent is being rejected.
    Hook,
    /// Something that it sent is being delivered, and may find no handler.
    Delivery,
}

thread_local!(static SCOPE: Cell<Scope> = const { Cell::new(Scope::None) });

/// Also switches the core's fast sends, which would not mark a record.
fn set_scope(scope: Scope) -> Scope {
    let before = SCOPE.replace(scope);
    Current::with(|core| {
        if let Some(core) = core {
            core.update_fast_send();
        }
    });
    before
}

fn in_scope(scope: Scope, code: impl FnOnce()) {
    struct Restore(Scope);
    impl Drop for Restore {
        fn drop(&mut self) {
            set_scope(self.0);
        }
    }
    let _restore = Restore(set_scope(scope));
    code();
}

pub fn run_hook(hook: impl FnOnce()) {
    in_scope(Scope::Hook, hook);
}

#[inline]
pub fn is_in_hook() -> bool {
    SCOPE.get() == Scope::Hook
}

pub fn is_from_hook(letter: &DeadLetter) -> bool {
    is_in_hook() || SCOPE.get() == Scope::Delivery && letter.reason == DeadLetterReason::Unhandled
}

#[cold]
pub fn mark_as_from_hook(record: Record<'_>, take: impl FnOnce(Record<'_>)) {
    match record.info().class {
        Class::Event | Class::Control => wrap(FromHook, record, take),
        _ => take(record),
    }
}

struct FromHook;

impl Wrapper for FromHook {
    fn deliver(self, record: Record<'_>, core: &Core, slot: &CoreSlot) {
        core.begin_turn(record.route, record.info());
        in_scope(Scope::Delivery, || record.deliver(core, slot));
    }

    fn reject(self, record: Record<'_>, why: &Rejection) {
        in_scope(Scope::Hook, || record.reject(why));
    }
}
