//! An `on_stop` that awaits.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, Exit};

use crate::support::{Drivers, HOUR, Log, World, assert_contains, ms, on_both, on_sim};
use crate::worker::{Crash, Job, Worker};

#[event(reply = ())]
struct Ping;

#[actor]
struct Cache {
    store: Addr<Worker>,
    flush_takes: Duration,
    journal: Log<String>,
}

#[actor]
impl Cache {
    #[on_start]
    fn start(&mut self) {
        self.journal.write("cache started");
    }

    #[on]
    fn ping(&self, _: Ping) {}

    #[on]
    fn crash(&self, _: Crash) -> Result<(), &'static str> {
        Err("planted")
    }

    #[on_stop]
    async fn flush(&mut self, exit: &Exit, ctx: &mut Ctx<Self>) -> Result<(), AskError> {
        self.journal.write("cache flushes");
        ctx.spawn(Worker("helper", self.journal.clone())).stop();
        self.store.ask(Job(1, self.flush_takes)).await?;
        self.journal
            .write(format!("cache flushed {}", exit.failure().is_some()));
        Ok(())
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.journal.write("cache dropped");
    }
}

fn cache(world: &World, flush_takes: Duration) -> (Addr<Cache>, Addr<Worker>) {
    let journal = world.journal.clone();
    let store = world
        .reserve_on(0)
        .stop_last()
        .spawn(|| Worker("store", journal));
    let journal = world.journal.clone();
    let build = move || Cache {
        store,
        flush_takes,
        journal: journal.clone(),
    };
    (world.supervise_on(1, Restart::on_failure(), build), store)
}

#[test]
fn it_finishes_before_the_actor_counts_as_stopped() {
    on_both(|world| {
        let (cache, _) = cache(&world, ms(5));
        cache.stop();
        assert_eq!(world.get(cache.stopped()), Exit::Stopped);
        assert_eq!(
            world.journal.of("cache"),
            ["started", "flushes", "flushed false", "dropped"]
        );
        world.until_only_actors(1);
    });
}

#[test]
fn in_a_shutdown_it_can_ask_an_actor_that_stops_last() {
    Drivers::Both.run(
        |builder| builder.shutdown_timeout(HOUR),
        |world| {
            cache(&world, ms(5));
            let journal = world.journal.clone();
            assert!(world.shutdown().is_complete());
            journal.assert_order(&[
                "store did 1",
                "cache flushed false",
                "cache dropped",
                "store stopped",
            ]);
        },
    );
}

#[test]
fn a_restart_waits_for_it_and_keeps_the_events() {
    on_both(|world| {
        let (cache, _) = cache(&world, ms(5));
        cache.send(Crash);
        world.get(cache.ask(Ping));
        assert_eq!(
            world.journal.of("cache"),
            ["started", "flushes", "flushed true", "dropped", "started"]
        );
    });
}

#[test]
fn a_kill_ends_it_and_a_killed_actor_runs_it_only_to_its_first_wait() {
    for stop_first in [true, false] {
        on_sim(move |world| {
            let (cache, _) = cache(&world, HOUR);
            world.get(cache.started());
            if stop_first {
                cache.stop();
                world.sim().run_until_idle();
            }
            cache.kill();
            assert_eq!(world.get(cache.stopped()), Exit::Killed);
            assert_eq!(world.journal.of("cache"), ["started", "flushes", "dropped"]);
            assert_eq!(world.sim().elapsed(), Duration::ZERO);
        });
    }
}

#[test]
fn the_shutdown_timeout_bounds_it_at_other_times_too() {
    on_sim(|world| {
        let (cache, _) = cache(&world, HOUR);
        cache.stop();
        assert_contains(
            world.get(cache.stopped()),
            "`on_stop` did not finish within",
        );
        assert_eq!(world.sim().elapsed(), Duration::from_secs(5));
        assert_eq!(world.journal.count("cache dropped"), 1);
    });
}

#[test]
fn one_that_a_shutdown_cuts_off_is_unfinished_and_an_error() {
    on_sim(|world| {
        cache(&world, HOUR);
        let report = world.shutdown();
        assert!(report.has_error());
        assert_eq!(report.unfinished().actors(), 2);
    });
}

#[test]
fn its_error_is_the_actors_exit() {
    on_both(|world| {
        let (cache, store) = cache(&world, ms(1));
        store.stop();
        world.get(store.stopped());
        cache.stop();
        assert_contains(world.get(cache.stopped()), "the actor is gone");
        assert_eq!(world.journal.count("cache dropped"), 1);
        assert!(world.shutdown().has_error());
    });
}
