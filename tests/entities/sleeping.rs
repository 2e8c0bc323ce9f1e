use std::sync::Arc;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{DeadLetterReason, Exit};

use crate::cart::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn an_entity_sleeps_after_two_minutes_without_an_event_and_leaves_nothing_behind() {
    on_sim(|world| {
        let (carts, sim) = (carts(&world), world.sim());
        assert_eq!(carts.awake(), 0);
        carts.get(7).add(1);
        for _ in 0..3 {
            sim.advance(2 * MINUTE - ms(1));
            assert_eq!(world.get(carts.get(7).items()), [1]);
        }
        sim.advance(2 * MINUTE + 2 * MINUTE / 16);
        assert_eq!(
            world.journal.of("7"),
            ["built", "got 1", "stopped", "dropped"]
        );
        sim.advance(MINUTE);
        assert_eq!(
            (
                carts.awake(),
                world.stats().actors(),
                world.stats().timers()
            ),
            (0, 0, 0)
        );
        assert_eq!(world.get(carts.get(7).items()), [0_u32; 0]);
    });
}

#[test]
fn going_to_sleep_loses_no_event_and_changes_no_order() {
    on_both(|world| {
        let habits = Habits {
            stops_in: ms(1),
            ..Habits::default()
        };
        let cart = start_with(&world, world.entities("carts").idle(Duration::ZERO), habits).get(7);
        for item in 0..30 {
            match item % 3 {
                0 => cart.add_slowly(item, ms(1), item % 2 == 0),
                1 => cart.add(item),
                _ => {
                    cart.leave();
                    cart.add(item);
                }
            }
        }
        world.get(cart.items());
        let lines = world.finish().of("7");
        let (got, life): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|line| line.starts_with("got"));
        assert_eq!(
            got,
            (0..30)
                .map(|item| format!("got {item}"))
                .collect::<Vec<_>>()
        );
        assert!(
            life.len() >= 3 * 16
                && life
                    .chunks(3)
                    .all(|life| life == ["built", "stopped", "dropped"]),
            "{life:?}"
        );
    });
}

#[test]
fn a_long_queue_passes_through_as_many_values_in_linear_time() {
    on_threads(|world| {
        let cart = carts(&world).get(7);
        cart.add_slowly(0, ms(5), true);
        for _ in 0..20_000 {
            cart.leave();
        }
        assert_eq!(world.get(cart.items()), [0_u32; 0]);
        assert_eq!(world.journal.count("7 built"), 20_002);
        // Its long backlog has held producers back, and no longer does.
        cart.try_send(CartAdd { item: 1 }).unwrap();
    });
}

#[test]
fn its_address_lasts_only_until_it_sleeps() {
    on_both(|world| {
        let cart = carts(&world).get(7);
        let (_, first) = world.get(cart.whereabouts());
        assert_eq!(world.get(first.items()), [0_u32; 0]);
        cart.add_slowly(1, ms(1), true);
        let (_, second) = world.get(cart.whereabouts());
        assert_ne!(first, second);
        assert_eq!(world.get(first.stopped()), Exit::Stopped);
        first.add(2);
        assert_eq!(
            world.take_dead_letters(1),
            [("CartAdd", DeadLetterReason::Gone)]
        );
    });
}

#[test]
fn work_in_progress_keeps_an_entity_awake_and_a_timer_does_not() {
    on_sim(|world| {
        let (carts, sim) = (
            start_with(
                &world,
                world.entities("carts").idle(MINUTE),
                Habits::default(),
            ),
            world.sim(),
        );
        carts.get("async").add_slowly(1, HOUR, false);
        carts.get("asking").send(CartRun {
            code: code(|_, ctx| ask::sleep(HOUR).on_reply(ctx, |cart, _, _| cart.add(1))),
        });
        carts.get("postponing").ship();
        carts.get("ticking").send(CartRun {
            code: code(|_, ctx| _ = ctx.every(MINUTE / 4, Tick)),
        });
        let answer = sim.probe::<Note>();
        carts
            .get("owing")
            .ask(Keep)
            .send_to(answer.recipient(), |answer| Note(answer.unwrap()));
        sim.advance(HOUR - MINUTE);
        assert_eq!(carts.awake(), 4);
        assert_eq!(world.journal.count("ticking dropped"), 1);

        world.get(
            carts
                .get("postponing")
                .run(code(|cart, _| cart.state = State::Paid)),
        );
        world.get(
            carts
                .get("owing")
                .run(code(|cart, _| cart.kept.pop().unwrap().send(5))),
        );
        sim.advance(3 * MINUTE);
        assert_eq!((carts.awake(), answer.take()), (0, Some(Note(5))));
        for line in ["async got 1", "asking got 1", "postponing shipped"] {
            assert_eq!(world.journal.count(line), 1);
        }
    });
}

