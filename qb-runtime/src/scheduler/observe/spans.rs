//! The span that goes with a request from turn to turn: qb's own `request` span while `tracing` wants `qb` at `DEBUG`,
//! and whichever span a sender is in on an engine that follows spans.
//!
//! A core then leaves its fast sends, and the slow paths call this code. The span is kept wherever the request can wait:
//! in a record (`message/traced.rs`), with an ask's or a timer's entry, and with an actor whose async handler is suspended.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::span::EnteredSpan;
use tracing::{Level, Metadata, Span};
use tracing_core::callsite::DefaultCallsite;
use tracing_core::metadata::Kind;

use super::following;
use crate::outcome::{ActorId, catch};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::deferred::Deferred;
use crate::scheduler::slots::links::Links;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

thread_local!(static CURRENT: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) });

/// One load, and false while nothing at all listens at `DEBUG`.
#[inline]
fn may_debug() -> bool {
    Level::DEBUG <= STATIC_MAX_LEVEL && Level::DEBUG <= LevelFilter::current()
}

/// Whether a record may need a span.
#[inline]
pub fn may_trace() -> bool {
    may_debug() | following::anywhere()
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
    may_debug() && catch(|| !CALLSITE.interest().is_never()).unwrap_or(false)
}

/// The span that qb has entered on this thread.
fn entered_span() -> Option<Span> {
    let read = CURRENT.try_with(|current| current.borrow().as_deref().cloned());
    read.ok()?
}

/// Off the cores it is the target's engine that decides, when the record is sent.
fn follows_here() -> bool {
    following::anywhere()
        && Current::with(|core| core.is_none_or(|core| core.shared.settings.follows_spans))
}

/// The request that this thread is working on.
#[inline]
pub fn current_span() -> Option<Span> {
    may_trace().then(|| find_span(follows_here(), false))?
}

/// A new request is a child of whatever span its sender is in, such as that of an HTTP request.
#[inline]
pub fn current_or_new_span() -> Option<Span> {
    may_trace().then(|| find_span(follows_here(), true))?
}

/// `Span::none()` is entered around sends that are to be part of no request.
#[inline(never)]
pub(in crate::scheduler) fn find_span(follows: bool, may_begin: bool) -> Option<Span> {
    let users = || catch(Span::current).ok().filter(|span| !span.is_none());
    match entered_span() {
        Some(entered) if follows && entered.is_none() => None,
        Some(entered) if follows => users().or(Some(entered)),
        Some(entered) => may_debug().then_some(entered),
        None if may_begin && let Some(request) = begin_request() => Some(request),
        None => follows.then(users)?,
    }
}

fn begin_request() -> Option<Span> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let id = || NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let open = || tracing::debug_span!(target: "qb", "request", id = id());
    let span = is_wanted().then(|| catch(open))?.ok()?;
    (!span.is_disabled()).then_some(span)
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
    // Not generic, so that a debug build compiles it once.
    #[inline]
    fn enter(request: Option<&Span>) -> Option<Restore> {
        request.map(|request| Restore(switch_to(Some(request.clone()))))
    }
    let _restore = enter(request);
    code()
}

impl Core {
    /// Once per pass.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn update_tracing(&self) {
        if may_debug() | self.turn.is_traced() {
            self.set_tracing();
        }
    }

    #[cold]
    fn set_tracing(&self) {
        let is_wanted = is_wanted();
        if self.slots.is_kept_closed() != is_wanted {
            self.slots.keep_closed(is_wanted);
        }
        let is_on = is_wanted || self.shared.settings.follows_spans;
        if self.turn.is_traced() != is_on {
            self.turn.set_traced(is_on);
            self.update_fast_send();
        }
    }

    /// The rest of this turn of `actor` is part of `request`, and so is the report of its failure.
    #[cold]
    pub(in crate::scheduler) fn enter_span(&self, actor: Option<ActorId>, request: Span) {
        let follows = self.shared.settings.follows_spans;
        // An async handler that began in no span must not take on the span of whatever wakes it.
        if follows
            && let Some(slot) = actor.and_then(|actor| self.slots.actor(actor))
            && slot.state().has_task()
            && slot.read_links(Links::span).is_none()
        {
            slot.extend().links().replace_span(Some(Span::none()));
        }
        switch_to(Some(request).filter(|request| !follows || !request.is_none()));
        self.defer(Deferred::ExitSpan(actor));
    }

    /// The rest of this turn of `actor` continues a stored trace, if the engine follows spans.
    #[cfg(feature = "store")]
    #[inline]
    pub fn resume_trace(
        &self,
        actor: ActorId,
        context: Option<&str>,
        name: std::fmt::Arguments<'_>,
    ) {
        if cfg!(feature = "opentelemetry") && self.shared.settings.follows_spans {
            let span = super::trace_context::resume(context, name);
            self.enter_span(Some(actor), span.unwrap_or_else(Span::none));
        }
    }

    /// The turn goes on with a task, an ask or a timer that was suspended in `entry`.
    #[cold]
    pub(in crate::scheduler) fn resume_span(&self, entry: &CoreSlot) {
        if let Some(span) = entry.read_links(Links::span) {
            self.enter_span(self.turn.actor(), span);
        }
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
        let follows = self.shared.settings.follows_spans;
        let span = match slot.role() {
            Role::Ask => find_span(follows, true),
            Role::Timer if follows => find_span(follows, false),
            _ => None,
        };
        let Some(span) = span else { return };
        slot.extend().links().replace_span(Some(span.clone()));
        if slot.role() == Role::Ask && entered_span().is_none() && is_wanted() {
            switch_to(Some(span));
            self.defer(Deferred::ExitSpan(self.turn.actor()));
        }
    }
}
