//! A kameo actor stops when its last address is dropped: a leaf as soon as it has started.

use kameo::error::Infallible;
use kameo::prelude::*;

use super::wiring::tell;
use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};

struct Half(u64);

struct Fib {
    parent: Parent<ActorRef<Fib>>,
    halves: Halves,
}

impl Fib {
    fn spawn_for(n: u32, parent: Parent<ActorRef<Fib>>) {
        Self::spawn_with_mailbox((n, parent), mailbox::unbounded());
    }

    fn answer(&self, value: u64) {
        self.parent
            .deliver(value, |parent, value| tell(parent, Half(value)));
    }
}

impl Actor for Fib {
    type Args = (u32, Parent<ActorRef<Fib>>);
    type Error = Infallible;

    async fn on_start((n, parent): Self::Args, this: ActorRef<Self>) -> Result<Self, Infallible> {
        parent.child_started();
        let fib = Self {
            parent,
            halves: Halves::default(),
        };
        if is_leaf(n) {
            fib.answer(1);
        } else {
            Self::spawn_for(n - 1, Parent::Actor(this.clone()));
            Self::spawn_for(n - 2, Parent::Actor(this));
        }
        Ok(fib)
    }
}

impl Message<Half> for Fib {
    type Reply = ();

    async fn handle(&mut self, Half(half): Half, ctx: &mut Context<Self, ()>) {
        if let Some(value) = self.halves.add(half) {
            self.answer(value);
            ctx.stop();
        }
    }
}

pub async fn start(job: &Job) {
    Fib::spawn_for(depth(job.units), Parent::Root(job.race.clone()));
}
