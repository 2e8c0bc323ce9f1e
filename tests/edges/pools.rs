//! Pool members that are on their way out.

use qb_runtime::Backoff;
use qb_runtime::prelude::*;

use crate::support::{HOUR, Log, Note, ms, on_both, on_sim};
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
