//! A record that carries the `tracing` span of its request.

use tracing::Span;

use super::header::{Class, Info, Route};
use super::protocol::{CoreProtocol, Record};
use super::rejection::Rejection;
use crate::raw::{BoxedRecord, Payload};
use crate::scheduler::core::Core;
use crate::scheduler::observe::spans::{current_or_new_span, current_span, in_span};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

/// Wraps the record with the current span, if there is one. An event that is sent outside any begins a new request.
#[cold]
pub fn attach_span<R>(record: Record<'_>, take: impl FnOnce(Record<'_>) -> R) -> R {
    let info = record.info();
    let request = match info.class {
        Class::Event if info.has_event() => current_or_new_span(),
        Class::Notice | Class::Control => current_span(),
        // An event with no name is a `Traced` already, a stop runs no handler, and an ask keeps its own span.
        Class::Event | Class::Stop | Class::Signal => None,
    };
    let Some(request) = request else {
        return take(record);
    };
    let (route, inner) = (record.route, record.into_boxed());
    match info.class {
        Class::Control => Record::stage(route, Traced::<CONTROL>(request, inner), take),
        Class::Notice => Record::stage(route, Traced::<NOTICE>(request, inner), take),
        _ if info.is_copy => Record::stage(route, Traced::<COPY>(request, inner), take),
        _ => Record::stage(route, Traced::<EVENT>(request, inner), take),
    }
}

/// It is routed as the record inside it would be.
struct Traced<const AS: u8>(Span, BoxedRecord<CoreProtocol>);

const EVENT: u8 = 0;
const COPY: u8 = 1;
const NOTICE: u8 = 2;
const CONTROL: u8 = 3;

impl<const AS: u8> Payload<CoreProtocol> for Traced<AS> {
    const INFO: &'static Info = &match AS {
        EVENT => Info::unnamed(Class::Event),
        COPY => Info::unnamed(Class::Event).as_copy(),
        NOTICE => Info::unnamed(Class::Notice),
        _ => Info::unnamed(Class::Control),
    };

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        core.enter_span(Some(route.target), self.0);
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

    fn reject(self, route: Route, why: &Rejection) {
        in_span(Some(&self.0), || {
            self.1.open(|mut record| {
                record.route = route;
                record.reject(why);
            });
        });
    }
}
