//! The end of an engine.

use std::future::pending;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Builder, Exit};

use crate::support::*;

/// With this, a shutdown that waits for its timeout is a hang.
fn no_timeout(builder: Builder) -> Builder {
    builder.shutdown_timeout(HOUR)
}

#[test]
fn a_shutdown_drains_what_was_sent_and_what_follows_from_it() {
    fn bounce(from: Addr<Puppet>, to: Addr<Puppet>, left: u32) {
        to.send(Run::new(move |puppet, _| match left {
            0 => puppet.write("caught it"),
            _ => bounce(to, from, left - 1),
        }));
    }

    Drivers::Both.run(no_timeout, |world| {
        let (a, b) = (world.puppet("a", 0), world.puppet("b", 1));
        bounce(a, b, 500);
        let journal = world.finish();
        journal.assert_order(&["b caught it", "a stopped", "a dropped"]);
        journal.assert_order(&["b caught it", "b stopped", "b dropped"]);
    });
}

#[test]
fn a_shutdown_stops_children_before_their_parents() {
    Drivers::Both.run(no_timeout, |world| {
        let (top, middle, leaf) = (
            world.puppet("top", 0),
            world.role("middle"),
            world.role("leaf"),
        );
        let middle = world.inside(top, |_, ctx| {
            ctx.supervise_on(1, Restart::on_failure(), middle.factory())
        });
        let leaf = world.inside(middle, |_, ctx| ctx.spawn_on(0, leaf.factory()));
        world.get(leaf.started());
        world
            .finish()
            .assert_order(&["leaf stopped", "middle stopped", "top stopped"]);
    });
}

#[test]
fn a_shutdown_waits_for_no_timer_backoff_or_kept_reply() {
    Drivers::Both.run(no_timeout, |world| {
        let (a, holder) = (world.puppet("a", 0), world.puppet("holder", 1));
        world.inside(a, |_, ctx| {
            (ctx.after(HOUR / 2, Note(1)), ctx.every(ms(1), Note(2)))
        });
        world.start_in(a, holder.ask(Hold));
        let policy =
            Restart::on_failure().backoff(qb_runtime::Backoff::exponential(HOUR / 2, HOUR));
        world.error(
            world
                .supervise(policy, world.role("failing").factory())
                .ask(Fail("planted")),
        );
        let journal = world.finish();
        assert_eq!(
            (journal.count("a got 1"), journal.count("failing started")),
            (0, 1)
        );
    });
}

#[test]
fn a_shutdown_ends_although_on_stop_stops_and_spawns_actors() {
    fn hydra(role: Role) -> Role {
        role.clone().on_stop(move |ctx| {
            ctx.spawn(hydra(role.clone()).build());
            ctx.spawn_on(1, hydra(role.clone()).factory());
            ctx.engine().spawn(hydra(role.clone()).build());
        })
    }

    Drivers::Both.run(no_timeout, |world| {
        let other = world.puppet("other", 1);
        world.spawn_on(
            0,
            world
                .role("stopper")
                .on_stop(move |_| other.stop())
                .factory(),
        );
        world.spawn_on(0, hydra(world.role("hydra")).factory());
        let journal = world.finish();
        assert_eq!(journal.of("other"), ["started", "stopped", "dropped"]);
        assert_eq!(
            journal.count("hydra started"),
            journal.count("hydra stopped")
        );
    });
}

#[event]
struct Work(Option<std::time::Duration>);

#[actor]
struct Worker(Log<String>);

#[actor]
impl Worker {
    #[on]
    async fn work(&mut self, Work(length): Work) {
        match length {
            Some(length) => ask::sleep(length).await.unwrap(),
            None => pending().await,
        }
        self.0.write("finished");
    }

    #[on_stop]
    fn stop(&mut self, exit: &Exit) {
        self.0.write(exit.to_string());
    }
}

#[test]
fn a_shutdown_lets_an_async_handler_finish() {
    Drivers::Both.run(no_timeout, |world| {
        let worker = world.spawn(Worker(world.journal.clone()));
        worker.send(Work(Some(ms(10))));
        worker.send(Work(Some(ms(10))));
        assert_eq!(
            world.finish().entries(),
            ["finished", "finished", "stopped"]
        );
    });
}

#[test]
fn past_its_timeout_a_shutdown_kills_a_handler_that_hangs() {
    Drivers::Both.run(
        |builder| builder.shutdown_timeout(ms(300)),
        |world| {
            world.spawn(Worker(world.journal.clone())).send(Work(None));
            let journal = world.journal.clone();
            drop(world.shutdown());
            assert_eq!(journal.entries(), ["killed"]);
        },
    );
}

