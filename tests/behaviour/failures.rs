//! What follows when nobody supervises the code that fails.

use std::error::Error;
use std::io;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, BoxError, DeadLetterReason, Exit, OnPanic, RunReport};

use crate::support::*;

fn messages(report: &RunReport) -> Vec<&str> {
    report
        .failures()
        .iter()
        .map(|failure| failure.message())
        .collect()
}

#[test]
fn an_error_stops_its_actor_alone_and_is_in_the_report() {
    on_both(|world| {
        let (failing, neighbour) = (world.puppet("failing", 1), world.puppet("neighbour", 1));
        let error = world.error(failing.ask(Fail("planted")));
        assert_eq!(error.kind(), AskErrorKind::Failed);
        let failure = error.failure().unwrap().clone();
        assert_eq!(
            (failure.actor(), failure.actor_type(), failure.core()),
            (failing.id(), "Puppet", 1)
        );
        assert_eq!(
            (failure.event(), failure.message()),
            (Some("Fail"), "planted")
        );
        assert_eq!((failure.is_panic(), failure.location()), (false, None));
        assert_eq!(world.get(failing.stopped()), Exit::Failed(failure.clone()));
        assert_eq!(
            world.journal.of("failing"),
            ["started", "failed: planted", "dropped"]
        );
        assert_eq!(world.get(neighbour.ask(Echo(1))), 1);
        assert_eq!(world.outcome(&world.failures), failure);
        let report = world.shutdown();
        assert!(report.has_error());
        assert_eq!(report.failures(), [failure]);
        assert_contains(report.into_result().unwrap_err(), "planted");
    });
}

#[test]
fn an_actor_can_fail_itself_and_the_first_failure_wins() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        puppet.send(Run::new(|_, ctx| {
            ctx.fail(io::Error::other("first"));
            ctx.fail("second");
            ctx.stop();
        }));
        let exit = world.get(puppet.stopped());
        assert!(exit.failure().unwrap().source().unwrap().is::<io::Error>());
        assert_eq!(messages(&world.shutdown()), ["first"]);
    });
}

#[test]
fn a_failure_uses_the_name_that_the_type_was_given() {
    #[actor(name = "billing")]
    struct Named;

    #[actor]
    impl Named {
        #[on_start]
        fn start(&mut self) -> Result<(), BoxError> {
            Err("no database".into())
        }
    }

    on_both(|world| {
        assert_contains(world.error(world.spawn(Named).started()), "billing");
        assert_eq!(world.outcome(&world.failures).actor_type(), "billing");
    });
}

#[test]
fn a_panic_stops_its_core_and_no_other() {
    on_both(|world| {
        let [culprit, neighbour] = ["culprit", "neighbour"].map(|name| world.puppet(name, 1));
        let survivor = world.puppet("survivor", 0);
        world.inside(survivor, move |_, ctx| ctx.watch(neighbour.id()));
        let kept = world.start_in(survivor, neighbour.ask(Hold));
        world.until_holding(neighbour, 1);

        let error = world.error(culprit.ask(Panic("planted")));
        let cause = error.failure().unwrap().clone();
        assert!(cause.is_panic());
        assert_contains(cause.location().unwrap(), "puppet.rs:");
        assert_eq!(world.get(neighbour.stopped()), Exit::Failed(cause.clone()));
        assert_eq!(
            world.journal.of("neighbour"),
            ["started", "failed: planted", "dropped"]
        );
        world.until_written(&format!("survivor saw {} failed: planted", neighbour.id()));

        let late = world.puppet("late", 1);
        let errors = [
            world.outcome(&kept).unwrap_err(),
            world.error(neighbour.ask(Echo(1))),
            world
                .outcome(&world.start_in(survivor, neighbour.ask(Echo(1))))
                .unwrap_err(),
            world.error(late.ask(Echo(1))),
        ];
        for error in errors {
            assert_eq!(
                (error.kind(), error.failure()),
                (AskErrorKind::Failed, Some(&cause))
            );
            assert_contains(error, cause.location().unwrap());
        }
        neighbour.send(Note(1));
        assert_eq!(
            world.take_dead_letters(4)[3],
            ("Note", DeadLetterReason::Failed)
        );
        assert_eq!(world.journal.count("late started"), 0);
        assert_eq!(world.get(survivor.ask(Echo(1))), 1);
        assert_eq!(world.shutdown().failures(), [cause]);
    });
}

#[test]
fn a_failed_core_takes_its_actors_children_on_other_cores_and_releases_their_parents() {
    on_both(|world| {
        let (top, middle, leaf) = (
            world.puppet("top", 0),
            world.role("middle"),
            world.role("leaf"),
        );
        let middle = world.inside(top, |_, ctx| ctx.spawn_on(1, middle.factory()));
        let leaf = world.inside(middle, |_, ctx| ctx.spawn_on(0, leaf.factory()));
        world.get(leaf.started());
        world.puppet("culprit", 1).send(Panic("planted"));
        assert_eq!(world.get(leaf.stopped()), Exit::Killed);
        world.get(middle.stopped());
        top.stop();
        assert_eq!(world.get(top.stopped()), Exit::Stopped);
        world.until_only_actors(0);
    });
}

