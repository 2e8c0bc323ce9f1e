//! One event for many actors of this core.

use super::{Class, Core, Dynamic, Info, Parcel, Refusal, Route, Slot, Wire, requests};
use crate::outcome::ActorId;
use crate::raw::Payload;

/// An event that is meant for its target alone, so no heir gets it.
struct Copied<E>(E);

impl<E: Send + 'static> Payload<Wire> for Copied<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event).as_copy();

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        Dynamic::new(self.0).deliver(route, core, slot);
    }

    fn refuse(self, route: Route, why: &Refusal) {
        Dynamic::new(self.0).refuse(route, why);
    }
}

impl Core {
    /// The event of the turn in progress, ready to be offered again. It stays as inheritable as it was.
    pub fn repack<E: Send + 'static>(&self, target: ActorId, event: Dynamic<E>) -> Parcel {
        let (info, sender) = (self.turn.info.get(), self.current_sender());
        let route = Route { target, sender };
        if info.is_copy || info.class != Class::Event {
            Parcel::new(route, Copied(event.event))
        } else {
            Parcel::new(route, event)
        }
    }

    /// Offers a clone to each target that is still there, now, so that the sender's later events stay behind it.
    ///
    /// No user code may be running. A panic in a clone or a handler fails that one target.
    pub fn fan_out<E: Clone + Send + 'static>(
        &self,
        sender: Option<ActorId>,
        targets: impl IntoIterator<Item = ActorId>,
        event: &E,
    ) {
        let request = requests::current();
        if request.is_some() {
            // Ends the turn that carried the event here, since each target follows the request in a turn of its own.
            self.attend();
        }
        for target in targets {
            if self
                .slot(target)
                .is_some_and(|slot| self.final_exit(slot).is_none())
            {
                let route = Route { target, sender };
                self.act_for(Some(target), sender, Copied::<E>::INFO);
                if let Some(request) = &request {
                    self.follow(Some(target), request.clone());
                }
                self.run_turn(|| self.offer(route, Copied(event.clone())));
            }
        }
        self.act_for(None, None, Info::NO_EVENT);
    }
}
