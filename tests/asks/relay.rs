//! Actors that stand between an asker and the actor that does the work.

use std::time::Duration;

use qb_runtime::BoxAsk;
use qb_runtime::prelude::*;

use crate::support::{Hold, World};

/// Answers `Hold` by returning the ask that its closure makes.
#[actor]
struct Relay(Box<dyn Fn() -> BoxAsk<u32>>);

#[actor]
impl Relay {
    #[on]
    fn hold(&self, _: Hold) -> impl Ask<Reply = u32> {
        self.0()
    }
}

pub fn relay<Q: Ask<Reply = u32>>(
    world: &World,
    core: usize,
    make: impl Fn() -> Q + Send + 'static,
) -> Recipient<Hold> {
    world
        .spawn_on(core, || Relay(Box::new(move || make().boxed())))
        .recipient()
}

/// Is answered with what `ctx.time_left()` gives where it ends up.
#[event(reply = Option<Duration>)]
pub struct TimeLeft;

#[actor]
pub struct Clock;

#[actor]
impl Clock {
    #[on]
    fn time_left(&self, _: TimeLeft, ctx: &mut Ctx<Self>) -> Option<Duration> {
        ctx.time_left()
    }
}
