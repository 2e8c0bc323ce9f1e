//! An actor as the scheduler stores it.

use super::turn::Turn;
use crate::outcome::ActorId;
use crate::raw::Borrowed;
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
    call(&mut borrow_actor(slot).0, &mut turn);
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn borrow_actor<A: 'static>(slot: &CoreSlot) -> Borrowed<'_, ActorValue<A>> {
    slot.value
        .borrow_mut()
        .expect("an actor is called only when it is in its slot")
}
