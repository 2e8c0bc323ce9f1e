//! An entity's children at its sleep and its end.

use std::time::Duration;

use qb_runtime::Entity;
use qb_runtime::prelude::*;

use crate::cart::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[actor]
struct Helper {
    parent: Entity<Cart>,
    journal: Log<String>,
    asks_as_it_stops: bool,
}

#[actor]
impl Helper {
    async fn ask_parent(&self) {
        let answer = self.parent.items().await.map_err(|error| error.kind());
        self.journal.write(format!("helper heard {answer:?}"));
    }

    #[call]
    async fn ask_later(&self, pause: Duration) {
        ask::sleep(pause).await.unwrap();
        self.ask_parent().await;
    }

    #[call]
    async fn work_for_ever(&self) {
        loop {
            ask::sleep(MINUTE).await.unwrap();
        }
    }

    #[on_stop]
    async fn stop(&self) {
        if self.asks_as_it_stops {
            self.ask_parent().await;
        }
    }
}

/// Runs `test` with a cart that holds item 1, and its child on each core in turn.
fn with_helper(
    asks_as_it_stops: bool,
    test: impl Fn(&World, Entity<Cart>, Addr<Helper>) + Copy + Send + Sync + 'static,
) {
    for core in 0..2 {
        on_sim(move |world| {
            let (cart, journal, helpers) =
                (carts(&world).get(7), world.journal.clone(), Log::default());
            let spawned = helpers.clone();
            world.get(cart.run(code(move |cart, ctx| {
                cart.items.push(1);
                let parent = cart.me.clone();
                spawned.push(ctx.spawn_on(core, move || Helper {
                    parent,
                    journal,
                    asks_as_it_stops,
                }));
            })));
            test(&world, cart, world.outcome(&helpers));
            world.failures.take();
            world.dead_letters.take();
        });
    }
}

#[test]
fn a_busy_child_keeps_its_parent_awake_and_an_idle_one_does_not() {
    with_helper(false, |world, cart, helper| {
        helper.ask_later(HOUR);
        world.sim().advance(HOUR + MINUTE);
        assert_eq!(world.journal.of("helper"), ["heard Ok([1])"]);
        world.sim().advance(HOUR);
        assert_eq!((cart.entities().awake(), world.stats().actors()), (0, 0));
    });
}

#[test]
fn a_child_that_awaits_the_key_of_its_ending_parent_is_told_so() {
    for asks_as_it_stops in [false, true] {
        with_helper(asks_as_it_stops, move |world, cart, helper| {
            if !asks_as_it_stops {
                helper.ask_later(ms(10));
            }
            world.sim().advance(ms(1));
            cart.leave();
            assert!(world.get(cart.items().timeout(ms(5000))).is_empty());
            assert_eq!(world.journal.of("helper"), ["heard Err(WouldDeadlock)"]);
        });
    }
}

#[test]
fn a_child_that_never_ends_cannot_hold_the_key_of_a_parent_that_must() {
    with_helper(false, |world, cart, helper| {
        helper.work_for_ever();
        world.sim().advance(HOUR);
        assert_eq!(world.get(cart.items()), [1]);
        cart.leave();
        assert!(world.get(cart.items().timeout(MINUTE)).is_empty());
        assert_eq!(world.stats().actors(), 1);
        assert_eq!(world.failures.len(), 1);
    });
}
