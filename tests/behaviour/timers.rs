//! One-shot timers and intervals.

use std::time::{Duration, Instant};

use qb_runtime::TimerId;
use qb_runtime::prelude::*;

use crate::support::*;

#[test]
fn timers_fire_in_order_of_their_deadlines_and_never_early() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        let fired = Log::default();
        let log = fired.clone();
        world.inside(puppet, move |_, ctx| {
            let armed = ctx.now();
            for delay in [ms(0), ms(7), ms(15), ms(30)] {
                let log = log.clone();
                ctx.after(
                    delay,
                    Run::new(move |_, ctx| log.push((delay, ctx.now() - armed))),
                );
            }
        });
        world.until(|| fired.len() == 4);
        let fired = fired.take();
        assert!(fired.is_sorted());
        assert!(
            fired.iter().all(|(delay, waited)| waited >= delay),
            "{fired:?}"
        );
        world.until_only_actors(1);
    });
}

#[test]
fn a_nearer_timer_goes_ahead_of_one_armed_before_it() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        for (delay, number) in [(Duration::MAX, 1), (HOUR, 2), (ms(1), 3)] {
            world.inside(puppet, move |_, ctx| ctx.after(delay, Note(number)));
        }
        world.until_written("a got 3");
        world.until(|| world.stats().timers() == 2);
        assert_eq!(
            world.finish().of("a"),
            ["started", "got 3", "stopped", "dropped"]
        );
    });
}

#[test]
fn no_cancelled_timer_fires_even_if_it_was_due_at_the_same_instant() {
    #[event]
    struct Due(usize);

    #[actor]
    struct Canceller {
        timers: Vec<TimerId>,
        fired: Log<usize>,
    }

    #[actor]
    impl Canceller {
        #[on_start]
        fn start(&mut self, ctx: &mut Ctx<Self>) {
            self.timers = (0..10_000)
                .map(|index| ctx.after(ms(5), Due(index)))
                .collect();
            for &timer in self.timers.iter().skip(1).step_by(4) {
                ctx.cancel(timer);
            }
        }

        #[on]
        fn due(&mut self, Due(index): Due, ctx: &mut Ctx<Self>) {
            self.fired.push(index);
            if index % 4 == 2 {
                ctx.cancel(self.timers[index + 1]);
            }
        }
    }

    on_both(|world| {
        let fired = Log::default();
        world.spawn(Canceller {
            timers: Vec::new(),
            fired: fired.clone(),
        });
        world.until(|| fired.len() >= 5000);
        world.until_only_actors(1);
        world.finish();
        assert!(fired.take().into_iter().eq((0..10_000).step_by(2)));
    });
}

#[test]
fn a_timer_that_came_due_during_an_async_handler_can_still_be_cancelled() {
    #[actor]
    struct Sleeper(Log<u32>);

    #[actor]
    impl Sleeper {
        #[on]
        async fn echo(&mut self, Echo(number): Echo, ctx: &mut Ctx<Self>) -> u32 {
            let timers = [ctx.after(ms(1), Note(1)), ctx.every(ms(1), Note(2))];
            ctx.after(ms(2), Note(3));
            ask::sleep(ms(10)).await.unwrap();
            for timer in timers {
                ctx.cancel(timer);
            }
            number
        }

        #[on]
        fn note(&self, Note(number): Note) {
            self.0.push(number);
        }
    }

    on_both(|world| {
        let fired = Log::default();
        world.get(world.spawn(Sleeper(fired.clone())).ask(Echo(0)));
        world.until(|| fired.len() > 0);
        world.finish();
        assert_eq!(fired.take(), [3]);
    });
}

#[test]
fn cancelling_a_spent_timer_leaves_later_ones_alone() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        let spent = world.inside(puppet, |_, ctx| ctx.after(ms(1), Note(1)));
        world.until_written("a got 1");
        world.inside(puppet, move |_, ctx| {
            ctx.after(ms(1), Note(2));
            ctx.cancel(spent);
            ctx.cancel(spent);
        });
        world.until_written("a got 2");
    });
}