#[test]
fn new_actors_avoid_a_failed_core() {
    on_both(|world| {
        world.error(world.puppet("culprit", 1).ask(Panic("planted")));
        world.error(world.puppet("late", 1).started());
        for _ in 0..4 {
            assert_eq!(
                world.inside(world.spawn(world.role("a").build()), |_, ctx| ctx.core()),
                0
            );
        }
    });
}

#[test]
fn a_panic_can_be_set_to_stop_only_its_actor() {
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopActor),
        |world| {
            let (culprit, neighbour) = (world.puppet("culprit", 1), world.puppet("neighbour", 1));
            culprit.send(Panic("planted"));
            assert!(world.get(culprit.stopped()).failure().unwrap().is_panic());
            assert_eq!(world.get(neighbour.ask(Echo(1))), 1);
            assert_eq!(messages(&world.shutdown()), ["planted"]);
        },
    );
}

#[test]
fn a_panic_can_be_set_to_stop_the_engine() {
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopEngine),
        |world| {
            world.get(world.puppet("far", 0).started());
            world.puppet("culprit", 1).send(Panic("planted"));
            world.until_written("far dropped");
            assert_eq!(messages(&world.shutdown()), ["planted"]);
        },
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Factory,
    Start,
    Handler,
    Tick,
    Stop,
    Drop,
}

/// Panics at each of these places that it gets to.
#[actor]
struct Fragile(&'static [Place]);

impl Fragile {
    fn pass(&self, place: Place) {
        // A panic inside a panic aborts the process, whatever the runtime does.
        assert!(
            !self.0.contains(&place) || std::thread::panicking(),
            "{place:?}"
        );
    }

    fn new(places: &'static [Place]) -> Self {
        let fragile = Self(places);
        fragile.pass(Place::Factory);
        fragile
    }
}

#[actor]
impl Fragile {
    #[on_start]
    fn start(&mut self) {
        self.pass(Place::Start);
    }

    #[on]
    fn note(&self, _: Note) {
        self.pass(Place::Handler);
    }

    #[on_tick]
    fn tick(&mut self, ctx: &mut Ctx<Self>) {
        self.pass(Place::Tick);
        if !self.0.contains(&Place::Handler) {
            ctx.stop();
        }
    }

    #[on_stop]
    fn stop(&mut self) {
        self.pass(Place::Stop);
    }
}

impl Drop for Fragile {
    fn drop(&mut self) {
        self.pass(Place::Drop);
    }
}

#[test]
fn a_panic_anywhere_in_an_actors_life_is_contained_and_the_first_is_reported() {
    use Place::*;
    let cases: [&[Place]; 8] = [
        &[Factory],
        &[Start, Stop, Drop],
        &[Handler],
        &[Handler, Stop, Drop],
        &[Tick, Drop],
        &[Stop],
        &[Stop, Drop],
        &[Drop],
    ];
    for (places, on_panic) in cases
        .into_iter()
        .flat_map(|places| [(places, OnPanic::StopCore), (places, OnPanic::StopActor)])
    {
        Drivers::Both.run(
            move |builder| builder.on_panic(on_panic),
            move |world| {
                let slot = world.reserve_on::<Fragile>(1);
                slot.addr().send(Note(1));
                let fragile = slot.spawn(|| Fragile::new(places));
                let first = format!("{:?}", places[0]);
                assert_eq!(
                    world.get(fragile.stopped()).failure().unwrap().message(),
                    first
                );
                assert_eq!(world.get(world.puppet("survivor", 0).ask(Echo(1))), 1);
                assert_eq!(messages(&world.shutdown())[0], first);
            },
        );
    }
}

#[test]
fn a_supervised_actor_may_panic_anywhere_and_its_core_goes_on() {
    use Place::*;
    let cases: [&[Place]; 5] = [
        &[Factory],
        &[Start, Drop],
        &[Tick, Stop, Drop],
        &[Stop],
        &[Drop],
    ];
    on_both(move |world| {
        for places in cases {
            let policy = Restart::on_failure().limit(1, HOUR);
            let fragile = world.supervise_on(1, policy, move || Fragile::new(places));
            assert_contains(world.get(fragile.stopped()), &format!("{:?}", places[0]));
            assert_eq!(world.get(world.puppet("neighbour", 1).ask(Echo(1))), 1);
        }
    });
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bomb");
    }
}

fn armed() -> Run {
    let bomb = Bomb;
    Run::new(|_, _| std::mem::forget(bomb))
}

#[test]
fn a_panic_in_the_drop_of_a_queued_event_is_contained() {
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopActor).on_dead_letter(drop),
        |world| {
            let (puppet, drops) = (world.puppet("a", 1), Drops::default());
            let token = drops.token();
            world.inside(puppet, |_, ctx| ctx.after(HOUR, armed()));
            puppet.send(Panic("first"));
            puppet.send(armed());
            puppet.send(armed());
            puppet.send(Run::new(|_, _| drop(token)));
            world.until(|| drops.count() == 1);
            assert_eq!(world.get(world.puppet("survivor", 0).ask(Echo(1))), 1);
            assert_eq!(messages(&world.shutdown())[0], "first");
        },
    );
}

