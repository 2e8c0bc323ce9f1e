//! Actors that hang, and handlers that block their core.

use std::time::Duration;

use qb_runtime::prelude::*;

use crate::support::*;

#[event(reply = ())]
struct Nap(Duration);

#[actor]
struct Napper;

#[actor]
impl Napper {
    #[on]
    async fn nap(&mut self, Nap(length): Nap) {
        ask::sleep(length).await.unwrap();
    }

    #[on]
    fn echo(&self, Echo(number): Echo) -> u32 {
        number
    }
}

fn checked(world: &World) -> Addr<Napper> {
    world.supervise(Restart::on_failure().health_check(ms(20), ms(100)), || {
        Napper
    })
}

#[test]
fn a_health_check_restarts_an_actor_that_hangs() {
    on_both(|world| {
        let napper = checked(&world);
        for _ in 0..2 {
            let error = world.error(napper.ask(Nap(HOUR)));
            assert_eq!(error.failure().unwrap().actor(), napper.id());
            assert_contains(error, "health check");
            assert_eq!(world.get(napper.ask(Echo(1))), 1);
        }
        world.finish();
    });
}

#[test]
fn a_health_check_spares_an_actor_that_is_idle_or_answers_in_time() {
    on_sim(|world| {
        let napper = checked(&world);
        world.sim().advance(ms(5000));
        for _ in 0..20 {
            world.get(napper.ask(Nap(ms(90))));
        }
        assert_eq!(world.failures.len(), 0);
        napper.stop();
        world.until_only_actors(0);
    });
}

#[test]
fn a_health_check_fails_a_start_that_hangs() {
    #[actor]
    struct Stuck;

    #[actor]
    impl Stuck {
        #[on_start]
        async fn start(&mut self) {
            std::future::pending::<()>().await;
        }
    }

    on_both(|world| {
        let stuck = world.supervise(Restart::never().health_check(ms(5), ms(5)), || Stuck);
        assert_contains(world.error(stuck.started()), "health check");
    });
}

#[test]
fn supervision_without_a_health_check_arms_no_timer() {
    on_sim(|world| {
        world.get(
            world
                .supervise(Restart::on_failure(), || Napper)
                .ask(Echo(1)),
        );
        world.sim().run_until_idle();
        assert_eq!(world.stats().timers(), 0);
    });
}

#[test]
fn the_watchdog_names_a_blocking_handler_once_while_it_blocks_and_never_an_idle_core() {
    let stalls = Log::default();
    let log = stalls.clone();
    Drivers::Threads.run(
        move |builder| {
            let log = log.clone();
            builder.on_stall(ms(100), move |stall| {
                log.push((
                    stall.core(),
                    stall.actor(),
                    stall.event().map(str::to_owned),
                ))
            })
        },
        move |world| {
            let blocked = world.puppet("blocked", 1);
            let release = world.block(blocked);
            let stall = (1, blocked.id(), Some("Run".to_owned()));
            world.until(|| stalls.entries().contains(&stall));
            world.get(ask::sleep(ms(300)));
            drop(release);
            world.finish();
            let stalls = stalls.take();
            assert_eq!(stalls.iter().filter(|seen| **seen == stall).count(), 1);
            assert!(stalls.iter().all(|(core, ..)| *core == 1), "{stalls:?}");
        },
    );
}
