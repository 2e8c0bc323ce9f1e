//! Handlers that wait for each other, or for ever.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, DeadLetterReason, Entities, Recipient};

use crate::cart::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[event(reply = ())]
struct Ping;

#[event(reply = Result<(), AskError>)]
struct Await(Recipient<Ping>);

#[actor]
struct Party;

#[actor]
impl Party {
    #[on]
    fn ping(&self, _: Ping) {}

    #[on]
    async fn wait(&self, Await(other): Await) -> Result<(), AskError> {
        ask::sleep(ms(200)).await?;
        other.ask(Ping).await
    }
}

#[actor]
struct Forwarder(Recipient<Ping>);

#[actor]
impl Forwarder {
    #[on]
    fn ping(&self, _: Ping) -> impl Ask<Reply = ()> {
        self.0.ask(Ping)
    }
}

/// Each awaits the next, and exactly one is told that it would deadlock. Returns its index too.
fn assert_one_fails(
    world: &World,
    ring: &[(Recipient<Await>, Recipient<Ping>)],
) -> (usize, AskError) {
    let asks = ring.iter().zip(ring.iter().cycle().skip(1));
    let asks = asks.map(|((party, _), (_, next))| party.ask(Await(*next)));
    let answers = world.get(ask::all(asks)).into_iter().enumerate();
    let mut errors =
        Vec::from_iter(answers.filter_map(|(index, answer)| Some((index, answer.err()?))));
    let (index, error) = errors.pop().unwrap();
    assert_eq!(
        (error.kind(), errors.len()),
        (AskErrorKind::WouldDeadlock, 0)
    );
    assert_eq!(
        world.take_dead_letters(1),
        [("Ping", DeadLetterReason::WouldDeadlock)]
    );
    (index, error)
}

fn parties(world: &World) -> Entities<Party> {
    world.entities("parties").start(|_| Party).unwrap()
}

#[test]
fn one_ask_of_a_cycle_of_entities_fails_within_seconds_and_names_it() {
    on_sim(|world| {
        let parties = parties(&world);
        for length in [2, 3, 20] {
            let began = world.sim().elapsed();
            let ring = Vec::from_iter(
                (0..length).map(|key| (parties.get(key).recipient(), parties.get(key).recipient())),
            );
            let (_, error) = assert_one_fails(&world, &ring);
            assert!(!error.may_have_had_effect());
            assert!(world.sim().elapsed() - began < ms(5000));
            for part in if length == 20 {
                ["12 more", "on_reply"]
            } else {
                ["Ping of parties/0", "Ping of parties/1"]
            } {
                assert_contains(&error, part);
            }
        }
    });
}

#[test]
fn so_it_does_for_plain_actors_and_through_one_that_returns_an_ask() {
    on_both(|world| {
        let [a, b] = [0, 1].map(|core| world.spawn_on(core, || Party));
        let forwarder = world.spawn(Forwarder(b.recipient()));
        let (failed, error) = assert_one_fails(
            &world,
            &[
                (a.recipient(), a.recipient()),
                (b.recipient(), forwarder.recipient()),
            ],
        );
        // Either ask may be the younger, and that of `a` has passed the forwarder's handler.
        assert_eq!(error.may_have_had_effect(), failed == 0);
    });
}

#[test]
fn and_across_the_engines_of_a_process() {
    on_threads(|world| {
        let letters = world.dead_letters.clone();
        let other = Engine::builder()
            .cores(1)
            .on_dead_letter(move |letter| letters.push(letter))
            .start()
            .unwrap();
        let ring = [world.spawn(Party), other.spawn(Party)]
            .map(|party| (party.recipient(), party.recipient()));
        assert!(!assert_one_fails(&world, &ring).1.may_have_had_effect());
        other.shutdown().into_result().unwrap();
    });
}

#[test]
fn a_long_chain_of_waits_that_is_no_cycle_is_left_alone() {
    on_sim(|world| {
        let carts = carts(&world);
        carts.get(0).add_slowly(1, 4 * MINUTE, false);
        let answers = world.get(ask::all(
            (1..10).map(|key| carts.get(key).items_of(key - 1)),
        ));
        assert!(answers.iter().all(Result::is_ok));
    });
}

#[test]
fn a_handler_that_has_run_for_five_minutes_is_reported_once_and_goes_on() {
    on_sim(|world| {
        let cart = carts(&world).get(7);
        cart.add_slowly(1, HOUR, false);
        world.sim().advance(5 * MINUTE - ms(1));
        assert_eq!(world.failures.len(), 0);
        assert_eq!(world.get(cart.items()), [1]);
        let report = world.outcome(&world.failures);
        assert_contains(&report, "carts/7");
        assert_contains(&report, "has run for 300s, and goes on");
    });
}

#[test]
fn a_watchdog_ends_it_and_the_key_is_served_again() {
    on_sim(|world| {
        let cart = start_with(
            &world,
            world.entities("carts").watchdog(MINUTE),
            Habits::default(),
        )
        .get(7);
        cart.add_slowly(1, MINUTE - ms(1), false);
        assert_eq!(world.get(cart.items()), [1]);
        cart.add_slowly(2, HOUR, false);
        assert!(world.get(cart.items().timeout(2 * MINUTE)).is_empty());
        assert_contains(
            world.outcome(&world.failures),
            "the watchdog's limit of 60s",
        );
    });
}
