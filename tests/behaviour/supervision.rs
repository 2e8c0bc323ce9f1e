//! Restart policies.

use std::error::Error;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, DeadLetterReason, Exit, Failure, GiveUp, RestartScope};

use crate::support::*;

fn supervised(
    world: &World,
    parent: Addr<Puppet>,
    policy: Restart,
    role: Role,
    core: usize,
) -> Addr<Puppet> {
    world.inside(parent, move |_, ctx| {
        ctx.supervise_on(core, policy, role.factory())
    })
}

fn after(pause: Duration) -> Restart {
    Restart::on_failure().backoff(Backoff::exponential(pause, 4 * pause))
}

/// The failure at the end of the chain of sources.
fn root_cause(failure: &Failure) -> &Failure {
    let sources = std::iter::successors(Some(failure as &dyn Error), |&error| error.source());
    sources
        .filter_map(|error| error.downcast_ref())
        .last()
        .unwrap()
}

#[test]
fn a_restart_drops_the_old_value_and_builds_a_new_one_at_the_same_address() {
    on_both(|world| {
        let (role, journal) = (world.role("a"), world.journal.clone());
        let neighbour = world.puppet("neighbour", 1);
        let puppet = world.supervise_on(1, Restart::on_failure(), move || {
            journal.write("a built");
            role.build()
        });
        assert_eq!(
            world.error(puppet.ask(Panic("planted"))).kind(),
            AskErrorKind::Failed
        );
        assert_eq!(world.inside(puppet, |_, ctx| ctx.addr()), puppet);
        let lives = [
            "built",
            "started",
            "failed: planted",
            "dropped",
            "built",
            "started",
        ];
        assert_eq!(world.journal.of("a"), lives);
        assert_eq!(world.get(neighbour.ask(Echo(1))), 1);
        assert_eq!(world.outcome(&world.failures).actor(), puppet.id());
        world.until(|| world.stats().restarts() == 1);
        world.finish();
    });
}

#[test]
fn queued_events_reach_the_restarted_actor_in_order() {
    for policy in [Restart::on_failure as fn() -> Restart, || after(ms(5))] {
        on_both(move |world| {
            let parent = world.puppet("parent", 0);
            for core in 0..2 {
                let puppet = supervised(&world, parent, policy(), world.role("a"), core);
                world.inside(parent, move |_, _| {
                    for number in 1..=100 {
                        match number {
                            10 => puppet.send(Panic("planted")),
                            _ => puppet.send(Note(number)),
                        }
                    }
                });
                world.until_written("a got 100");
                let got = |number| format!("got {number}");
                let mut expected = vec!["started".to_owned()];
                expected.extend((1..10).map(got));
                expected.extend(["failed: planted", "dropped", "started"].map(String::from));
                expected.extend((11..=100).map(got));
                assert_eq!(world.journal.of("a"), expected);
                world.journal.take();
            }
        });
    }
}

#[test]
fn a_restart_keeps_the_watchers_and_ends_the_children_and_watches_of_the_old_value() {
    on_both(|world| {
        let (watcher, watched) = (world.puppet("watcher", 1), world.puppet("watched", 1));
        let puppet = world.supervise_on(0, Restart::on_failure(), world.role("a").factory());
        world.inside(watcher, move |_, ctx| ctx.watch(puppet.id()));
        let role = world.role("child");
        let child = world.inside(puppet, move |_, ctx| {
            ctx.watch(watched.id());
            ctx.spawn_on(1, role.factory())
        });
        world.get(child.started());
        puppet.send(Fail("planted"));
        world.get(puppet.ask(Echo(1)));
        world
            .journal
            .assert_order(&["child killed", "a failed: planted", "a started"]);

        watched.stop();
        world.get(watched.stopped());
        world
            .outcome(&world.start_in(puppet, watcher.ask(Echo(1))))
            .unwrap();
        assert_eq!(world.journal.of("watcher"), ["started"]);
        puppet.stop();
        world.until_written(&format!("watcher saw {} stopped", puppet.id()));
        assert!(
            !world
                .journal
                .of("a")
                .iter()
                .any(|line| line.starts_with("saw"))
        );
    });
}

