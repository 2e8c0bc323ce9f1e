//! Hosts that join and leave while their entities are busy.

use std::collections::BTreeSet;
use std::time::Duration;

use qb_runtime::prelude::*;

use crate::account::{AccountCalls, AccountNote, Delegate, NextCredit, RoundTrip};
use crate::size::size;
use crate::world::{Process, SECOND, World, ms, seeds};

const SHARDS: usize = 256;
const LEASE: Duration = Duration::from_secs(10);
/// As the manual states it.
const TIME_TO_SHARE: Duration = SECOND;

/// A client and a host that has every shard, with the store 20 ms away.
fn one_host(seed: u64) -> (World, Process, Process) {
    let world = World::new(seed, SHARDS, LEASE);
    let (client, host) = (world.add_client(), add_host(&world));
    world.await_even_shares(SECOND, &client, 1, SHARDS);
    (world, client, host)
}

fn add_host(world: &World) -> Process {
    let process = world.add_host();
    process.host.set_store_latency(ms(20));
    process
}

/// Adds a host while keys from 10,000 on are read. It must have its share soon, and no read may stall.
fn join_while_reading(world: &World, client: &Process) -> Process {
    let (joiner, began) = (add_host(world), world.sim.elapsed());
    let has_share = || {
        let members = joiner.host.cluster().members();
        members
            .iter()
            .any(|member| member.id() == joiner.id() && member.shards() == SHARDS / 2)
    };
    let mut reads = Vec::new();
    while !has_share() {
        assert!(
            world.sim.elapsed() - began < TIME_TO_SHARE,
            "{:?}",
            joiner.host.cluster().members()
        );
        reads.extend(
            (10_000..10_010)
                .map(|key| {
                    client.begin(
                        client
                            .accounts
                            .get(key + reads.len() as u64)
                            .read()
                            .timeout(ms(500)),
                    )
                })
                .collect::<Vec<_>>(),
        );
        world.sim.advance(ms(20));
    }
    world.answers(SECOND, &reads);
    joiner
}

fn notes(world: &World, client: &Process, keys: u64) -> Vec<u64> {
    let mut notes = Vec::from_iter(
        world
            .books(client, keys)
            .into_iter()
            .flat_map(|books| books.notes),
    );
    notes.sort_unstable();
    notes
}

#[test]
fn a_host_has_its_share_soon_whatever_replies_are_kept_and_all_are_answered() {
    let (world, client, first) = one_host(1);
    // The polls of the host itself cannot be sent again, so their keys straggle.
    let poll = |key: u64| {
        let process = [&client, &first][key as usize % 2];
        process.begin(process.accounts.get(key).ask(NextCredit))
    };
    let polls = Vec::from_iter((0..2000).map(poll));
    world.sim.advance(SECOND);
    let joiner = join_while_reading(&world, &client);
    world.sim.advance(30 * SECOND);
    (0..2000).for_each(|key| joiner.accounts.get(key).credit(key));
    assert!(world.answers(5 * SECOND, &polls).into_iter().eq(0..2000));
    world.sim.advance(SECOND);
    let places = world.get(ask::all(
        (0..2000).map(|key| client.accounts.get(key).place()),
    ));
    let moved = places
        .iter()
        .filter(|(host, _)| host == joiner.id())
        .count();
    assert!((900..1100).contains(&moved), "{moved}");
    world.assert_no_incident();
}

#[test]
fn and_whatever_stored_events_are_postponed() {
    let (world, client, _) = one_host(2);
    world.get(ask::all(
        (0..100).map(|key| client.accounts.get(500).have_note(key, key)),
    ));
    world.sim.advance(SECOND);
    join_while_reading(&world, &client);
    world.get(ask::all(
        (0..100).map(|key| client.accounts.get(key).sign()),
    ));
    world.sim.advance(SECOND);
    assert!(notes(&world, &client, 100).into_iter().eq(0..100));
    world.assert_no_incident();
}

#[test]
fn and_whatever_slow_calls_are_in_flight() {
    let (world, client, _) = one_host(3);
    let calls = Vec::from_iter(
        (0..3 * 640)
            .map(|id| client.begin(client.accounts.get(id % 640).note_slowly(id, 3 * SECOND))),
    );
    world.sim.advance(ms(500));
    join_while_reading(&world, &client);
    world.answers(10 * SECOND, &calls);
    assert!(notes(&world, &client, 640).into_iter().eq(0..3 * 640));
    world.assert_no_incident();
}

#[test]
fn what_a_host_has_not_handled_at_its_shutdown_goes_to_the_next_owner() {
    for seed in seeds(0..size(1, 5)) {
        let (world, client, leaver) = one_host(seed);
        let [queued, postponing, polled] = [0, 1, 2].map(|key| client.accounts.get(key));
        let mut calls =
            Vec::from_iter((0..80).map(|id| client.begin(queued.note_slowly(id, ms(100)))));
        calls.push(client.begin(postponing.note_when_signed(80)));
        postponing.send(crate::account::AccountNoteWhenSigned { id: 81 });
        calls.push(client.begin(polled.ask(NextCredit)));
        world.sim.advance(ms(200));
        let _heir = add_host(&world);
        world.sim.advance(ms(100));
        world.shut_down(&leaver);
        assert!(
            world.sim.elapsed() < 2 * SECOND,
            "it has not waited for them"
        );
        world.sim.advance(SECOND);
        world.get(postponing.sign());
        polled.credit(7);
        world.answers(15 * SECOND, &calls);
        assert!(
            notes(&world, &client, 3).into_iter().eq(0..82),
            "seed {seed}"
        );
        world.assert_no_incident();
    }
}

