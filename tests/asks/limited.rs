//! `ask::all_limited`.

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::heap::assert_linear;
use crate::isolation::isolated;
use crate::support::{Echo, Hold, assert_contains, ms, on_both, on_sim};

#[test]
fn each_answer_starts_one_more_and_the_answers_keep_the_order_of_the_asks() {
    on_both(|world| {
        let holder = world.puppet("holder", 0);
        let asks = (0..6).map(|index| holder.ask(Hold).map(move |turn| (index, turn)));
        let outcome = world.start_in(holder, ask::all_limited(3, asks));
        for (turn, running) in (0..).zip([3, 3, 3, 3, 2, 1]) {
            world.until_holding(holder, running);
            let mut held = world.inside(holder, |puppet, _| std::mem::take(&mut puppet.held));
            assert_eq!(held.len(), running);
            let newest = held.pop().unwrap();
            world.inside(holder, |puppet, _| puppet.held = held);
            newest.send(turn);
        }
        assert_eq!(
            world.outcome(&outcome).unwrap(),
            [(0, 5), (1, 4), (2, 0), (3, 1), (4, 2), (5, 3)]
        );
    });
}

#[test]
fn none_starts_after_one_has_failed() {
    on_both(|world| {
        let holder = world.puppet("holder", 0);
        let outcome = world.start_in(
            holder,
            ask::all_limited(2, (0..9).map(|_| holder.ask(Hold))),
        );
        world.take_held(holder).fail("no");
        assert_contains(
            world.outcome(&outcome).unwrap_err(),
            "all[0]: Hold to Puppet",
        );
        let closed = world.inside(holder, |puppet, _| {
            puppet.held.iter().map(Reply::is_closed).collect::<Vec<_>>()
        });
        assert_eq!(closed, [true]);
    });
}

#[test]
fn it_keeps_a_bounded_actor_from_overload() {
    on_both(|world| {
        let slot = world.reserve_on(0).capacity(8);
        let puppet = slot.spawn(world.role("a").factory());
        let asks = (0..1000).map(|number| puppet.ask(Echo(number)));
        assert_eq!(
            world.get(ask::all_limited(4, asks)),
            Vec::from_iter(0..1000)
        );
    });
}

#[test]
fn the_timeout_of_each_runs_from_its_own_start_and_a_deadline_from_that_of_all() {
    on_sim(|world| {
        let naps = || ask::all_limited(2, (0..10).map(|_| ask::sleep(ms(10)).timeout(ms(15))));
        world.get(naps());
        assert_eq!(world.sim().elapsed(), ms(50));
        assert_eq!(
            world.error(naps().deadline(ms(25))).kind(),
            AskErrorKind::TimedOut
        );
        world.until_only_actors(0);
    });
}

#[test]
fn no_asks_and_a_limit_beyond_their_number_are_fine() {
    on_both(|world| {
        for count in [0, 3] {
            let answers = world.get(ask::all_limited(usize::MAX, (0..count).map(ask::ready)));
            assert_eq!(answers, Vec::from_iter(0..count));
        }
    });
}

#[test]
fn its_cost_is_linear() {
    isolated(|| {
        on_sim(|world| {
            let puppet = world.puppet("a", 0);
            assert_linear("all_limited", 10_000, |size| {
                let twice = |n| puppet.ask(Echo(n)).and_ask(move |n| puppet.ask(Echo(n)));
                world.get(ask::all_limited(4, (0..size).map(twice)));
            });
        });
    });
}

#[test]
#[should_panic = "give at least 1"]
fn a_limit_of_zero_is_refused() {
    let _ = ask::all_limited(0, [ask::ready(())]);
}
