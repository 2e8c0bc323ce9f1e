//! Addresses that exist before their actors do.

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason};

use crate::support::*;

#[test]
fn two_actors_can_know_each_other_from_the_start() {
    on_both(|world| {
        let (left, right) = (world.reserve_on::<Puppet>(0), world.reserve::<Puppet>());
        let (to_left, to_right) = (left.addr(), right.addr());
        left.spawn(
            world
                .role("left")
                .on_start(move |_| to_right.send(Note(1)))
                .factory(),
        );
        world.get(to_left.started());
        right.spawn(
            world
                .role("right")
                .on_start(move |_| to_left.send(Note(2)))
                .factory(),
        );
        world.until_written("right got 1");
        world.until_written("left got 2");
    });
}

#[test]
fn events_and_asks_wait_in_order_for_the_actor() {
    on_both(|world| {
        let slot = world.reserve_on::<Puppet>(1);
        let addr = slot.addr();
        (1..=3).for_each(|number| addr.send(Note(number)));
        let answer = world.start_in(world.puppet("asker", 1), addr.ask(Echo(4)));
        assert_eq!(slot.spawn(world.role("late").factory()), addr);
        assert_eq!(world.outcome(&answer).unwrap(), 4);
        assert_eq!(
            world.journal.of("late"),
            ["started", "got 1", "got 2", "got 3"]
        );
        assert_eq!(world.inside(addr, |_, ctx| ctx.core()), 1);
    });
}

#[test]
fn a_slot_that_is_dropped_fails_what_waited_for_it() {
    on_both(|world| {
        let slot = world.reserve_on::<Puppet>(0);
        let addr = slot.addr();
        addr.send(Note(1));
        let answer = world.start_in(world.puppet("asker", 1), addr.started());
        drop(slot);
        assert_eq!(
            world.outcome(&answer).unwrap_err().kind(),
            AskErrorKind::Gone
        );
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Gone)]
        );
        world.until_only_actors(1);
    });
}

#[test]
fn a_slot_that_is_never_used_does_not_hold_up_the_shutdown() {
    Drivers::Both.run(
        |builder| builder.shutdown_timeout(HOUR),
        |world| {
            let (slot, role) = (world.reserve::<Puppet>(), world.role("late"));
            slot.addr().send(Note(1));
            let dead_letters = world.dead_letters.clone();
            let journal = world.finish();
            assert_eq!(dead_letters.len(), 1);
            slot.spawn(role.factory());
            assert_eq!(journal.count("late started"), 0);
        },
    );
}

#[test]
fn a_slot_reserved_through_a_context_holds_a_child() {
    on_both(|world| {
        let (parent, near, far) = (
            world.puppet("parent", 0),
            world.role("near"),
            world.role("far"),
        );
        let children = world.inside(parent, |_, ctx| {
            let near = ctx.reserve::<Puppet>().spawn(near.factory());
            [near, ctx.reserve_on::<Puppet>(1).spawn(far.factory())]
        });
        assert_eq!(
            children.map(|child| world.inside(child, |_, ctx| ctx.core())),
            [0, 1]
        );
        parent.stop();
        world.get(parent.stopped());
        world
            .journal
            .assert_order(&["near dropped", "parent stopped"]);
        world
            .journal
            .assert_order(&["far dropped", "parent stopped"]);
    });
}

#[test]
fn a_slot_can_be_supervised() {
    on_both(|world| {
        let slot = world.reserve::<Puppet>();
        let addr = slot.addr();
        addr.send(Fail("planted"));
        slot.supervise(Restart::on_failure(), world.role("a").factory());
        assert_eq!(world.get(addr.ask(Echo(1))), 1);
        assert_eq!(world.finish().count("a started"), 2);
    });
}

#[test]
fn the_name_of_a_slot_is_in_its_actors_failures_across_restarts() {
    on_both(|world| {
        let slot = world.reserve::<Puppet>().name("worker-7");
        let puppet = slot.supervise(Restart::on_failure(), world.role("a").factory());
        for _ in 0..2 {
            let error = world.error(puppet.ask(Fail("planted")));
            assert_contains(error.failure().unwrap(), "worker-7");
        }
    });
}

#[test]
fn a_slot_that_outlives_its_parent_or_is_killed_spawns_nothing() {
    on_both(|world| {
        let parent = world.puppet("parent", 0);
        let orphaned = world.inside(parent, |_, ctx| ctx.reserve_on::<Puppet>(1));
        parent.stop();
        world.get(parent.stopped());
        let killed = world.reserve_on::<Puppet>(1);
        killed.addr().kill();
        world.get(killed.addr().stopped());
        for slot in [orphaned, killed] {
            let late = slot.spawn(world.role("late").factory());
            assert_eq!(world.error(late.ask(Echo(1))).kind(), AskErrorKind::Gone);
        }
        world.until_only_actors(0);
        assert_eq!(world.finish().count("late started"), 0);
    });
}
