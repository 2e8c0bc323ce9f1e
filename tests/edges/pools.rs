//! Pool members that are on their way out.

use qb_runtime::prelude::*;
use qb_runtime::{Backoff, Exit, Pool};

use crate::support::{HOUR, Log, Note, Puppet, World, ms, on_both, on_sim};
use crate::worker::{Crash, Job, Worker};

#[test]
fn at_a_shutdown_the_healthy_members_do_the_jobs_of_one_in_its_backoff() {
    for fails_during_the_shutdown in [false, true] {
        on_both(move |world| {
            let (journal, dead_letters) = (world.journal.clone(), world.dead_letters.clone());
            let policy = Restart::on_failure().backoff(Backoff::fixed(HOUR));
            let name = |index| if index == 0 { "broken" } else { "w" };
            let pool = world.pool(4, policy, move |index| Worker(name(index), journal.clone()));
            let broken = pool.members()[0];
            if fails_during_the_shutdown {
                broken.send(Job(0, ms(20)));
            }
            broken.send(Crash);
            for number in 0..200 {
                pool.members()[number % 4].send(Job(number as u32, ms(0)));
            }
            let journal = world.finish();
            assert_eq!(journal.of("w").len(), 200 + 3);
            assert_eq!(dead_letters.len(), 0);
        });
    }
}

#[test]
fn a_member_that_waits_for_a_slow_child_is_passed_over() {
    on_sim(|world| {
        let role = world.role("m");
        let pool = world.pool(2, Restart::on_failure(), move |_| role.build());
        let leaving = pool.members()[0];
        world.inside(leaving, |_, ctx| {
            ctx.spawn(Worker("child", Log::default()))
                .send(Job(0, HOUR))
        });
        leaving.stop();
        world.sim().run_until_idle();
        assert_eq!(pool.available(), 1);
        for key in 0..10 {
            pool.next().send(Note(1));
            pool.by_key(&key).send(Note(1));
        }
        world.sim().run_until_idle();
        assert_eq!(
            (world.journal.count("m got 1"), world.dead_letters.len()),
            (20, 0)
        );
    });
}

#[test]
fn a_member_whose_stop_waits_behind_its_handler_is_passed_over() {
    on_sim(|world| {
        let pool = world.pool(2, Restart::on_failure(), |_| Worker("w", Log::default()));
        let leaving = pool.members()[0];
        leaving.send(Job(0, HOUR));
        leaving.stop();
        world.sim().run_until_idle();
        assert_eq!(pool.available(), 1);
        assert!((0..10).all(|_| pool.next() != leaving));
    });
}

/// Its members wait out an hour after a failure. The first calls itself `broken`, and the others `w`.
fn owned_pool(world: &World, size: usize) -> (Addr<Puppet>, Pool<Worker>) {
    let (owner, journal) = (world.puppet("owner", 0), world.journal.clone());
    let policy = Restart::on_failure().backoff(Backoff::fixed(HOUR));
    let name = |index| if index == 0 { "broken" } else { "w" };
    let member = move |index| Worker(name(index), journal.clone());
    (
        owner,
        world.inside(owner, move |_, ctx| ctx.pool(size, policy, member)),
    )
}

fn jobs_done(world: &World, name: &str) -> usize {
    let lines = world.journal.of(name);
    lines.iter().filter(|line| line.starts_with("did")).count()
}

#[test]
fn when_the_owner_stops_the_healthy_members_do_the_jobs_of_one_in_its_backoff() {
    for fails_after_the_stop in [false, true] {
        on_both(move |world| {
            let (owner, pool) = owned_pool(&world, 4);
            let broken = pool.members()[0];
            if fails_after_the_stop {
                broken.send(Job(0, ms(20)));
            }
            broken.send(Crash);
            if !fails_after_the_stop {
                world.until_written("broken failed");
            }
            world.inside(owner, move |_, ctx| {
                (0..200).for_each(|number| pool.members()[number % 4].send(Job(1, ms(0))));
                ctx.stop();
            });
            assert_eq!(world.get(owner.stopped()), Exit::Stopped);
            assert_eq!((jobs_done(&world, "w"), world.dead_letters.len()), (200, 0));
            assert_eq!(world.journal.count("w stopped"), 3);
            world.until_only_actors(0);
        });
    }
}

#[test]
fn when_the_owner_stops_the_pools_own_queue_is_worked_off_even_by_a_lone_member_in_its_backoff() {
    for size in [1, 3] {
        on_both(move |world| {
            let (owner, pool) = owned_pool(&world, size);
            pool.members()[0].send(Crash);
            world.until_written("broken failed");
            world.inside(owner, move |_, ctx| {
                (0..20).for_each(|number| pool.send(Job(number, ms(1))));
                pool.send(Crash);
                (0..20).for_each(|number| pool.send(Job(number, ms(1))));
                ctx.stop();
            });
            world.get(owner.stopped());
            let done = jobs_done(&world, "w") + jobs_done(&world, "broken");
            assert_eq!((done, world.dead_letters.len()), (40, 0));
        });
    }
}

#[test]
fn a_member_that_cannot_start_does_not_keep_its_owner_from_stopping() {
    on_both(|world| {
        let owner = world.puppet("owner", 0);
        let role = world.role("m").on_start(|ctx| ctx.fail("planted"));
        let policy = Restart::on_failure()
            .limit(u32::MAX, HOUR)
            .backoff(Backoff::fixed(HOUR));
        let pool = world.inside(owner, move |_, ctx| {
            ctx.pool(2, policy, move |_| role.build())
        });
        world.until(|| pool.available() == 0);
        pool.next().send(Note(1));
        owner.stop();
        world.get(owner.stopped());
        assert_eq!(world.take_dead_letters(1).len(), 1);
        assert!(world.journal.count("m started") <= 4);
    });
}

#[test]
fn a_member_that_is_stopped_in_its_backoff_hands_its_jobs_on() {
    for stop_is_behind_the_failure in [false, true] {
        on_both(move |world| {
            let broken = owned_pool(&world, 2).1.members()[0];
            broken.send(Job(0, ms(5)));
            broken.send(Crash);
            if !stop_is_behind_the_failure {
                world.until_written("broken failed");
            }
            broken.send(Job(1, ms(0)));
            broken.stop();
            world.until_written("w did 1");
            assert_eq!(world.dead_letters.len(), 0);
        });
    }
}
