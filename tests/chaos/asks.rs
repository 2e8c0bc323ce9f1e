//! Random trees of asks.

use std::iter;
use std::ops::ControlFlow;
use std::sync::Arc;

use qb_runtime::prelude::*;
use qb_runtime::{ActorId, AskError, Backoff, BoxAsk};

use crate::ledger::{Sender, Token};
use crate::node::{Node, Query};
use crate::world::World;

/// The tokens of the answers, which thus wait inside the aggregators.
pub type Haul = Vec<Token>;

#[actor(aggregate)]
struct Pair {
    left: Haul,
    right: Haul,
}

#[derive(Clone)]
pub struct Asker {
    pub world: Arc<World>,
    pub from: Sender,
    pub is_on_a_core: bool,
    /// An async handler may not await its own actor.
    pub avoids: Option<ActorId>,
}

fn merge(hauls: Vec<Haul>) -> Haul {
    hauls.into_iter().flatten().collect()
}

pub fn note_end(world: &World, end: &Token, result: &Result<Haul, AskError>) {
    end.use_up();
    let tally = &mut world.ledger.books().tally;
    match result {
        Ok(_) => tally.asks_answered += 1,
        Err(_) => tally.asks_failed += 1,
    }
}

impl Asker {
    /// It has to be run at once, since its requests are stamped in the order of sending.
    pub fn any_ask(&self) -> BoxAsk<Haul> {
        self.tree(self.world.roll(0..3))
    }

    fn tree(&self, depth: usize) -> BoxAsk<Haul> {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf();
        };
        let (world, count) = (&self.world, self.world.roll(1..4));
        let branch = || self.tree(depth);
        let branches = || iter::repeat_with(branch).take(count);
        let later = Self {
            from: Sender::Unordered,
            ..self.clone()
        };
        // A simulator that closes lets go of outside asks that wait for nothing but time.
        match world.roll(0..if self.is_on_a_core { 11 } else { 9 }) {
            0 => ask::all(branches()).map(merge).boxed(),
            1 => ask::any(branches()).boxed(),
            2 => ask::quorum(world.roll(0..count) + 1, branches())
                .map(merge)
                .boxed(),
            3 => ask::fold(branches(), Haul::new(), move |mut sum, haul| {
                later.world.maybe_panic();
                sum.extend(haul);
                if later.world.one_in(3) {
                    ControlFlow::Break(sum)
                } else {
                    ControlFlow::Continue(sum)
                }
            })
            .boxed(),
            4 | 5 => Pair::gather()
                .left(branch())
                .right(branch())
                .map(|pair| merge(vec![pair.left, pair.right]))
                .boxed(),
            6 => branch().timeout(world.delay()).boxed(),
            7 => branch().settled().map(Result::unwrap_or_default).boxed(),
            8 => branch()
                .and_ask(move |haul| {
                    drop(haul);
                    later.world.maybe_panic();
                    later.tree(depth)
                })
                .boxed(),
            9 => ask::sleep(world.delay())
                .and_ask(move |()| later.tree(depth))
                .boxed(),
            _ => {
                let backoff = Backoff::fixed(world.delay()).attempts(3);
                ask::retry(backoff, move || later.tree(depth)).boxed()
            }
        }
    }

    fn leaf(&self) -> BoxAsk<Haul> {
        let world = self.world.clone();
        let query = |stamp| Query {
            stamp,
            answer_may_panic: self.is_on_a_core,
        };
        let can_answer = |member: &Addr<Node>| Some(member.id()) != self.avoids;
        let pool = world.any_pool().filter(|_| world.one_in(4));
        let (asked, ask) = match pool.filter(|pool| pool.members().iter().any(can_answer)) {
            Some(pool) => {
                let stamp = world.stamp_job(self.from, &pool);
                (stamp.token.id, pool.ask(query(stamp)).boxed())
            }
            None => {
                let to = iter::repeat_with(|| world.anybody())
                    .find(can_answer)
                    .unwrap();
                let stamp = world.stamp(self.from, to);
                (stamp.token.id, to.ask(query(stamp)).boxed())
            }
        };
        ask.map(move |answer| {
            let is_mine = answer.query == asked;
            world.ledger.check(is_mine, "an answer went astray");
            vec![answer.token]
        })
        .boxed()
    }
}
