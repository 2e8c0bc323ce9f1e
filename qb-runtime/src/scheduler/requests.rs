//! The `request` span, which goes with a request from turn to turn while `tracing` wants `qb` at `DEBUG`.
//!
//! Only then does a core give up its fast paths, and that is how this code gets its say. A span is kept wherever the
//! request can rest: round a record, with an ask's entry, and with an actor whose async handler waits.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::level_filters::LevelFilter;
use tracing::span::EnteredSpan;
use tracing::{Level, Span};

use super::{Chore, Class, Core, Info, Phase, Record, Refusal, Role, Route, Slot, Wire};
use crate::outcome::{ActorId, catch};
use crate::raw::{Packet, Payload};

thread_local!(static CURRENT: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) });

/// One load, and false while nothing at all listens at `DEBUG`.
#[inline]
pub fn may_be_wanted() -> bool {
    Level::DEBUG <= LevelFilter::current()
}

fn is_wanted() -> bool {
    catch(|| tracing::span_enabled!(target: "qb", Level::DEBUG)).unwrap_or(false)
}

/// The request that this thread is working on.
#[inline]
pub fn current() -> Option<Span> {
    let read = || CURRENT.try_with(|current| current.borrow().as_deref().cloned());
    may_be_wanted().then(read)?.ok()?
}

/// A new request is a child of whatever span its sender is in, such as that of an HTTP request.
#[inline]
pub fn current_or_new() -> Option<Span> {
    #[cold]
    fn begin() -> Option<Span> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = || NEXT_ID.fetch_add(1, Ordering::Relaxed);
        is_wanted().then(|| tracing::debug_span!(target: "qb", "request", id = id()))
    }
    may_be_wanted().then(|| current().or_else(begin))?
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
pub fn within<R>(request: Option<&Span>, code: impl FnOnce() -> R) -> R {
    struct Restore(Option<Span>);
    impl Drop for Restore {
        fn drop(&mut self) {
            switch_to(self.0.take());
        }
    }
    let _restore = request.map(|request| Restore(switch_to(Some(request.clone()))));
    code()
}

/// Hands on the record, with its request round it if it has one. An event that has none begins one.
#[cold]
pub(super) fn attach<R>(record: Record<'_>, take: impl FnOnce(Record<'_>) -> R) -> R {
    let info = record.info();
    let request = match info.class {
        Class::Event if info.has_event() => current_or_new(),
        Class::Notice | Class::Errand => current(),
        // The first is traced already, a stop runs no handler, and an ask keeps its own request.
        Class::Event | Class::Stop | Class::Signal => None,
    };
    let Some(request) = request else {
        return take(record);
    };
    let (route, packet) = (record.route, record.into_packet());
    match info.class {
        Class::Errand => Record::stage(route, Traced::<ERRAND>(request, packet), take),
        Class::Notice => Record::stage(route, Traced::<NOTICE>(request, packet), take),
        _ if info.is_copy => Record::stage(route, Traced::<COPY>(request, packet), take),
        _ => Record::stage(route, Traced::<EVENT>(request, packet), take),
    }
}

/// It is routed as the record inside it would be.
struct Traced<const AS: u8>(Span, Packet<Wire>);

const EVENT: u8 = 0;
const COPY: u8 = 1;
const NOTICE: u8 = 2;
const ERRAND: u8 = 3;

impl<const AS: u8> Payload<Wire> for Traced<AS> {
    const INFO: &'static Info = &match AS {
        EVENT => Info::unnamed(Class::Event),
        COPY => Info::unnamed(Class::Event).as_copy(),
        NOTICE => Info::unnamed(Class::Notice),
        _ => Info::unnamed(Class::Errand),
    };

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        core.follow(Some(route.target), self.0);
        self.1.open(|mut record| {
            record.route = route;
            core.begin_turn(route, record.info());
            if slot.role() == Role::Actor
                && let Some(event) = record.info().event()
            {
                let (actor, id) = (slot.name(), route.target);
                tracing::debug!(target: "qb", actor = &*actor, %id, core = core.index, event, "handling");
            }
            record.deliver(core, slot);
        });
    }

    fn refuse(self, route: Route, why: &Refusal) {
        within(Some(&self.0), || {
            self.1.open(|mut record| {
                record.route = route;
                record.refuse(why);
            });
        });
    }
}

impl Core {
    /// Once per pass.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn review_tracing(&self) {
        if may_be_wanted() | self.is_tracing.get() {
            self.set_tracing();
        }
    }

    #[cold]
    fn set_tracing(&self) {
        let is_on = is_wanted();
        if self.is_tracing.replace(is_on) != is_on {
            self.set_inspected(is_on || self.shared.settings.is_inspected);
            self.lanes.set_direct(!is_on);
            self.refresh_fast_port();
        }
    }

    /// The rest of this turn of `actor` is part of `request`, and so is the report of its failure.
    #[cold]
    pub(super) fn follow(&self, actor: Option<ActorId>, request: Span) {
        switch_to(Some(request));
        self.add_chore(Chore::LeaveRequest(actor));
    }

    /// Goes on with the request that rests in this slot, if any.
    pub(super) fn follow_from(&self, slot: &Slot) {
        if let Some(request) = slot
            .extra()
            .and_then(|extra| extra.request.borrow().clone())
        {
            self.follow(self.current_actor(), request);
        }
    }

    #[cold]
    pub(super) fn leave_request(&self, actor: Option<ActorId>) {
        let request = switch_to(None);
        if let Some(slot) = actor.and_then(|actor| self.actor_slot(actor))
            && let Some(extra) = slot.extra()
        {
            let kept = extra.request.take().or(request);
            extra
                .request
                .replace(kept.filter(|_| slot.phase.get() == Phase::Busy));
        }
    }

    /// The actor whose turn it is has made this entry. An ask that is part of no request begins one.
    #[cold]
    pub(super) fn trace_entry(&self, slot: &Slot) {
        if slot.role() == Role::Ask
            && let Some(request) = current_or_new()
        {
            slot.ensure_extra().request.replace(Some(request.clone()));
            if current().is_none() {
                self.follow(self.current_actor(), request);
            }
        }
    }
}
