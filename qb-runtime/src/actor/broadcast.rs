use std::any::TypeId;
use std::sync::Arc;

use super::handle::EngineHandle;
use super::traits::Event;
use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::{Class, Core, Current, Info, Rejection, Route, Stage, emit_on_core_of};

impl EngineHandle {
    /// Sends a clone of `event` to every actor that has a handler for it, in order with this sender's other events.
    ///
    /// It crosses to each core once, and there takes time in proportion to the number of actors.
    pub fn broadcast<E: Event + Clone>(&self, event: E) {
        let inside = |core: &&Core| Arc::ptr_eq(core.shared(), &self.shared);
        let (is_inside, sender) = Current::with(|core| {
            (
                core.filter(inside).is_some(),
                core.and_then(|core| core.turn().actor()),
            )
        });
        if !is_inside && self.shared.stage() != Stage::Running {
            return refuse(self.shared.ports[0].own_id(), sender, event);
        }
        for (&port, event) in self
            .shared
            .ports
            .iter()
            .zip(std::iter::repeat_n(event, self.cores()))
        {
            emit_on_core_of(port.own_id(), move |core| match core {
                Some(core) => core.fan_out(sender, handlers_of(core, TypeId::of::<E>()), &event),
                None => refuse(port.own_id(), sender, event),
            });
        }
    }
}

fn handlers_of(core: &Core, event: TypeId) -> Vec<ActorId> {
    core.slots()
        .actors()
        .filter(|slot| slot.vtable().handles(event))
        .map(|slot| core.slots().id_of(slot))
        .collect()
}

fn refuse<E: Event>(target: ActorId, sender: Option<ActorId>, event: E) {
    let info = &const { Info::of::<E>(Class::Event) };
    Rejection::because(DeadLetterReason::Gone).dead_letter(
        Route { target, sender },
        info,
        Box::new(event),
    );
}
