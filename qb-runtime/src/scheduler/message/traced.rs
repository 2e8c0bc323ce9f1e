//! A record that carries the `tracing` span of its request.

use tracing::Span;

use super::header::Class;
use super::protocol::Record;
use super::rejection::Rejection;
use super::wrapped::{Wrapper, wrap};
use crate::scheduler::core::Core;
use crate::scheduler::observe::following;
use crate::scheduler::observe::spans::{find_span, in_span};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

/// Wraps the record with the current span, if there is one. At `DEBUG`, an event that is sent outside any request begins one.
#[cold]
pub fn attach_span<R>(record: Record<'_>, take: impl FnOnce(Record<'_>) -> R) -> R {
    let info = record.info();
    let follows = following::on_port(record.route.target.port());
    let span = match info.class {
        Class::Event if info.has_event() => find_span(follows, true),
        Class::Notice | Class::Control => find_span(follows, false),
        // An event with no name is wrapped already, a stop runs no handler, and an ask keeps its own span.
        Class::Event | Class::Stop | Class::Signal => None,
    };
    match span {
        Some(span) => wrap(Traced(span), record, take),
        None => take(record),
    }
}

struct Traced(Span);

impl Wrapper for Traced {
    fn deliver(self, record: Record<'_>, core: &Core, slot: &CoreSlot) {
        let id = record.route.target;
        core.enter_span(Some(id), self.0);
        core.begin_turn(record.route, record.info());
        if slot.role() == Role::Actor
            && let Some(event) = record.info().event()
        {
            let actor = core.name_of(slot);
            tracing::debug!(target: "qb", actor = &*actor, %id, core = core.index, event, "handling");
        }
        record.deliver(core, slot);
    }

    fn reject(self, record: Record<'_>, why: &Rejection) {
        in_span(Some(&self.0), || record.reject(why));
    }
}
