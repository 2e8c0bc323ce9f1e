//! Requests that take long, and messages that are lost.

use std::time::Duration;

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, NextCredit};
use crate::size::size;
use crate::world::{Outcome, Process, SECOND, World, ms, seeds};

fn client_and_host(seed: u64) -> (World, Process, Process) {
    let world = World::new(seed, 4, 10 * SECOND);
    let (client, host) = (world.add_client(), world.add_host());
    world.await_even_shares(SECOND, &client, 1, 4);
    (world, client, host)
}

#[test]
fn a_slow_request_is_answered_for_a_remote_key_as_for_a_local_one() {
    let (world, client, host) = client_and_host(1);
    for process in [host, client] {
        for time in [11 * SECOND, 200 * SECOND] {
            assert_eq!(
                world.get(
                    process
                        .accounts
                        .get(1)
                        .note_slowly(7, time)
                        .timeout(2 * time)
                ),
                7
            );
        }
    }
}

#[test]
fn lost_messages_fail_no_ask_and_repeat_no_effect() {
    for seed in seeds(0..size(3, 10)) {
        let (world, client, _host) = client_and_host(seed);
        world.sim.lose_messages(0.2);
        let calls =
            Vec::from_iter((0..200).map(|id| client.begin(client.accounts.get(0).note(id))));
        (0..200).for_each(|id| client.accounts.get(0).credit(id));
        assert!(world.answers(30 * SECOND, &calls).into_iter().eq(0..200));
        world.sim.advance(30 * SECOND);
        let mut books = world.books(&client, 1).remove(0);
        for ids in [&mut books.notes, &mut books.credits] {
            ids.sort_unstable();
            assert!(ids.iter().copied().eq(0..200), "seed {seed}: {ids:?}");
        }
        world.assert_no_incident();
    }
}

#[test]
fn a_request_to_a_host_that_stays_silent_is_uncertain() {
    let (world, client, host) = client_and_host(2);
    let poll = client.begin(client.accounts.get(0).ask(NextCredit));
    world.sim.advance(SECOND);
    host.host.cut_off_from_network(true);
    world.within(11 * SECOND, "it has ended", || poll.lock().is_some());
    let error = poll.lock().take().unwrap().unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_had_effect()),
        (AskErrorKind::Uncertain, true)
    );
}

#[test]
fn a_remote_request_whose_asker_has_left_keeps_nothing_awake() {
    let (world, client, host) = client_and_host(3);
    let poll = client.begin(client.accounts.get(0).ask(NextCredit).timeout(ms(100)));
    world.sim.advance(SECOND);
    assert_eq!((poll.lock().is_some(), host.accounts.awake()), (true, 1));
    world.sim.advance(Duration::from_secs(150));
    assert_eq!(host.accounts.awake(), 0);
}

#[test]
fn nor_does_one_whose_process_has_died() {
    let (world, client, host) = client_and_host(4);
    client.begin(client.accounts.get(0).ask(NextCredit));
    world.sim.advance(Duration::from_secs(300));
    assert_eq!(host.accounts.awake(), 1);
    client.host.crash();
    world.sim.advance(Duration::from_secs(300));
    assert_eq!(host.accounts.awake(), 0);
}

#[test]
fn a_host_that_leaves_fails_no_ask_that_is_on_its_way_over_a_slow_network() {
    for seed in seeds(0..size(3, 10)) {
        let (world, client, leaver) = client_and_host(seed);
        let _heir = world.add_host();
        world.await_even_shares(SECOND, &client, 2, 4);
        world.sim.set_network_delay(ms(20)..=ms(60));
        leaver.host.begin_shutdown();
        let call = |id| {
            world.sim.advance(ms(2));
            client.begin(client.accounts.get(id % 20).note(id))
        };
        world.answers(5 * SECOND, &Vec::from_iter((0..100).map(call)));
        assert_eq!(
            world
                .books(&client, 20)
                .iter()
                .map(|books| books.notes.len())
                .sum::<usize>(),
            100
        );
    }
}

/// Two hosts, and for each of ten keys the asks of another entity that it keeps or postpones.
fn stored_asks(seed: u64) -> (World, Process, [Process; 2], Vec<Outcome<u64>>) {
    let (world, client, first) = client_and_host(seed);
    let second = world.add_host();
    world.await_even_shares(SECOND, &client, 2, 4);
    let ask = |key: u64| {
        let asker = client.accounts.get(100 + key / 2);
        [
            client.begin(asker.poll_of(key)),
            client.begin(asker.signed_note_of(key + 10)),
        ]
    };
    let asks = (0..10).flat_map(ask).collect();
    world.sim.advance(100 * SECOND);
    (world, client, [first, second], asks)
}

#[test]
fn a_write_that_one_entity_asks_of_another_is_answered_however_long_it_is_kept_or_postponed() {
    let (world, client, _, asks) = stored_asks(5);
    for key in 0..10 {
        client.accounts.get(key).credit(key);
        world.get(client.accounts.get(key + 10).sign());
    }
    assert!(
        world
            .answers(2 * SECOND, &asks)
            .into_iter()
            .eq((0..10).flat_map(|key| [key, key + 10]))
    );
}

#[test]
fn it_is_uncertain_if_the_host_that_keeps_its_reply_dies() {
    let (world, client, [first, _], asks) = stored_asks(6);
    first.host.crash();
    world.sim.advance(25 * SECOND);
    (0..10).for_each(|key| client.accounts.get(key).credit(key));
    world.sim.advance(SECOND);
    let kinds = asks.iter().step_by(2).map(|ask| {
        ask.lock()
            .take()
            .expect("it has ended")
            .err()
            .map(|error| error.kind())
    });
    let errors = Vec::from_iter(kinds.flatten());
    assert!(
        !errors.is_empty() && errors.iter().all(|&kind| kind == AskErrorKind::Uncertain),
        "{errors:?}"
    );
}

#[test]
fn a_reply_that_is_still_kept_for_a_change_when_its_host_has_shut_down_is_uncertain() {
    let (world, client, leaver) = client_and_host(7);
    let poll = client.begin(client.accounts.get(0).ask(NextCredit));
    world.sim.advance(SECOND);
    world.get(client.accounts.get(0).note(1));
    let _heir = world.add_host();
    world.sim.advance(SECOND);
    world.sim.shut_down(&leaver.host);
    world.sim.advance(SECOND);
    let error = poll.lock().take().unwrap().unwrap_err();
    assert!(
        error.kind() == AskErrorKind::Uncertain && error.to_string().contains("its host shut down"),
        "{error:?}"
    );
}
