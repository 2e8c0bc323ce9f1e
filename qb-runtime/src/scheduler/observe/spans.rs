//! The `request` span, which goes with a request from turn to turn while `tracing` wants `qb` at `DEBUG`.
//!
//! A core then leaves its fast paths, and the slow paths call this code. The span is kept wherever the request can wait:
//! in a record (`message/traced.rs`), with an ask's entry, and with an actor whose async handler is suspended.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::span::EnteredSpan;
use tracing::{Level, Metadata, Span};
use tracing_core::callsite::DefaultCallsite;
use tracing_core::metadata::Kind;

use crate::outcome::{ActorId, catch};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

thread_local!(static CURRENT: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) });

/// One load, and false while nothing at all listens at `DEBUG`.
#[inline]
pub fn may_trace() -> bool {
    Level::DEBUG <= STATIC_MAX_LEVEL && Level::DEBUG <= LevelFilter::current()
}

/// Whether a subscriber may want `request` spans, by the interest that `tracing` has cached.
///
/// `span_enabled!` would run the filters, and per-layer filters apply that verdict to the thread's next event.
fn is_wanted() -> bool {
    static CALLSITE: DefaultCallsite = DefaultCallsite::new(&METADATA);
    static METADATA: Metadata<'static> = tracing_core::metadata! {
        name: "request",
        target: "qb",
        level: Level::DEBUG,
        fields: &["id"],
        callsite: &CALLSITE,
        kind: Kind::SPAN,
    };
    may_trace() && catch(|| !CALLSITE.interest().is_never()).unwrap_or(false)
}

/// The request that this thread is working on.
#[inline]
pub fn current_span() -> Option<Span> {
    let read = || CURRENT.try_with(|current| current.borrow().as_deref().cloned());
    may_trace().then(read)?.ok()?
}

/// A new request is a child of whatever span its sender is in, such as that of an HTTP request.
#[inline]
pub fn current_or_new_span() -> Option<Span> {
    #[cold]
    fn begin() -> Option<Span> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = || NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let open = || tracing::debug_span!(target: "qb", "request", id = id());
        let span = is_wanted().then(|| catch(open))?.ok()?;
        (!span.is_disabled()).then_some(span)
    }
    may_trace().then(|| current_span().or_else(begin))?
}

/// Returns the request that was current.
fn switch_to(request: Option<Span>) -> Option<Span> {
    // A subscriber is user code, and some callers must not panic.
    let switch = |current: &RefCell<Option<EnteredSpan>>| {
        let left = current.take().map(EnteredSpan::exit);
        current.replace(request.map(Span::entered));
        left
    };
    catch(|| CURRENT.try_with(switch)).ok()?.ok()?
}

/// Runs `code`, which is not a turn of a core, as part of `request`.
#[inline]
pub fn in_span<R>(request: Option<&Span>, code: impl FnOnce() -> R) -> R {
    struct Restore(Option<Span>);
    impl Drop for Restore {
        fn drop(&mut self) {
            switch_to(self.0.take());
        }
    }
    let _restore = request.map(|request| Restore(switch_to(Some(request.clone()))));
    code()
}

impl Core {
    /// Once per pass.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn update_tracing(&self) {
        if may_trace() | self.turn.is_traced() {
            self.set_tracing();
        }
    }

    #[cold]
    fn set_tracing(&self) {
        let is_on = is_wanted();
        if self.turn.is_traced() != is_on {
            self.turn.set_traced(is_on);
            self.slots.keep_closed(is_on);

            self.update_fast_send();
        }
    }

    /// The rest of this turn of `actor` is part of `request`, and so is the report of its failure.
    #[cold]
    pub(in crate::scheduler) fn enter_span(&self, actor: Option<ActorId>, request: Span) {
        switch_to(Some(request));
        self.defer(Deferred::ExitSpan(actor));
    }

    /// An actor that is now in an async handler keeps the span for its next poll.
    #[cold]
    pub(in crate::scheduler) fn exit_span(&self, actor: Option<ActorId>) {
        let request = switch_to(None);
        if let Some(slot) = actor.and_then(|actor| self.slots.actor(actor)) {
            let kept = slot
                .read_links(|links| links.replace_span(None))
                .or(request);
            if kept.is_some() && slot.state().has_task() {
                slot.extend().links().replace_span(kept);
            }
        }
    }

    /// The actor whose turn it is has made this entry. An ask that is part of no request begins one.
    #[cold]
    pub(in crate::scheduler) fn trace_entry(&self, slot: &CoreSlot) {
        if slot.role() == Role::Ask
            && let Some(request) = current_or_new_span()
        {
            slot.extend().links().replace_span(Some(request.clone()));
            if current_span().is_none() {
                self.enter_span(self.turn.actor(), request);
            }
        }
    }
}
