use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason};

use crate::cart::*;
use crate::support::*;

#[actor(aggregate)]
#[derive(Debug)]
struct Household {
    mine: Vec<u32>,
    yours: Vec<u32>,
}

#[test]
fn an_aggregator_names_the_entity_that_is_missing() {
    on_sim(|world| {
        let carts = carts(&world);
        let gather = || {
            Household::gather()
                .mine(carts.get("me").items())
                .yours(carts.get("you").items())
        };
        carts.get("me").add(1);
        let household = world.get(gather());
        assert_eq!((household.mine, household.yours), (vec![1], vec![]));
        carts.get("you").add_slowly(1, HOUR, false);
        assert_contains(
            world.error(gather().timeout(ms(5))),
            "Household.yours: CartItems to carts/you (core ",
        );
    });
}

#[test]
fn a_request_that_expires_while_it_waits_is_not_handled() {
    on_sim(|world| {
        let cart = carts(&world).get(7);
        cart.add_slowly(1, ms(10), true);
        assert_contains(world.error(cart.panic().deadline(ms(5))), "to carts/7");
        assert_eq!(
            world.take_dead_letters(1),
            [("CartPanic", DeadLetterReason::Expired)]
        );
    });
}

#[test]
fn awaiting_ones_own_key_would_deadlock_and_awaiting_another_does_not() {
    on_both(|world| {
        let carts = carts(&world);
        let error = world.get(carts.get(7).items_of(7)).unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
        assert_contains(error, "carts/7");
        for other in 0..7 {
            assert_eq!(world.get(carts.get(7).items_of(other)).unwrap(), [0_u32; 0]);
        }
    });
}

#[test]
fn send_to_and_a_recipient_reach_an_entity_whether_or_not_it_sleeps() {
    on_both(|world| {
        let cart = carts(&world).get(7);
        let adder: Recipient<CartAdd> = cart.clone().into();
        assert_eq!(adder, cart.recipient());
        adder.send(CartAdd { item: 1 });
        cart.leave();
        adder.send(CartAdd { item: 2 });
        ask::ready(3).send_to(cart.clone(), |item| CartAdd {
            item: item.unwrap(),
        });
        assert_eq!(world.get(cart.recipient().ask(CartItems)), [2, 3]);
        assert_contains(
            world.error(cart.recipient().ask(CartPanic)),
            "CartPanic to carts/7",
        );
    });
}

#[test]
fn the_simulator_shows_an_entity_by_its_name() {
    on_sim(|world| {
        let carts = carts(&world);
        world.get(carts.get(1).items_of(2)).unwrap();
        let diagram = world.sim().sequence_diagram();
        for part in ["carts/1", "carts/2", "CartItemsOf"] {
            assert_contains(&diagram, part);
        }
        assert!(!diagram.contains("unknown"), "{diagram}");
    });
}
