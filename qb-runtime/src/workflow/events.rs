//! The events that take an entity's runs further.

use serde::{Deserialize, Serialize};

use super::runs::EntityRuns;
use crate::actor::{NoReply, WireHandler};
use crate::database::runs::{ANSWER, Answer, CANCEL, RunId, WAKE};
use crate::durable::handlers::wire_handler;
use crate::durable::{Awake, BuiltIn, built_in};
use crate::outcome::{ActorId, Cause};
use crate::raw::Payload;
use crate::scheduler::{Class, Core, CoreProtocol, CoreSlot, Info, Rejection, Route};

/// A run's reminder.
#[derive(Serialize, Deserialize)]
pub struct WakeRun(pub RunId);

/// From an operator.
#[derive(Serialize, Deserialize)]
pub struct CancelRun(RunId);

pub const HANDLERS: &[Option<WireHandler>] = &[
    wire_handler::<BuiltIn, Answer>(),
    wire_handler::<BuiltIn, WakeRun>(),
    wire_handler::<BuiltIn, CancelRun>(),
];

built_in!(Answer => NoReply, ANSWER, true, |id, _, answer, _| in_turn(id, |runs| runs.receive(answer)), |_, _| ());
built_in!(WakeRun => NoReply, WAKE, true, |id, _, WakeRun(run), _| in_turn(id, |runs| { runs.wake(run); Ok(()) }), |_, _| ());
built_in!(CancelRun => NoReply, CANCEL, true, |id, _, CancelRun(run), _| in_turn(id, |runs| { runs.cancel(run); Ok(()) }), |_, _| ());

/// The end of the turn does the rest.
fn in_turn(id: ActorId, note: impl FnOnce(&EntityRuns) -> Result<(), String>) {
    Awake::with(id, |awake| {
        awake.read_only_turn(|| {
            if let Some(Err(why)) = EntityRuns::of(awake).map(|runs| note(&runs)) {
                awake.core.fail_turn(Cause::error(why.into()));
            }
        });
    });
}

/// Waits in line with an entity's events, and then gives its runs a turn.
pub struct Proceed(pub ActorId);

impl Payload<CoreProtocol> for Proceed {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, _: &Core, _: &CoreSlot) {
        // A successor has loaded its own.
        if route.target == self.0 {
            Awake::with(self.0, |awake| {
                EntityRuns::of(awake).inspect(|runs| runs.proceed(awake))
            });
        }
    }

    fn reject(self, _: Route, _: &Rejection) {}
}
