use stakker::{Actor, ActorOwn, CX, Stakker, actor, call, ret_nop};

use super::drain;
use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};

struct Fib {
    parent: Parent<Actor<Fib>>,
    halves: Halves,
    _children: [ActorOwn<Fib>; 2],
}

impl Fib {
    fn init(cx: CX![], n: u32, parent: Parent<Actor<Fib>>) -> Option<Self> {
        parent.child_started();
        if is_leaf(n) {
            Self::answer(cx, &parent, 1);
            return None;
        }
        let _children = [n - 1, n - 2].map(|n| {
            let parent = Parent::Actor(cx.this().clone());
            actor!(cx, Fib::init(n, parent), ret_nop!())
        });
        Some(Self {
            parent,
            halves: Halves::default(),
            _children,
        })
    }

    fn half(&mut self, cx: CX![], half: u64) {
        if let Some(value) = self.halves.add(half) {
            Self::answer(cx, &self.parent, value);
        }
    }

    fn answer(cx: CX![], parent: &Parent<Actor<Fib>>, value: u64) {
        parent.deliver(value, |parent, value| call!([parent], half(value)));
        cx.stop();
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let parent = Parent::Root(job.race.clone());
    let _root = actor!(stakker, Fib::init(depth(job.units), parent), ret_nop!());
    drain(stakker);
}