#[test]
fn an_interval_repeats_until_cancelled() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        let interval = world.inside(puppet, |_, ctx| ctx.every(ms(1), Note(1)));
        world.until(|| world.journal.count("a got 1") >= 3);
        world.inside(puppet, move |puppet, ctx| {
            ctx.cancel(interval);
            puppet.write("cancelled");
            ctx.after(ms(5), Note(2));
        });
        world.until_written("a got 2");
        let lines = world.journal.of("a");
        assert_eq!(lines[lines.len() - 2..], ["cancelled", "got 2"]);
    });
}

#[test]
fn an_interval_of_zero_is_refused_with_the_cure() {
    on_both(|world| {
        let zero = Run::new(|_, ctx| _ = ctx.every(Duration::ZERO, Note(1)));
        assert_contains(world.error(world.puppet("a", 0).ask(zero)), "on_tick");
    });
}

#[test]
fn timers_end_with_their_actor_and_drop_their_events() {
    on_both(|world| {
        let (puppet, drops) = (world.puppet("a", 0), Drops::default());
        let token = drops.token();
        world.inside(puppet, |_, ctx| {
            ctx.after(HOUR, Run::new(|_, _| drop(token)));
            ctx.every(HOUR, Note(1));
        });
        world.until(|| world.stats().timers() == 2);
        puppet.stop();
        world.until_only_actors(0);
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn after_five_restarts_one_stream_of_ticks_remains() {
    on_sim(|world| {
        let role = world
            .role("a")
            .on_start(|ctx| _ = ctx.every(ms(10), Note(1)));
        let puppet = world.supervise(Restart::on_failure(), role.factory());
        (0..5).for_each(|_| puppet.send(Fail("planted")));
        world.get(puppet.ask(Echo(0)));
        world.sim().advance(ms(105));
        assert_eq!(world.journal.count("a started"), 6);
        assert_eq!(world.journal.count("a got 1"), 10);
        assert_eq!(world.stats().timers(), 1);
    });
}

#[event]
#[derive(Clone)]
struct Beat;

/// Has an interval of 10 ms, and takes `work` over each beat.
#[actor]
struct Drummer {
    work: fn(usize) -> Duration,
    beats: Log<Instant>,
}

#[actor]
impl Drummer {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        self.beats.push(ctx.now());
        ctx.every(ms(10), Beat);
    }

    #[on]
    async fn beat(&mut self, _: Beat, ctx: &mut Ctx<Self>) {
        self.beats.push(ctx.now());
        ask::sleep((self.work)(self.beats.len() - 1)).await.unwrap();
    }
}

/// When the beats of the first `span` came, in milliseconds from the start.
fn beats_within(world: &World, span: Duration, work: fn(usize) -> Duration) -> Vec<u128> {
    let beats = Log::default();
    world.get(
        world
            .spawn(Drummer {
                work,
                beats: beats.clone(),
            })
            .started(),
    );
    world.sim().advance(span);
    let beats = beats.take();
    beats[1..]
        .iter()
        .map(|beat| (*beat - beats[0]).as_millis())
        .collect()
}

#[test]
fn an_interval_does_not_drift_by_the_time_its_handler_takes() {
    on_sim(|world| {
        let beats = beats_within(&world, ms(1005), |_| ms(3));
        assert_eq!(beats, Vec::from_iter((10..=1000).step_by(10)));
    });
}

#[test]
fn an_actor_that_was_busy_for_fifty_periods_gets_one_tick() {
    on_sim(|world| {
        let beats = beats_within(&world, ms(535), |beat| ms(if beat == 1 { 503 } else { 0 }));
        assert_eq!(beats, [10, 513, 520, 530]);
    });
}

#[test]
fn a_core_that_was_blocked_for_fifty_periods_delivers_one_tick() {
    const PERIOD: Duration = ms(10);
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        world.inside(puppet, |_, ctx| ctx.every(PERIOD, Note(1)));
        world.until_written("a got 1");
        let journal = world.journal.clone();
        let unblocked = world.inside(puppet, move |_, _| {
            std::thread::sleep(50 * PERIOD);
            journal.take();
            Instant::now()
        });
        world.until_written("a got 1");
        world.get(puppet.ask(Echo(0)));
        let ticks = world.journal.count("a got 1") as u128;
        let due_since = unblocked.elapsed().as_millis().div_ceil(PERIOD.as_millis());
        assert!(
            ticks <= 2 + due_since,
            "{ticks} ticks in {due_since} periods"
        );
    });
}
