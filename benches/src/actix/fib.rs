use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};
use crate::work::race::Outcome;

struct Half(u64);

declare!(actors: ; Half => ());

struct Fib {
    n: u32,
    parent: Parent<Addr<Fib>>,
    halves: Halves,
    /// Where the second child goes, if not here.
    other_core: Option<ArbiterHandle>,
}

impl Fib {
    fn new(n: u32, parent: Parent<Addr<Fib>>) -> Self {
        Self {
            n,
            parent,
            halves: Halves::default(),
            other_core: None,
        }
    }

    fn answer(&self, value: u64, ctx: &mut Context<Self>) {
        self.parent
            .deliver(value, |parent, value| parent.do_send(Half(value)));
        ctx.stop();
    }
}

impl Actor for Fib {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.parent.child_started();
        if is_leaf(self.n) {
            return self.answer(1, ctx);
        }
        let [first, second] =
            [self.n - 1, self.n - 2].map(|n| Fib::new(n, Parent::Actor(ctx.address())));
        first.start();
        match &self.other_core {
            Some(arbiter) => Fib::start_in_arbiter(arbiter, |_| second),
            None => second.start(),
        };
    }
}

impl Handler<Half> for Fib {
    type Result = ();

    fn handle(&mut self, Half(half): Half, ctx: &mut Context<Self>) {
        if let Some(value) = self.halves.add(half) {
            self.answer(value, ctx);
        }
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let mut root = Fib::new(depth(job.units), Parent::Root(job.race.clone()));
    root.other_core = Some(arbiters.handle(job.core(1)));
    let _root = arbiters.spawn(0, root);
    job.race.wait()
}
