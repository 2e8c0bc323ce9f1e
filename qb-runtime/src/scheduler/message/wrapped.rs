//! A record inside another, so that a feature can add to the few records that need it, and cost the others nothing.

use std::mem::MaybeUninit;

use super::header::{Class, Info, Route};
use super::protocol::{CoreProtocol, Record};
use super::rejection::Rejection;
use super::reply_to::ReplyTo;
use crate::raw::{BoxedRecord, Payload};
use crate::scheduler::core::Core;
use crate::scheduler::slots::slot::CoreSlot;

/// Gets the inner record back when it arrives.
pub trait Wrapper: Send + 'static {
    /// It calls `Core::begin_turn` for the inner record, whose type the outer one does not name.
    fn deliver(self, record: Record<'_>, core: &Core, slot: &CoreSlot);
    fn reject(self, record: Record<'_>, why: &Rejection);
}

/// Hands `take` a record that is routed as `record` would be. Stops and signals cannot be wrapped.
pub fn wrap<W: Wrapper, R>(
    wrapper: W,
    record: Record<'_>,
    take: impl FnOnce(Record<'_>) -> R,
) -> R {
    let (route, info) = (record.route, record.info());
    let inner = record.into_boxed();
    match info.class {
        Class::Control => take(Record::new(
            route,
            Wrapped::<W, CONTROL>(wrapper, inner),
            &mut MaybeUninit::uninit(),
        )),
        Class::Notice => take(Record::new(
            route,
            Wrapped::<W, NOTICE>(wrapper, inner),
            &mut MaybeUninit::uninit(),
        )),
        _ if info.is_copy => take(Record::new(
            route,
            Wrapped::<W, COPY>(wrapper, inner),
            &mut MaybeUninit::uninit(),
        )),
        _ => take(Record::new(
            route,
            Wrapped::<W, EVENT>(wrapper, inner),
            &mut MaybeUninit::uninit(),
        )),
    }
}

struct Wrapped<W, const AS: u8>(W, BoxedRecord<CoreProtocol>);

const EVENT: u8 = 0;
const COPY: u8 = 1;
const NOTICE: u8 = 2;
const CONTROL: u8 = 3;

impl<W: Wrapper, const AS: u8> Payload<CoreProtocol> for Wrapped<W, AS> {
    const INFO: &'static Info = &match AS {
        EVENT => Info::unnamed(Class::Event),
        COPY => Info::unnamed(Class::Event).as_copy(),
        NOTICE => Info::unnamed(Class::Notice),
        _ => Info::unnamed(Class::Control),
    };
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.1.asker());

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        self.1.open(|mut record| {
            record.route = route;
            self.0.deliver(record, core, slot);
        });
    }

    fn reject(self, route: Route, why: &Rejection) {
        self.1.open(|mut record| {
            record.route = route;
            self.0.reject(record, why);
        });
    }
}
