//! A limit on one async handler.

use qb_runtime::prelude::*;

use crate::support::{HOUR, Log, assert_contains, ms, on_sim};
use crate::worker::{Job, Worker};

const WATCHED: Restart = Restart::on_failure().watchdog(ms(100));

#[test]
fn it_fails_a_handler_that_hangs_and_keeps_what_waits() {
    on_sim(|world| {
        let worker = world.supervise(WATCHED, || Worker("w", Log::default()));
        let error = world.error(worker.ask(Job(1, HOUR)));
        assert_contains(&error, "watchdog's limit of 100ms");
        assert_eq!(
            (error.failure().unwrap().event(), world.sim().elapsed()),
            (Some("Job"), ms(100))
        );
        assert_eq!(world.get(worker.ask(Job(2, ms(1)))), 2);
        world.until_only_actors(1);
    });
}

#[test]
fn it_spares_an_actor_that_is_only_backlogged() {
    on_sim(|world| {
        let pool = world.pool(1, WATCHED, |_| Worker("w", Log::default()));
        let jobs = (0..200).map(|number| pool.next().ask(Job(number, ms(99))));
        assert_eq!(world.get(ask::all(jobs)).len(), 200);
        assert_eq!((world.failures.len(), world.stats().timers()), (0, 0));
        assert_contains(world.error(pool.next().ask(Job(0, ms(101)))), "watchdog");
    });
}

#[test]
fn it_fails_a_start_that_hangs() {
    #[actor]
    struct Slow;

    #[actor]
    impl Slow {
        #[on_start]
        async fn start(&mut self) {
            std::future::pending::<()>().await;
        }
    }

    on_sim(|world| {
        let slow = world.supervise(WATCHED.limit(2, HOUR), || Slow);
        assert_contains(world.error(slow.started()), "its start took longer");
        assert_eq!(world.sim().elapsed(), ms(300));
    });
}
