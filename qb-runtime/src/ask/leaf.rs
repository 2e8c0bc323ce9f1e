use std::marker::PhantomData;

use super::context::Context;
use super::plan::{Resumed, Run};
use crate::outcome::{Wait, Waits};
use crate::scheduler::Signal;

/// Waits for a `T` from something that is not an actor.
pub struct Leaf<T> {
    leaf: u32,
    what: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T> Leaf<T> {
    pub(super) fn new(leaf: u32, what: &'static str) -> Self {
        Self {
            leaf,
            what,
            value: PhantomData,
        }
    }
}

impl<T: 'static> Run for Leaf<T> {
    type Output = T;

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if signal.leaf == self.leaf {
            Resumed::Done(signal.take())
        } else {
            Resumed::NotMine
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.add(self.leaf, || Wait::Other(self.what.to_owned()));
    }
}