#[test]
fn a_child_that_always_fails_starts_once_more_than_the_limit_and_escalates_once() {
    for core in 0..2 {
        on_both(move |world| {
            let parent = world.puppet("parent", 0);
            let role = world.role("child").on_start(|ctx| ctx.fail("planted"));
            let child = supervised(&world, parent, after(ms(1)).limit(3, HOUR), role, core);
            let exit = world.get(parent.stopped());
            let escalated = exit.failure().unwrap();
            assert_eq!(
                (escalated.actor(), escalated.is_panic()),
                (parent.id(), false)
            );
            let cause = root_cause(escalated);
            assert_eq!((cause.actor(), cause.message()), (child.id(), "planted"));
            assert_eq!(world.journal.count("child started"), 4);
            assert_eq!(world.shutdown().failures(), std::slice::from_ref(escalated));
        });
    }
}

#[test]
fn by_default_the_sixth_failure_in_ten_seconds_goes_to_the_report() {
    on_sim(|world| {
        let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
        for _ in 0..6 {
            world.error(puppet.ask(Panic("planted")));
            world.sim().advance(ms(1900));
        }
        assert!(world.get(puppet.stopped()).failure().is_some());
        puppet.send(Note(1));
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Failed)]
        );
        assert_eq!(world.journal.count("a started"), 6);
        for core in 0..2 {
            world.get(world.puppet("neighbour", core).started());
        }
        assert_eq!(world.shutdown().failures().len(), 1);
    });
}

#[test]
fn failures_further_apart_than_the_window_never_reach_the_limit() {
    on_sim(|world| {
        let puppet = world.supervise(after(ms(1)).limit(1, ms(100)), world.role("a").factory());
        for _ in 0..50 {
            world.error(puppet.ask(Fail("planted")));
            world.sim().advance(ms(110));
        }
        assert_eq!(world.finish().count("a started"), 51);
    });
}

#[test]
fn restarts_back_off_exponentially_up_to_the_maximum() {
    on_sim(|world| {
        let starts = Log::default();
        let log = starts.clone();
        let role = world.role("a").on_start(move |ctx| {
            log.push(ctx.now());
            ctx.fail("planted");
        });
        world.get(world.supervise(after(ms(10)), role.factory()).stopped());
        let pauses: Vec<_> = starts
            .take()
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        assert_eq!(pauses, [10, 20, 40, 40, 40].map(ms));
    });
}

#[test]
fn an_escalation_restarts_a_supervised_parent_with_new_children() {
    on_both(|world| {
        let (children, child) = (Log::default(), world.role("child"));
        let log = children.clone();
        let parent = world.role("parent").on_start(move |ctx| {
            log.push(ctx.supervise_on(
                1,
                Restart::on_failure().limit(0, HOUR),
                child.clone().factory(),
            ));
        });
        world.supervise_on(0, Restart::on_failure(), parent.factory());
        let first = world.outcome(&children);
        first.send(Panic("planted"));
        let second = world.outcome(&children);
        assert_ne!(first, second);
        assert_eq!(world.get(second.ask(Echo(1))), 1);
        assert_eq!(world.finish().count("parent started"), 2);
    });
}

#[test]
fn giving_up_by_stopping_and_never_restarting_both_spare_the_parent() {
    let give_up = || Restart::on_failure().limit(1, HOUR).give_up(GiveUp::Stop);
    for (policy, starts) in [(give_up as fn() -> Restart, 2), (Restart::never, 1)] {
        on_both(move |world| {
            let parent = world.puppet("parent", 0);
            let child = supervised(&world, parent, policy(), world.role("child"), 0);
            (0..starts).for_each(|_| child.send(Panic("planted")));
            assert_eq!(
                world.error(child.ask(Echo(1))).failure().unwrap().message(),
                "planted"
            );
            assert_eq!(world.get(parent.ask(Echo(1))), 1);
            assert_eq!(world.finish().count("child started"), starts);
        });
    }
}

#[test]
fn a_parent_hears_of_each_failure_of_a_child() {
    on_both(|world| {
        let parent = world.puppet("parent", 0);
        let child = supervised(
            &world,
            parent,
            Restart::on_failure(),
            world.role("child"),
            1,
        );
        child.send(Fail("first"));
        child.send(Panic("second"));
        let heard = |message| format!("heard {} fail: {message}", child.id());
        world.until(|| world.journal.of("parent").len() == 3);
        assert_eq!(
            world.journal.of("parent")[1..],
            [heard("first"), heard("second")]
        );
    });
}

