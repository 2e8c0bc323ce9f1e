//! Pauses.

use std::time::Duration;

use super::algebra::Ask;
use super::context::{Context, LeafTimer};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{Wait, Waits};
use crate::scheduler::{InFlight, Signal};

/// An ask that is answered with `()` after `delay`. In the simulator the delay is virtual.
pub fn sleep(delay: Duration) -> impl Ask<Reply = ()> {
    Sleep(delay)
}

pub struct Sleep(Duration);

impl_ask!([] Sleep);

impl Plan for Sleep {
    type Output = ();
    type Run = Sleeping;

    fn start(self, context: &mut Context<'_>) -> Started<Sleeping> {
        Started::Running(Sleeping::new(context, self.0))
    }
}

pub struct Sleeping {
    pub(super) timer: LeafTimer,
    delay: Duration,
    _in_flight: Option<InFlight>,
}

impl Sleeping {
    pub(super) fn new(context: &mut Context<'_>, delay: Duration) -> Self {
        Self {
            timer: context.set_timer(delay),
            delay,
            _in_flight: context.in_flight(),
        }
    }
}

impl Run for Sleeping {
    type Output = ();

    fn may_act() -> bool {
        false
    }

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<()> {
        if signal.leaf == self.timer.leaf {
            Resumed::Done(Ok(()))
        } else {
            Resumed::NotMine
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.add(self.timer.leaf, || {
            Wait::Other(format!("a sleep of {:?}", self.delay))
        });
    }
}
