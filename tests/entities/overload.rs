use std::task::{Context, Waker};

use qb_runtime::{AskErrorKind, DeadLetterReason, SendErrorKind};

use crate::cart::*;
use crate::support::*;

#[test]
fn a_capacity_is_checked_on_arrival_for_each_entity() {
    on_sim(|world| {
        let carts = start_with(
            &world,
            world.entities("carts").capacity(3),
            Habits::default(),
        );
        for round in 0..2 {
            carts.get(7).add_slowly(0, ms(10), true);
            for item in 1..=5 {
                carts.get(7).try_send(CartAdd { item }).unwrap();
                carts.get(8).add(item);
            }
            assert_eq!(
                world.error(carts.get(7).items()).kind(),
                AskErrorKind::Overloaded
            );
            assert_eq!(
                world.take_dead_letters(3)[..2],
                [("CartAdd", DeadLetterReason::Overloaded); 2]
            );
            world.sim().advance(ms(10));
            assert_eq!(world.get(carts.get(7).items()), [1, 2, 3]);
            assert_eq!(world.get(carts.get(8).items()).len(), 5 * (round + 1));
        }
    });
}

#[test]
fn events_that_wait_for_many_busy_entities_hold_producers_back() {
    on_sim(|world| {
        let (keys, carts) = (keys_on(&world, 0, 256), carts(&world));
        for &key in &keys {
            carts.get(key).add_slowly(0, HOUR, false);
        }
        let mut sent = 0;
        let refusal = keys.iter().cycle().take(100_000).find_map(|&key| {
            sent += 1;
            world.sim().run_until_idle();
            carts.get(key).try_send(CartAdd { item: 1 }).err()
        });
        assert_eq!(
            (refusal.unwrap().kind(), sent),
            (SendErrorKind::Overloaded, 4097)
        );
        let adder = carts.get(keys[0]).recipient();
        world.sim().run_until_idle();
        assert_eq!(
            adder.try_send(CartAdd { item: 1 }).unwrap_err().kind(),
            SendErrorKind::Overloaded
        );
        let waiting = qb_runtime::ask::future(carts.get(keys[0]).send_async(CartAdd { item: 2 }));
        world.get(waiting).unwrap();
        assert_eq!(world.get(carts.get(keys[0]).items()).last(), Some(&2));
        adder.try_send(CartAdd { item: 1 }).unwrap();
    });
}

#[test]
fn a_slow_entity_holds_back_only_its_own_producers() {
    on_sim(|world| {
        let (keys, carts) = (keys_on(&world, 0, 2), carts(&world));
        let (slow, other) = (carts.get(keys[0]), carts.get(keys[1]));
        let (to_slow, to_other) = (slow.recipient(), other.recipient());
        slow.add_slowly(0, HOUR, false);
        let taken = (0..100_000).take_while(|&item| {
            world.sim().run_until_idle();
            slow.try_send(CartAdd { item }).is_ok()
        });
        assert_eq!(taken.count(), 4096);
        let refusal = to_slow.try_send(CartAdd { item: 1 }).unwrap_err();
        assert_eq!(refusal.kind(), SendErrorKind::Overloaded);

        // Nor does the other key wait behind the slow one's producers.
        let mut waiting = Box::pin(slow.send_async(CartAdd { item: 2 }));
        let context = &mut Context::from_waker(Waker::noop());
        assert!(waiting.as_mut().poll(context).is_pending());
        other.try_send(CartAdd { item: 1 }).unwrap();
        to_other.try_send(CartAdd { item: 2 }).unwrap();
        assert_eq!(world.get(other.items()), [1, 2]);

        world.get(qb_runtime::ask::future(waiting)).unwrap();
        assert_eq!(world.get(slow.items()).last(), Some(&2));
        to_slow.try_send(CartAdd { item: 1 }).unwrap();
    });
}

#[test]
fn a_blocking_producer_loses_nothing_to_a_slow_entity() {
    on_threads(|world| {
        let cart = carts(&world).get(7);
        cart.add_slowly(0, ms(50), false);
        for item in 1..20_000 {
            cart.send_blocking(CartAdd { item }).unwrap();
        }
        assert!(world.get(cart.items()).into_iter().eq(0..20_000));
    });
}
