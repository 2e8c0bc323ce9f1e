//! Health checks. Their timers belong to the actor's value, so each value starts afresh.

use std::time::Duration;

use super::policy::HealthCheck;
use crate::outcome::{ActorId, Cause};
use crate::raw::Payload;
use crate::scheduler::{Class, Core, CoreProtocol, CoreSlot, Info, Rejection, Route};

pub fn check_later(core: &Core, actor: ActorId, check: HealthCheck) {
    call_after(core, actor, check.every, move |core| {
        let fail = move |core: &Core| {
            let why = format!("did not answer its health check within {:?}", check.timeout);
            core.fail(actor, Cause::error(why.into()));
        };
        if let Some(deadline) = call_after(core, actor, check.timeout, fail) {
            core.offer(Route::to(actor), Ping { deadline, check });
        }
    });
}

fn call_after(
    core: &Core,
    actor: ActorId,
    delay: Duration,
    call: impl FnOnce(&Core) + 'static,
) -> Option<ActorId> {
    let actor_slot = core.slots().get(actor)?;
    let (timer, slot) = core.call_after(delay, call);
    core.slots().adopt(actor, actor_slot, timer, slot);
    Some(timer)
}

/// Waits in line with the actor's events. Its delivery is the answer.
struct Ping {
    deadline: ActorId,
    check: HealthCheck,
}

impl Payload<CoreProtocol> for Ping {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, core: &Core, _: &CoreSlot) {
        // Without its deadline it was meant for an earlier value.
        if core.slots().get(self.deadline).is_some() {
            core.remove(self.deadline);
            check_later(core, route.target, self.check);
        }
    }

    fn reject(self, _: Route, _: &Rejection) {}
}
