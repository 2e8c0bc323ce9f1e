use anyhow::Result;
use qb_runtime::prelude::*;

use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};

#[event]
struct Half(u64);

#[actor]
struct Fib {
    n: u32,
    /// Whether the second child goes to core 1.
    splits: bool,
    parent: Parent<Addr<Fib>>,
    halves: Halves,
}

#[actor]
impl Fib {
    fn new(n: u32, parent: Parent<Addr<Fib>>) -> Self {
        Self {
            n,
            splits: false,
            parent,
            halves: Halves::default(),
        }
    }

    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        self.parent.child_started();
        if is_leaf(self.n) {
            return self.answer(1, ctx);
        }
        ctx.spawn(Fib::new(self.n - 1, Parent::Actor(ctx.addr())));
        let second = Fib::new(self.n - 2, Parent::Actor(ctx.addr()));
        if self.splits {
            ctx.spawn_on(1, || second);
        } else {
            ctx.spawn(second);
        }
    }

    #[on]
    fn half(&mut self, Half(half): Half, ctx: &mut Ctx<Self>) {
        if let Some(value) = self.halves.add(half) {
            self.answer(value, ctx);
        }
    }

    fn answer(&self, value: u64, ctx: &mut Ctx<Self>) {
        self.parent
            .deliver(value, |parent, value| parent.send(Half(value)));
        ctx.stop();
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let mut root = Fib::new(depth(job.units), Parent::Root(job.race.clone()));
    root.splits = job.cores > 1;
    engine.spawn_on(0, || root);
    Ok(())
}
