//! Nothing starves, no core waits for another, and no wake-up is lost.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;

use crate::size::size;
use crate::support::*;

#[event]
struct Again;

/// Keeps `fan_out` events of its own in flight for ever.
#[actor]
struct Restless {
    fan_out: usize,
    journal: Log<String>,
}

#[actor]
impl Restless {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        (0..self.fan_out).for_each(|_| ctx.addr().send(Again));
    }

    #[on]
    fn again(&self, _: Again, ctx: &mut Ctx<Self>) {
        ctx.addr().send(Again);
    }

    #[on_stop]
    fn stop(&mut self) {
        self.journal.write("restless stopped");
    }
}

#[test]
fn an_actor_that_messages_itself_for_ever_starves_no_timer_ask_or_shutdown() {
    for fan_out in [1, 1000] {
        Drivers::Threads.run(
            |builder| builder.shutdown_timeout(ms(500)),
            move |world| {
                let journal = world.journal.clone();
                let restless = world.spawn_on(0, move || Restless { fan_out, journal });
                world.get(restless.started());
                let (near, far) = (world.puppet("near", 0), world.puppet("far", 1));
                world.inside(near, |_, ctx| ctx.after(ms(2), Note(1)));
                world.until_written("near got 1");
                assert_eq!(
                    world
                        .outcome(&world.start_in(far, near.ask(Echo(2))))
                        .unwrap(),
                    2
                );
                assert_eq!(
                    world
                        .outcome(&world.start_in(near, far.ask(Echo(3))))
                        .unwrap(),
                    3
                );
                let journal = world.journal.clone();
                let report = world.shutdown();
                assert!(report.failures().is_empty() && report.unfinished().events() > 0);
                assert_eq!(journal.count("restless stopped"), 1);
            },
        );
    }
}

#[test]
fn an_actor_that_messages_itself_for_ever_can_be_stopped() {
    on_both(|world| {
        let restless = world.spawn(Restless {
            fan_out: 10,
            journal: world.journal.clone(),
        });
        world.get(restless.started());
        restless.stop();
        world.get(restless.stopped());
        assert_eq!(world.take_dead_letters(10).len(), 10);
    });
}

#[test]
fn an_endless_chain_of_ready_asks_starves_nobody() {
    fn go_round(ctx: &mut Ctx<Puppet>) {
        ask::ready(()).on_reply(ctx, |_, _, ctx| go_round(ctx));
    }

    on_both(|world| {
        let spinner = world.spawn_on(0, world.role("spinner").on_start(go_round).factory());
        assert_eq!(world.get(world.puppet("neighbour", 0).ask(Echo(1))), 1);
        spinner.stop();
        world.get(spinner.stopped());
    });
}

#[test]
fn an_interval_faster_than_its_core_starves_nobody() {
    on_threads(|world| {
        let hasty = world.puppet("hasty", 0);
        world.inside(hasty, |_, ctx| ctx.every(Duration::from_nanos(1), Note(0)));
        world.until(|| world.journal.count("hasty got 0") >= 3);
        assert_eq!(world.get(world.puppet("neighbour", 0).ask(Echo(1))), 1);
        world.finish();
    });
}

#[test]
fn a_core_goes_on_while_the_core_that_it_floods_is_blocked() {
    on_threads(|world| {
        let (sender, blocked) = (world.puppet("sender", 0), world.puppet("blocked", 1));
        let release = world.block(blocked);
        world.inside(sender, move |_, _| {
            (0..200_000).for_each(|n| blocked.send(Echo(n)))
        });
        let last = world.start_in(sender, blocked.ask(Echo(7)));
        assert_eq!(world.get(sender.ask(Echo(1))), 1);
        drop(release);
        assert_eq!(world.outcome(&last).unwrap(), 7);
    });
}

/// Mostly no gap at all, and often one near the time for which an idle core spins.
fn dawdle(random: &mut fastrand::Rng) {
    if random.u8(..8) == 0 {
        let end = Instant::now() + Duration::from_micros(random.u64(..150));
        while Instant::now() < end {
            spin_loop();
        }
    }
}

#[test]
fn no_wake_up_is_lost_between_cores() {
    #[event]
    struct Ball(u32, Addr<Player>);

    #[actor]
    struct Player(fastrand::Rng);

    #[actor]
    impl Player {
        #[on]
        fn ball(&mut self, Ball(left, peer): Ball, ctx: &mut Ctx<Self>) {
            dawdle(&mut self.0);
            match left {
                0 => ctx.stop(),
                _ => peer.send(Ball(left - 1, ctx.addr())),
            }
        }
    }

    for seed in 0..size(1, 10) {
        on_threads(move |world| {
            let [first, second] = [0, 1].map(|core| {
                let random = fastrand::Rng::with_seed(2 * seed + core as u64);
                world.spawn_on(core, || Player(random))
            });
            first.send(Ball(2 * 10_000, second));
            assert_eq!(world.get(first.stopped()), qb_runtime::Exit::Stopped);
        });
    }
}

#[test]
fn no_wake_up_is_lost_between_a_core_and_an_outside_thread() {
    on_threads(|world| {
        let (echo, mut random) = (world.puppet("echo", 0), fastrand::Rng::with_seed(1));
        for number in 0..10_000 {
            dawdle(&mut random);
            assert_eq!(world.get(echo.ask(Echo(number))), number);
        }
    });
}