#[test]
fn a_parent_with_no_handler_for_failed_children_gets_no_dead_letter() {
    #[actor]
    struct Deaf(Role);

    #[actor]
    impl Deaf {
        #[on_start]
        fn start(&mut self, ctx: &mut Ctx<Self>) {
            ctx.supervise(Restart::on_failure(), self.0.clone().factory())
                .send(Fail("planted"));
        }
    }

    on_both(|world| {
        world.spawn(Deaf(world.role("child")));
        world.until(|| world.journal.count("child started") == 2);
        let dead_letters = world.dead_letters.clone();
        world.finish();
        assert_eq!(dead_letters.len(), 0);
    });
}

#[test]
fn a_supervised_actor_that_is_stopped_or_killed_stays_so() {
    on_both(|world| {
        let ends: [fn(Addr<Puppet>); 3] = [
            |a| a.stop(),
            |a| a.kill(),
            |a| a.send(Run::new(|_, ctx| ctx.stop())),
        ];
        for end in ends {
            let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
            world.get(puppet.started());
            end(puppet);
            world.get(puppet.stopped());
            assert_eq!(world.error(puppet.ask(Echo(1))).kind(), AskErrorKind::Gone);
        }
        assert_eq!(world.finish().count("a started"), 3);
    });
}

#[test]
fn a_stop_during_a_backoff_cancels_the_restart() {
    on_both(|world| {
        for through_parent in [false, true] {
            let parent = world.puppet("parent", 0);
            let child = supervised(&world, parent, after(HOUR), world.role("child"), 1);
            world.error(child.ask(Fail("planted")));
            child.send(Note(1));
            if through_parent {
                parent.stop()
            } else {
                child.stop()
            }
            world.get(child.stopped());
            assert_eq!(world.take_dead_letters(1).len(), 1);
        }
        world.until_only_actors(1);
        assert_eq!(world.finish().count("child started"), 2);
    });
}

#[test]
fn the_scope_says_which_siblings_restart() {
    let cases = [
        (RestartScope::OneForOne, [1, 2, 1, 1]),
        (RestartScope::OneForAll, [2, 2, 2, 2]),
        (RestartScope::RestForOne, [1, 2, 2, 2]),
    ];
    for (scope, expected) in cases {
        on_both(move |world| {
            let parent = world.puppet("parent", 0);
            let names = ["a", "b", "c", "d"];
            let siblings = [0, 1, 2, 3].map(|index| {
                let policy = Restart::on_failure().scope(scope);
                supervised(&world, parent, policy, world.role(names[index]), index % 2)
            });
            world.get(ask::all(siblings.map(|sibling| sibling.started())));
            siblings[1].send(Panic("planted"));
            let starts =
                |journal: &Log<String>| names.map(|name| journal.count(&format!("{name} started")));
            world.until(|| starts(&world.journal) == expected);
            world.get(ask::all(siblings.map(|sibling| sibling.ask(Echo(1)))));
            assert_eq!(starts(&world.finish()), expected);
        });
    }
}

#[test]
fn a_child_whose_core_has_died_is_given_up_at_once_with_the_cores_failure() {
    on_both(|world| {
        let parent = world.puppet("parent", 0);
        let child = supervised(&world, parent, after(HOUR), world.role("child"), 1);
        world.get(child.started());
        let culprit = world.puppet("culprit", 1);
        culprit.send(Panic("planted"));
        let exit = world.get(parent.stopped());
        assert_eq!(root_cause(exit.failure().unwrap()).actor(), culprit.id());
        assert_eq!(world.journal.count("child started"), 1);
    });
}

#[test]
fn a_cores_failure_is_reported_once_however_many_supervised_actors_it_strands() {
    on_both(|world| {
        let stranded =
            [0; 3].map(|_| world.supervise_on(1, Restart::on_failure(), world.role("a").factory()));
        world.puppet("culprit", 1).send(Panic("planted"));
        world.get(ask::all(stranded.map(|puppet| puppet.stopped())));
        assert_eq!(world.shutdown().failures().len(), 1);
    });
}

#[test]
fn a_stop_that_waited_behind_the_failure_still_ends_the_actor() {
    on_both(|world| {
        let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
        puppet.send(Fail("planted"));
        puppet.send(Note(1));
        puppet.stop();
        assert_eq!(world.get(puppet.stopped()), Exit::Stopped);
        assert_eq!(world.journal.count("a got 1"), 1);
    });
}
