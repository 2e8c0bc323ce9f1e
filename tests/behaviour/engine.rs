//! Building an engine, placing actors and reading its counts.

use std::panic::{self, AssertUnwindSafe};

use qb_runtime::prelude::*;
use qb_runtime::{Idle, Pinning};

use crate::support::*;

#[test]
fn actors_are_spawned_on_the_cores_in_turn() {
    Drivers::Both.run(
        |builder| builder.cores(3),
        |world| {
            assert_eq!(world.cores(), 3);
            let puppets: Vec<_> = (0..6)
                .map(|_| world.spawn(world.role("a").build()))
                .collect();
            let cores: Vec<_> = puppets
                .iter()
                .map(|&a| world.inside(a, |_, ctx| ctx.core()))
                .collect();
            assert_eq!(cores, [0, 1, 2, 0, 1, 2]);
        },
    );
}

#[test]
fn a_factory_runs_on_the_thread_of_its_core() {
    on_threads(|world| {
        let (role, built_on) = (world.role("a"), Log::default());
        let log = built_on.clone();
        let puppet = world.spawn_on(1, move || {
            log.push(std::thread::current().id());
            role.build()
        });
        assert_eq!(
            world.outcome(&built_on),
            world.inside(puppet, |_, _| std::thread::current().id())
        );
    });
}

#[test]
fn a_core_index_out_of_range_is_a_clear_error() {
    on_both(|world| {
        let payload = panic::catch_unwind(AssertUnwindSafe(|| world.puppet("a", 7))).unwrap_err();
        let message = payload.downcast::<String>().unwrap();
        assert_contains(&message, "core 7");
        assert_contains(&message, "2");
        world.finish();
    });
}

#[test]
fn every_idle_mode_and_pinning_runs_actors_and_timers() {
    for (idle, pinning) in [
        (Idle::Spin, Pinning::Off),
        (Idle::Park, Pinning::Off),
        (Idle::Spin, Pinning::BestEffort),
    ] {
        Drivers::Threads.run(
            move |builder| builder.idle(idle).pinning(pinning),
            |world| {
                let (a, b) = (world.puppet("a", 0), world.puppet("b", 1));
                let delayed = ask::sleep(ms(2)).and_ask(move |()| b.ask(Echo(1)));
                assert_eq!(world.outcome(&world.start_in(a, delayed)).unwrap(), 1);
                world.finish();
            },
        );
    }
}

#[test]
fn sixty_four_cores_share_the_cpus_and_all_talk_to_each_other() {
    Drivers::Threads.run(
        |builder| builder.cores(64),
        |world| {
            let puppets: Vec<_> = (0..64).map(|core| world.puppet("a", core)).collect();
            let ask_all = || ask::all(puppets.iter().map(|puppet| puppet.ask(Echo(1))));
            let outcomes: Vec<_> = puppets
                .iter()
                .map(|&asker| world.start_in(asker, ask_all()))
                .collect();
            for outcome in outcomes {
                assert_eq!(world.outcome(&outcome).unwrap(), [1; 64]);
            }
            world.finish();
        },
    );
}

#[test]
fn actors_of_two_engines_send_to_and_ask_each_other() {
    on_threads(|world| {
        let other = Engine::builder().cores(1).start().unwrap();
        let (native, foreign) = (
            world.puppet("native", 0),
            other.spawn(world.role("foreign").build()),
        );
        assert_eq!(
            world
                .outcome(&world.start_in(native, foreign.ask(Echo(1))))
                .unwrap(),
            1
        );
        world.inside(native, move |_, ctx| {
            ctx.watch(foreign.id());
            foreign.send(Note(2));
            foreign.stop();
        });
        world.until_written(&format!("native saw {} stopped", foreign.id()));
        assert_eq!(world.journal.count("foreign got 2"), 1);
    });
}

#[test]
fn the_counts_of_the_cores_add_up_to_the_engines() {
    on_both(|world| {
        let a = world.puppet("a", 0);
        let b = world.supervise_on(1, Restart::on_failure(), world.role("b").factory());
        let gone = world.puppet("gone", 1);
        (0..5).for_each(|number| a.send(Note(number)));
        b.send(Fail("planted"));
        b.send(Run::new(|_, ctx| _ = ctx.after(HOUR, Note(0))));
        a.send(Run::new(move |_, ctx| {
            b.ask(Hold).on_reply(ctx, |_, _, _| ())
        }));
        gone.stop();
        gone.send(Note(0));
        macro_rules! counts {
            ($stats:expr) => {{
                let stats = $stats;
                (
                    stats.actors(),
                    stats.dead_letters(),
                    stats.restarts(),
                    stats.pending_asks(),
                    stats.timers(),
                )
            }};
        }
        world.until(|| counts!(world.stats()) == (2, 1, 1, 1, 1) && world.stats().handled() >= 9);
        let stats = world.stats();
        assert_eq!(counts!(stats.core(0)), (1, 0, 0, 1, 0));
        assert_eq!(counts!(stats.core(1)), (1, 1, 1, 0, 1));
        assert_eq!(
            (
                stats.core(0).handled(),
                stats.core(1).handled(),
                stats.handled()
            ),
            (6, 3, 9)
        );
    });
}
