//! An actor that others flush to when they stop.

use qb_runtime::prelude::*;

use crate::support::{Drivers, HOUR, Log, Note, World, ms, on_both, on_sim};
use crate::worker::{Crash, Job, Worker};

fn store(world: &World) -> Addr<Worker> {
    let journal = world.journal.clone();
    world
        .reserve_on(0)
        .stop_last()
        .supervise(Restart::on_failure(), move || {
            Worker("store", journal.clone())
        })
}

#[test]
fn it_handles_what_the_others_send_as_they_stop() {
    on_both(|world| {
        let store = store(&world);
        for core in [0, 1, 1] {
            let flush =
                move |_: &mut Ctx<_>| (0..5).for_each(|number| store.send(Job(number, ms(1))));
            world.spawn_on(core, world.role("a").on_stop(flush).factory());
        }
        let lines = world.finish().of("store");
        assert_eq!((lines.len(), lines[15].as_str()), (16, "stopped"));
    });
}

#[test]
fn it_may_restart_and_spawn_while_the_others_stop_and_its_children_stay_with_it() {
    on_both(|world| {
        let store = store(&world);
        let log = world
            .reserve_on(1)
            .stop_last()
            .spawn(world.role("log").factory());
        let (first, second) = (world.role("child"), world.role("late"));
        let child = world.inside(log, |_, ctx| ctx.spawn_on(0, first.factory()));
        world.spawn(
            world
                .role("a")
                .on_stop(move |_| {
                    store.send(Crash);
                    store.send(Job(1, ms(1)));
                    child.send(Note(2));
                    let second = second.clone();
                    log.send(crate::support::Run::new(move |_, ctx| {
                        ctx.spawn(second.build()).send(Note(3))
                    }));
                })
                .build(),
        );
        let journal = world.finish();
        assert_eq!(journal.of("store"), ["failed", "did 1", "stopped"]);
        journal.assert_order(&["a stopped", "child got 2", "child stopped", "log stopped"]);
        journal.assert_order(&["late got 3", "late stopped", "log stopped"]);
    });
}

#[test]
fn at_the_timeout_the_others_are_killed_first_and_it_gets_a_second_more() {
    for (flush_takes, lines, killed) in [
        (ms(900), vec!["did 1", "stopped"], 2),
        (ms(1100), vec!["killed"], 3),
    ] {
        on_sim(move |world| {
            let store = store(&world);
            let parent = world.spawn(
                world
                    .role("a")
                    .on_stop(move |_| store.send(Job(1, flush_takes)))
                    .build(),
            );
            let hung = world.inside(parent, |_, ctx| ctx.spawn(Worker("hung", Log::default())));
            hung.send(Job(0, HOUR));
            let journal = world.journal.clone();
            let report = world.shutdown();
            assert_eq!(journal.of("store"), lines);
            assert_eq!(report.unfinished().actors(), killed);
        });
    }
}

#[test]
fn a_child_cannot_stop_last() {
    Drivers::Sim.run(
        |builder| builder,
        |world| {
            let parent = world.supervise(Restart::never(), world.role("a").factory());
            let misuse =
                crate::support::Run::new(|_, ctx| drop(ctx.reserve::<Worker>().stop_last()));
            crate::support::assert_contains(
                world.error(parent.ask(misuse)),
                "reserve it from the engine",
            );
        },
    );
}