#[test]
fn a_shutdown_reports_a_core_that_is_stuck_and_stops_the_others() {
    Drivers::Threads.run(
        |builder| builder.shutdown_timeout(ms(100)),
        |world| {
            world.get(world.puppet("free", 0).started());
            let _release = world.block(world.puppet("stuck", 1));
            let journal = world.journal.clone();
            let report = world.shutdown();
            assert!(
                report.failures().iter().any(|failure| failure.core() == 1),
                "{report:?}"
            );
            assert_eq!(journal.count("free dropped"), 1);
        },
    );
}

#[test]
fn a_handler_can_begin_the_shutdown_after_which_spawns_are_refused() {
    Drivers::Both.run(no_timeout, |world| {
        world.get(world.puppet("other", 1).started());
        world
            .puppet("a", 0)
            .send(Run::new(|_, ctx| ctx.engine().begin_shutdown()));
        world.until_written("other dropped");
        assert_eq!(
            world.error(world.puppet("late", 1).ask(Echo(1))).kind(),
            AskErrorKind::Gone
        );
        assert_eq!(world.finish().count("late started"), 0);
    });
}

#[test]
fn an_outside_asker_is_released_by_the_shutdown() {
    Drivers::Threads.run(no_timeout, |world| {
        let holder = world.puppet("holder", 0);
        let single = std::thread::spawn(move || holder.ask(Hold).wait().unwrap_err());
        let gathered = std::thread::spawn(move || ask::all([holder.ask(Hold)]).wait().unwrap_err());
        world.until_holding(holder, 2);
        world.finish();
        assert_eq!(
            [single, gathered].map(|asker| asker.join().unwrap().kind()),
            [AskErrorKind::Gone; 2]
        );
    });
}

/// Ends an engine that has a puppet with an event on its way.
fn ended_by(end: fn(Engine, Addr<Puppet>)) {
    within_patience("real threads", move || {
        let (engine, journal) = (Engine::builder().cores(2).start().unwrap(), Log::default());
        let puppet = engine.spawn(Role::new("a", &journal).build());
        puppet.send(Note(1));
        end(engine, puppet);
        assert_eq!(journal.of("a"), ["started", "got 1", "stopped", "dropped"]);
    });
}

#[test]
fn dropping_the_engine_shuts_it_down() {
    ended_by(|engine, _| drop(engine));
}

#[test]
fn a_shutdown_can_be_awaited() {
    ended_by(|engine, _| {
        pollster::block_on(engine.shutdown_async())
            .into_result()
            .unwrap()
    });
}

#[test]
fn join_waits_until_no_actor_is_left() {
    ended_by(|engine, puppet| {
        let last = Log::default();
        let heir = Role::new("heir", &last).on_start(|ctx| {
            ctx.after(
                ms(20),
                Run::new(|heir, ctx| {
                    heir.write("is done");
                    ctx.stop();
                }),
            );
        });
        puppet.send(Run::new(|_, ctx| {
            ctx.engine().spawn_on(1, heir.factory());
            ctx.stop();
        }));
        engine.join().into_result().unwrap();
        assert_eq!(last.count("heir is done"), 1);
    });
}

#[test]
fn join_returns_when_a_handle_begins_the_shutdown() {
    ended_by(|engine, _| {
        let handle = engine.handle();
        std::thread::spawn(move || handle.begin_shutdown());
        engine.join().into_result().unwrap();
    });
}

#[test]
fn join_returns_at_once_with_no_actors_and_reports_a_core_that_failed() {
    within_patience("real threads", || {
        assert!(!Engine::builder().start().unwrap().join().has_error());
        let engine = Engine::builder().cores(1).start().unwrap();
        let role = Role::new("a", &Log::default());
        engine.spawn(role.build());
        engine.spawn(role.build()).send(Panic("planted"));
        assert!(engine.join().has_error());
    });
}

#[test]
fn an_engine_dropped_on_its_own_core_shuts_down_without_a_deadlock() {
    within_patience("real threads", || {
        let engine = Engine::builder()
            .cores(2)
            .shutdown_timeout(HOUR)
            .start()
            .unwrap();
        let puppet = engine.spawn(Role::new("a", &Log::default()).build());
        puppet.send(Run::new(|_, _| drop(engine)));
        assert!(matches!(
            puppet.stopped().wait().unwrap(),
            Exit::Stopped | Exit::Gone
        ));
    });
}

#[test]
fn a_shutdown_lets_a_returned_ask_finish_for_its_asker() {
    #[actor]
    struct Slow;

    #[actor]
    impl Slow {
        #[on]
        fn echo(&self, Echo(number): Echo) -> impl Ask<Reply = u32> {
            ask::sleep(ms(20)).and_ask(move |()| ask::blocking(move || number))
        }
    }

    Drivers::Both.run(no_timeout, |world| {
        let outcome = world.start_in(
            world.puppet("asker", 0),
            world.spawn_on(1, || Slow).ask(Echo(3)),
        );
        world.finish();
        assert_eq!(outcome.take().remove(0).unwrap(), 3);
    });
}