#[test]
fn the_event_that_a_straggler_waits_for_gets_in_whenever_it_is_sent() {
    for delay in (0..1000).step_by(50) {
        let (world, client, leaver) = one_host(delay);
        let account = client.accounts.get(0);
        let poll = client.begin(account.ask(NextCredit));
        world.sim.advance(ms(200));
        // After an effect, the request cannot go to the next owner.
        world.get(account.note(1));
        let _heir = add_host(&world);
        world.sim.advance(SECOND);
        leaver.host.begin_shutdown();
        world.sim.advance(ms(delay));
        account.credit(7);
        assert_eq!(world.answers(3 * SECOND, &[poll]), [7], "after {delay} ms");
        world.assert_no_incident();
    }
}

#[test]
fn a_rolling_restart_fails_no_ask_with_slow_handlers_kept_replies_postponed_events_and_children() {
    const KEYS: u64 = 40;
    for seed in seeds(0..size(1, 5)) {
        let world = World::new(seed, 12, LEASE);
        let (client, hosts) = (world.add_client(), [(); 3].map(|()| add_host(&world)));
        world.await_even_shares(2 * SECOND, &client, 3, 12);
        let (mut rng, mut calls, mut polls) =
            (fastrand::Rng::with_seed(seed), Vec::new(), Vec::new());
        let mut load = |length: Duration| {
            for _ in 0..length.as_millis() / 25 {
                let (id, key, time) = (calls.len() as u64, rng.u64(..KEYS), ms(rng.u64(..600)));
                let account = client.accounts.get(key);
                match key % 5 {
                    0 => calls.push(client.begin(account.note_slowly(id, time))),
                    1 => calls.push(client.begin(account.ask(RoundTrip { id, via: KEYS + id }))),
                    2 => calls.push(client.begin(account.note_when_signed(id))),
                    3 => calls.push(client.begin(account.ask(Delegate(id, time)))),
                    _ => polls.push(client.begin(account.ask(NextCredit))),
                }
                world.sim.advance(ms(25));
            }
        };
        for host in &hosts {
            load(SECOND);
            host.host.begin_shutdown();
            load(4 * SECOND);
            world.shut_down(host);
            add_host(&world);
        }
        load(SECOND);
        world.get(ask::all(
            (0..KEYS).map(|key| client.accounts.get(key).sign()),
        ));
        (0..KEYS).for_each(|key| client.accounts.get(key).credit(0));
        world.answers(10 * SECOND, &polls);
        let count = world.answers(10 * SECOND, &calls).len() as u64;
        assert!(
            notes(&world, &client, KEYS).into_iter().eq(0..count),
            "seed {seed}"
        );
        world.assert_no_incident();
    }
}

#[test]
fn a_write_whose_asker_has_timed_out_takes_effect_when_its_shard_has_moved_and_one_past_its_deadline_does_not()
 {
    let (world, client, first) = one_host(4);
    let heir = add_host(&world);
    heir.host.cut_off_from_store(true);
    world.shut_down(&first);
    let timed_out = Vec::from_iter(
        (0..12).map(|id| client.begin(client.accounts.get(id).note(id).timeout(ms(10)))),
    );
    let expired = client.begin(client.accounts.get(0).note(99).deadline(ms(10)));
    world.sim.advance(SECOND);
    assert!(
        timed_out
            .iter()
            .chain([&expired])
            .all(|outcome| matches!(*outcome.lock(), Some(Err(_))))
    );
    heir.host.cut_off_from_store(false);
    world.sim.advance(2 * SECOND);
    assert!(notes(&world, &client, 12).into_iter().eq(0..12));
}

#[test]
fn the_keys_of_a_host_use_all_its_cores() {
    let world = World::new(5, 8, LEASE);
    let (client, _hosts) = (
        world.add_client(),
        [8, 8].map(|cores| world.add_host_of(cores)),
    );
    world.await_even_shares(SECOND, &client, 2, 8);
    let places = world.get(ask::all(
        (0..500).map(|key| client.accounts.get(key).place()),
    ));
    assert_eq!(BTreeSet::from_iter(places).len(), 16);
}

#[test]
fn a_slow_key_on_another_host_holds_back_only_its_own_producers() {
    let (world, client, _host) = one_host(1);
    let (slow, other) = (client.accounts.get(1), client.accounts.get(2));
    let _busy = client.begin(slow.note_slowly(0, 200 * SECOND));
    let taken = (1..100_000).take_while(|&id| {
        if id % 100 == 0 {
            world.sim.advance(ms(1));
        }
        slow.try_send(AccountNote { id }).is_ok()
    });
    let taken = taken.count();
    assert!((4096..30_000).contains(&taken), "{taken}");
    for id in 0..100 {
        other.try_send(AccountNote { id }).unwrap();
    }
    assert_eq!(world.get(other.books()).notes.len(), 100);
    world.assert_no_incident();
}
