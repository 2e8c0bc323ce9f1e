//! An actor as the scheduler stores it.

use super::turn::Turn;
use crate::outcome::ActorId;
use crate::scheduler::{CoreSlot, ReplyTo};

pub struct ActorValue<A>(pub A);

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn call_actor<A: 'static, T>(
    id: ActorId,
    slot: &CoreSlot,
    reply: ReplyTo,
    call: impl FnOnce(&mut A, &mut Turn<A, T>),
) {
    let mut turn = Turn::new(id, reply);
    let mut body = slot
        .value
        .borrow_mut::<ActorValue<A>>()
        .expect("an actor is called only when it is in its slot");
    call(&mut body.0, &mut turn);
}