#[test]
fn a_reply_that_another_thread_has_sent_keeps_nobody_awake() {
    on_threads(|world| {
        let carts = start_with(
            &world,
            world.entities("carts").idle(ms(1)),
            Habits::default(),
        );
        let cart = carts.get(7);
        let hand_over = code(|cart, _| {
            let reply = cart.kept.pop().unwrap();
            std::thread::spawn(move || reply.send(3));
        });
        let both = ask::all([
            cart.ask(Keep).boxed(),
            cart.run(hand_over).map(|()| 0).boxed(),
        ]);
        assert_eq!(world.get(both), [3, 0]);
        world.until(|| carts.awake() == 0);
    });
}

#[test]
fn beyond_max_awake_the_least_recently_used_sleeps_first() {
    on_both(|world| {
        let [a, b, c, d] = keys_on(&world, 0, 4)[..] else {
            unreachable!()
        };
        let carts = start_with(
            &world,
            world.entities("carts").max_awake(6),
            Habits::default(),
        );
        for key in [a, b, c, a, d] {
            world.get(carts.get(key).items());
        }
        world
            .journal
            .assert_order(&[&format!("{b} dropped"), &format!("{d} built")]);
        assert_eq!(carts.awake(), 3);
        for key in 0..200 {
            world.get(carts.get(key).items());
            assert!(carts.awake() <= 6);
        }
    });
}

#[test]
fn busy_entities_stay_awake_beyond_max_awake_until_they_are_done() {
    on_sim(|world| {
        let carts = start_with(
            &world,
            world.entities("carts").max_awake(4),
            Habits::default(),
        );
        for key in 0..100 {
            carts.get(key).add_slowly(1, ms(100), false);
        }
        world.sim().advance(ms(99));
        assert_eq!(carts.awake(), 100);
        world.sim().advance(ms(200));
        assert_eq!(carts.awake(), 4);
        assert_eq!(
            (0..100)
                .map(|key| world.journal.count(&format!("{key} got 1")))
                .sum::<usize>(),
            100
        );
    });
}

#[test]
fn an_entity_that_always_stops_in_its_start_is_not_woken_for_ever() {
    on_sim(|world| {
        let habits = Habits {
            on_start: Some(Arc::new(|_, ctx| ctx.stop())),
            ..Habits::default()
        };
        let carts = start_with(&world, world.entities("carts"), habits);
        assert_eq!(
            world.error(carts.get(7).items()).kind(),
            qb_runtime::AskErrorKind::Gone
        );
        assert_eq!(world.journal.count("7 built"), 4);
    });
}

#[test]
fn a_shutdown_handles_what_was_sent_and_then_stops_every_entity() {
    on_both(|world| {
        let carts = carts(&world);
        for key in 0..20 {
            let next = code(move |cart, _| {
                cart.me
                    .entities()
                    .get(key + 100)
                    .add_slowly(1, ms(1), false)
            });
            carts.get(key).send(CartRun { code: next });
        }
        let journal = world.journal.clone();
        assert!(world.shutdown().is_complete());
        for key in 100..120 {
            assert_eq!(
                journal.of(&key.to_string()),
                ["built", "got 1", "stopped", "dropped"]
            );
        }
        assert_eq!(carts.awake(), 0);
        assert_eq!(
            carts.get(1).items().wait().unwrap_err().kind(),
            qb_runtime::AskErrorKind::Gone
        );
    });
}

#[test]
fn sleeping_entities_keep_join_waiting_until_a_shutdown() {
    #[actor]
    struct Stopper;

    #[actor]
    impl Stopper {
        #[call]
        fn shut_down(&self, #[ctx] ctx: &mut Ctx<Self>) -> () {
            ctx.engine().begin_shutdown();
        }
    }

    within_patience("join", || {
        let engine = Engine::builder().cores(2).start().unwrap();
        let stoppers = engine.entities("stoppers").start(|_| Stopper).unwrap();
        let last = engine.spawn(Stopper);
        let joining = std::thread::spawn(move || engine.join());
        last.stop();
        last.stopped().wait().unwrap();
        // An engine that took itself for empty would have this long to shut down.
        ask::sleep(ms(50))
            .and_ask(move |()| stoppers.get(1).shut_down())
            .wait()
            .unwrap();
        assert!(joining.join().unwrap().is_complete());
    });
}
