use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason};

use crate::cart::*;
use crate::support::*;

#[test]
fn an_entity_fails_alone_and_the_next_event_builds_it_again() {
    on_both(|world| {
        let carts = carts(&world);
        for key in 0..8 {
            carts.get(key).add(1);
        }
        let error = world.error(carts.get(7).panic());
        assert_eq!(error.kind(), AskErrorKind::Failed);
        assert_contains(&error, "CartPanic to carts/7 (core ");
        assert_contains(&error, ") failed: panicked at");
        let [failure] = &world.failures.take()[..] else {
            panic!("one failure")
        };
        assert_eq!(
            (failure.actor_name(), failure.actor_type(), failure.event()),
            ("carts/7", "Cart", Some("CartPanic"))
        );
        assert_eq!(error.target(), Some(failure.actor()));
        for key in 0..8 {
            assert_eq!(
                world.get(carts.get(key).items()),
                if key == 7 { vec![] } else { vec![1] }
            );
        }
        world.finish();
    });
}

#[test]
fn what_waited_behind_a_failure_or_a_kill_goes_to_the_next_value() {
    on_both(|world| {
        let cart = carts(&world).get(7);
        cart.add_slowly(1, ms(1), false);
        cart.send(CartPanic);
        cart.add(2);
        assert_eq!(world.get(cart.items()), [2]);

        let (_, addr) = world.get(cart.whereabouts());
        cart.add_slowly(3, HOUR, false);
        cart.add(4);
        // Once a neighbour has answered, the two have arrived.
        world.get(ask::all(
            (0..20)
                .filter(|&key| key != 7)
                .map(|key| cart.entities().get(key).items()),
        ));
        addr.kill();
        assert_eq!(world.get(cart.items()), [4]);
    });
}

#[test]
fn a_key_cannot_begin_a_line_in_an_error() {
    on_sim(|world| {
        let error = world.error(carts(&world).get("a\nb\u{1b}").panic());
        assert_contains(&error, r"carts/a\nb\u{1b}");
        assert_eq!(world.failures.take()[0].actor_name(), r"carts/a\nb\u{1b}");
    });
}

#[test]
fn a_failed_start_fails_what_waits_and_further_tries_back_off() {
    on_sim(|world| {
        let is_broken = Arc::new(AtomicBool::new(true));
        let seen = is_broken.clone();
        let on_start = move |_: &mut Cart, ctx: &mut Ctx<Cart>| {
            if seen.load(Ordering::Relaxed) {
                ctx.fail("no stock list");
            }
        };
        let carts = start_with(
            &world,
            world.entities("carts"),
            Habits {
                on_start: Some(Arc::new(on_start)),
                ..Habits::default()
            },
        );
        let mut times = Vec::new();
        for _ in 0..9 {
            let error = world.error(carts.get(7).items());
            assert_eq!(error.failure().unwrap().message(), "no stock list");
            times.push(world.sim().elapsed());
        }
        let pauses: Vec<_> = times
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_millis())
            .collect();
        assert_eq!(pauses, [50, 100, 200, 400, 800, 1600, 2000, 2000]);
        world.dead_letters.take();
        for item in 0..3 {
            carts.get(7).add(item);
        }
        assert_eq!(
            world.take_dead_letters(3),
            [("CartAdd", DeadLetterReason::Failed); 3]
        );
        assert_eq!(world.journal.count("7 built"), 10);

        is_broken.store(false, Ordering::Relaxed);
        carts.get(7).add(9);
        assert!(world.shutdown().is_complete());
    });
}

#[test]
fn a_panic_in_the_factory_is_a_failed_start() {
    on_both(|world| {
        let carts = world
            .entities::<Cart>("carts")
            .start(|me| panic!("no cart {}", me.key()))
            .unwrap();
        assert_contains(world.error(carts.get(7).items()), "no cart 7");
        assert!(!world.stats().core(0).has_failed() && !world.stats().core(1).has_failed());
    });
}

#[test]
fn the_keys_of_failed_cores_move_to_those_that_live_one_value_at_a_time() {
    Drivers::Sim.run(
        |builder| builder.cores(4),
        |world| {
            let carts = carts(&world);
            let cores = || {
                (0..60)
                    .map(|key| world.get(carts.get(key).whereabouts()).0)
                    .collect::<Vec<_>>()
            };
            let mut before = cores();
            for failed in [2, 0, 3] {
                world.sim().fail_core(failed);
                world.sim().run_until_idle();
                for key in 0..60 {
                    carts.get(key).add(1);
                    carts.get(key).add(2);
                }
                let after = cores();
                assert!(
                    before
                        .iter()
                        .zip(&after)
                        .all(|(&before, &after)| after != failed
                            && (after == before || before == failed))
                );
                if failed == 2 {
                    let moved_to = |core| before.iter().zip(&after).any(|pair| pair == (&2, &core));
                    assert!([0, 1, 3].into_iter().all(moved_to));
                }
                before = after;
            }
            for key in 0..60 {
                assert!(world.get(carts.get(key).items()).ends_with(&[1, 2]));
                let mut life = world.journal.of(&key.to_string());
                life.retain(|line| line == "built" || line == "dropped");
                assert!(
                    life.chunks(2).all(|pair| pair[0] == "built"
                        && pair.get(1).is_none_or(|line| line == "dropped"))
                );
            }
            world.sim().fail_core(1);
            world.sim().run_until_idle();
            assert_contains(
                world.error(carts.get(1).items()),
                "the simulator failed this core",
            );
        },
    );
}