#[test]
fn a_panic_in_the_dead_letter_hook_is_contained_and_reported() {
    Drivers::Both.run(
        |builder| builder.on_dead_letter(|_| panic!("in the hook")),
        |world| {
            let puppet = world.puppet("a", 1);
            puppet.stop();
            assert_eq!(world.error(puppet.ask(Echo(1))).target(), Some(puppet.id()));
            assert_eq!(world.get(world.puppet("survivor", 0).ask(Echo(1))), 1);
            assert_eq!(messages(&world.shutdown()), ["in the hook"]);
        },
    );
}

#[test]
fn a_panic_in_the_failure_hook_does_not_hide_the_failure() {
    Drivers::Both.run(
        |builder| builder.on_failure(|_| panic!("in the hook")),
        |world| {
            assert_contains(
                world.error(world.puppet("a", 1).ask(Fail("first"))),
                "first",
            );
            assert_eq!(world.get(world.puppet("survivor", 0).ask(Echo(1))), 1);
            assert_eq!(messages(&world.shutdown())[0], "first");
        },
    );
}

#[test]
fn a_panic_in_a_reply_callback_fails_its_actor() {
    on_both(|world| {
        let puppet = world.supervise(Restart::never(), world.role("a").factory());
        puppet.send(Run::new(|_, ctx| {
            ask::ready(()).on_reply(ctx, |_, _, _| panic!("planted"))
        }));
        assert_eq!(
            world.get(puppet.stopped()).failure().unwrap().message(),
            "planted"
        );
    });
}

#[test]
fn a_panic_whose_payload_is_no_text_and_panics_when_dropped_is_contained() {
    on_both(|world| {
        let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
        let error = world.error(puppet.ask(Run::new(|_, _| std::panic::panic_any(Bomb))));
        assert!(error.failure().unwrap().is_panic());
        assert_eq!(world.get(puppet.ask(Echo(1))), 1);
    });
}

#[test]
fn when_a_start_on_another_core_fails_the_watcher_and_the_asker_learn_why() {
    on_both(|world| {
        let parent = world.puppet("parent", 0);
        let role = world.role("child").on_start(|ctx| ctx.fail("no database"));
        let outcome = Log::default();
        let log = outcome.clone();
        let child = world.inside(parent, |_, ctx| {
            let child = ctx.spawn_on(1, role.factory());
            ctx.watch(child.id());
            child
                .ask(Echo(1))
                .on_reply(ctx, move |_, result, _| log.push(result));
            child
        });
        let error = world.outcome(&outcome).unwrap_err();
        assert_eq!(error.failure().unwrap().message(), "no database");
        assert_contains(world.error(child.started()), "no database");
        let journal = world.journal.clone();
        assert_eq!(messages(&world.shutdown()), ["no database"]);
        assert_eq!(
            journal.count(&format!("parent saw {} failed: no database", child.id())),
            1
        );
        assert_eq!(journal.of("child"), ["started", "dropped"]);
    });
}

#[test]
fn the_report_keeps_the_first_failures_and_not_all() {
    on_threads(|world| {
        let puppets: Vec<_> = (0..5000).map(|_| world.puppet("a", 0)).collect();
        puppets
            .iter()
            .for_each(|puppet| puppet.send(Fail("planted")));
        let report = world.shutdown();
        assert_eq!(report.failures()[0].actor(), puppets[0].id());
        assert!(report.failures().len() < puppets.len());
    });
}

#[test]
fn a_panic_in_the_drop_of_a_reply_that_nobody_waits_for_spares_the_askers_core() {
    #[event(reply = Bomb)]
    struct Order;

    #[actor]
    struct Supplier;

    #[actor]
    impl Supplier {
        #[on]
        fn order(&self, _: Order) -> Bomb {
            Bomb
        }
    }

    on_both(|world| {
        let supplier = world.spawn_on(1, || Supplier);
        world.puppet("asker", 0).send(Run::new(move |_, ctx| {
            supplier
                .ask(Order)
                .on_reply(ctx, |_, bomb, _| std::mem::forget(bomb));
            ctx.stop();
        }));
        assert_eq!(world.outcome(&world.failures).message(), "bomb");
        assert_eq!(world.get(world.puppet("neighbour", 0).ask(Echo(1))), 1);
    });
}

#[test]
fn a_panic_in_the_drop_of_what_an_ask_held_fails_the_actor_that_made_it() {
    on_both(|world| {
        let asker = world.supervise_on(0, Restart::on_failure(), world.role("asker").factory());
        let (refuser, bomb) = (world.puppet("refuser", 1), Bomb);
        let unused = ask::all([refuser.ask(Refuse("no"))]).map(|_| std::mem::forget(bomb));
        world.start_in(asker, unused.timeout(HOUR));
        world.until_written("asker failed: bomb");
        assert_eq!(world.get(asker.ask(Echo(1))), 1);
        world.until_only_actors(2);
    });
}
