//! Hosts that join, shut down and die.

use std::thread;
use std::time::{Duration, Instant};

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, NextNote, Note};
use crate::checker::check;
use crate::host_process::HostProcess;
use crate::load::Load;
use crate::rig::{Node, Rig, SHORT_LEASE, Settings, key_on};
use crate::support::{PATIENCE, eventually};

#[test]
fn a_rolling_restart_fails_no_ask() {
    let Some(rig) = Rig::start() else { return };
    let hosts: Vec<_> = (0..3).map(|_| HostProcess::start(&rig.direct)).collect();
    let (asker, accounts) = Node::asker(&rig.direct);
    let mut successors = Vec::new();
    let load = Load::run(1, &[&accounts], 32 * PATIENCE, |load| {
        for host in hosts {
            asker.await_even_shares(3);
            load.await_payments(50);
            host.shut_down();
            load.await_payments(50);
            successors.push(HostProcess::start(&rig.direct));
        }
        asker.await_even_shares(3);
        load.await_payments(50);
    });
    assert!(load.errors().is_empty(), "{:?}", load.errors());
    check(&load, &accounts);
}

#[test]
fn hosts_that_come_and_go_fail_no_ask_of_another_host() {
    let Some(rig) = Rig::start() else { return };
    let (first, accounts) = Node::host(&rig.direct);
    let load = Load::run(2, &[&accounts], 32 * PATIENCE, |load| {
        for drops_bridge in [false, true] {
            load.await_payments(30);
            let (second, _) = Node::host(&rig.direct);
            first.await_even_shares(2);
            load.await_payments(30);
            if drops_bridge {
                drop(second.bridge);
            } else {
                second.shut_down();
            }
            first.await_even_shares(1);
        }
        load.await_payments(30);
    });
    assert!(load.errors().is_empty(), "{:?}", load.errors());
    check(&load, &accounts);
}

#[test]
fn the_keys_of_a_killed_host_are_served_within_the_lease_and_two_seconds() {
    let Some(rig) = Rig::start() else { return };
    let (survivor, accounts) = Node::host(&rig.direct);
    let mut victim = HostProcess::start(&Settings {
        lease: SHORT_LEASE,
        ..rig.direct.clone()
    });
    survivor.await_even_shares(2);
    let key = key_on(&accounts, &victim.id);
    assert_eq!(accounts.get(&key).pay(0, key.clone()).wait().unwrap(), 1);
    victim.process.kill();
    let killed = Instant::now();
    // One that is sent before NATS has noticed the death may have been handled, for all that its asker knows.
    eventually("every key is served", || {
        let hosts = ask::all((0..60).map(|key| accounts.get(key).host()));
        let hosts = hosts.timeout(Duration::from_millis(500)).wait();
        hosts.is_ok_and(|hosts| hosts.iter().all(|host| host == survivor.cluster.id()))
    });
    let time = killed.elapsed();
    println!("every key was served {time:.2?} after the kill, with a lease of {SHORT_LEASE:?}");
    assert!(time < SHORT_LEASE + Duration::from_secs(2), "{time:?}");
    eventually("its stored event and its reminder have come", || {
        let books = accounts.get(&key).books().wait().unwrap();
        books.credits == [0] && books.reminders == [0]
    });
}

#[test]
fn a_request_in_the_hands_of_a_host_that_dies_is_uncertain_and_is_not_sent_again() {
    let Some(rig) = Rig::start() else { return };
    let (survivor, accounts) = Node::host(&rig.direct);
    let mut victim = HostProcess::start(&Settings {
        lease: SHORT_LEASE,
        ..rig.direct.clone()
    });
    survivor.await_even_shares(2);
    let account = accounts.get(key_on(&accounts, &victim.id));
    thread::scope(|scope| {
        let asking = scope.spawn(|| account.ask(NextNote).wait());
        eventually("it has the request", || {
            account.is_waiting().wait().unwrap()
        });
        victim.process.kill();
        assert_eq!(
            asking.join().unwrap().unwrap_err().kind(),
            AskErrorKind::Uncertain
        );
    });
    assert!(!account.is_waiting().wait().unwrap());
}

#[test]
fn a_handover_waits_for_an_open_request_and_lets_in_the_event_that_answers_it() {
    let Some(rig) = Rig::start() else { return };
    let ((stayer, accounts), (leaver, _)) = (Node::host(&rig.direct), Node::host(&rig.direct));
    stayer.await_even_shares(2);
    let account = accounts.get(key_on(&accounts, leaver.cluster.id()));
    thread::scope(|scope| {
        let asking = scope.spawn(|| account.ask(NextNote).wait());
        eventually("it has the request", || {
            account.is_waiting().wait().unwrap()
        });
        // A turn with an effect may have been for the request, which can then not go to the next owner.
        account.pay(1, "payee".to_owned()).wait().unwrap();
        scope.spawn(|| leaver.shut_down());
        eventually("only its key is left", || {
            stayer
                .cluster
                .members()
                .iter()
                .any(|member| member.is_leaving() && member.shards() == 0)
        });
        account.send(Note(7, String::new()));
        assert_eq!(asking.join().unwrap().unwrap(), 7);
    });
    assert_eq!(account.books().wait().unwrap().notes, [7]);
    assert_eq!(account.host().wait().unwrap(), stayer.cluster.id());
}

#[test]
fn the_last_host_drains_its_events_and_frees_its_shards_at_once() {
    let Some(rig) = Rig::start() else { return };
    let (first, accounts) = Node::host(&rig.direct);
    for id in 0..500 {
        accounts.get(id % 10).send(Note(id, String::new()));
    }
    first.shut_down();
    assert_eq!(rig.sql("SELECT count(*) FROM qb_hosts"), "0");
    let (_second, accounts) = Node::host(&rig.direct);
    let notes = |key| accounts.get(key).books().wait().unwrap().notes.len();
    assert_eq!((0..10).map(notes).sum::<usize>(), 500);
}

#[test]
fn hosts_that_shut_down_together_finish() {
    let Some(rig) = Rig::start() else { return };
    let hosts: Vec<_> = (0..3).map(|_| Node::host(&rig.direct)).collect();
    hosts[0].0.await_even_shares(3);
    thread::scope(|scope| {
        for (host, accounts) in hosts {
            scope.spawn(move || {
                (0..100).for_each(|id| accounts.get(id).send(Note(id, String::new())));
                host.shut_down();
            });
        }
    });
    assert_eq!(rig.sql("SELECT count(*) FROM qb_hosts"), "0");
}
