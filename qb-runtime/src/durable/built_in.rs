//! The events that qb itself sends to durable entities of any type. They are routed, stored and passed to other hosts as
//! a user's are, with `BuiltIn` standing for the actor's type.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::codec::persistence;
use super::features::{Awake, Features};
use super::handlers::wire_handler;
use crate::actor::{
    EventEntry, Handlers, NoReply, Persistence, WireHandler, WireRequest, divert, request_record,
};
use crate::database::FORGET;
use crate::database::runs::Json;
use crate::entity::send_in_order;
use crate::outcome::Exit;
use crate::scheduler::{Deferred, ReplyTo, Route};

pub const ONCE: &str = "qb.once";

pub struct BuiltIn;

impl Handlers for BuiltIn {
    const EVENTS: &'static [EventEntry<Self>] = &[];
    const DECLARED: (Option<&'static str>, Option<usize>) = (None, None);
    // No value of it is ever made.
    const PERSISTENCE: Option<Persistence<Self>> = persistence(
        1,
        |_| unreachable!(),
        |_, _| unreachable!(),
        |_, _, _| unreachable!(),
        &[],
        &Features {
            rows: None,
            indexes: &[],
            watches: &[],
            workflows: None,
            downgrade: None,
        },
    );
}

/// Makes a type such an event, with its reply, its wire name, whether it is a write, and its `BuiltInHandler`.
macro_rules! built_in {
    ($event:ty => $reply:ty, $wire:expr, $writes:literal, $handle:expr, $expect:expr) => {
        impl $crate::actor::Event for $event {
            type Reply = $reply;
            const WIRE: Option<$crate::actor::WireFormat<Self>> =
                $crate::durable::codec::wire_format($wire);
        }

        impl $crate::actor::Handles<$event> for $crate::durable::BuiltIn {
            type Answer = $crate::actor::AtOnce;
            const WRITES: bool = $writes;
            const DURABLE: Option<$crate::actor::DurableHandler<$event>> =
                $crate::durable::handlers::durable_handler::<Self, $event>(false);
            const BUILT_IN: Option<$crate::actor::BuiltInHandler<$event>> =
                Some($crate::actor::BuiltInHandler {
                    handle: $handle,
                    expect: $expect,
                });

            fn handle(&mut self, _: $event, _: &mut $crate::actor::Turn<Self, $reply>) {
                unreachable!("`BUILT_IN` is called in its place")
            }
        }
    };
}
pub(crate) use built_in;

/// A request with an id.
#[derive(Serialize, Deserialize)]
pub struct Once {
    pub id: Arc<str>,
    pub wire: String,
    pub request: Json,
}

built_in!(Once => Json, ONCE, true, super::ids::handle, super::ids::expect);

impl Once {
    /// `None` if the request has no id, or no JSON.
    pub fn of(request: &WireRequest) -> Option<Self> {
        Some(Self {
            id: request.id.clone()?,
            wire: request.wire.to_owned(),
            request: serde_json::value::RawValue::from_string(request.json.clone().ok()?).ok()?,
        })
    }
}

pub fn send_once(request: &WireRequest, route: Route, reply: ReplyTo) {
    let once = Once::of(request).expect("its ask has checked it");
    if let Some((once, reply)) =
        divert::<BuiltIn, Once>(route, Some(request.key.as_bytes()), once, reply)
    {
        send_in_order(
            route,
            &(*request.key).into(),
            request_record::<BuiltIn, Once>(once, reply),
            None,
        );
    }
}

/// From an operator.
#[derive(Serialize, Deserialize)]
pub struct Forget;

built_in!(Forget => NoReply, FORGET, true, |id, _, _, _| _ = Awake::with(id, forget), |_, _| ());

fn forget(awake: Awake<'_>) {
    awake.read_only_turn(|| {
        if awake.entity.borrow_mut().forget() {
            awake.core.defer(Deferred::End(awake.id, Exit::Stopped));
        }
    });
}

pub static HANDLERS: [Option<WireHandler>; 3] = [
    wire_handler::<BuiltIn, Forget>(),
    wire_handler::<BuiltIn, Once>(),
    wire_handler::<BuiltIn, super::watch::NextValue>(),
];
