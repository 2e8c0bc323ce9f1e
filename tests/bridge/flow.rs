//! Flow control between bridges. `bridge_processes` has the floods whose memory is measured.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use qb_runtime::prelude::*;

use crate::nats_fixture::{Collected, Collector, Node, Numbered, Server, standstill};
use crate::support::{PATIENCE, eventually};

fn collect(node: &Node, subject: &str) -> Collected {
    let (collector, collected) = Collector::paused();
    let collector = node.engine.reserve().capacity(4).spawn(|| collector);
    node.bridge
        .export::<Numbered>(subject, collector.recipient())
        .unwrap();
    collected
}

/// Sends 10 KB events from a thread of their own.
fn produce(events: Recipient<Numbered>, count: u64) {
    thread::spawn(move || {
        (0..count).try_for_each(|number| events.send_blocking(Numbered::new(number, 10_000)))
    });
}

#[test]
fn a_held_import_does_not_hold_the_others_of_its_bridge() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let (mut slow, mut fast) = (collect(&there, "slow"), collect(&there, "fast"));
    produce(here.bridge.import("slow"), 1000);
    assert!(standstill(|| here.bridge.stats().sent()) < 200);
    produce(here.bridge.import("fast"), 1000);
    fast.expect(0..1000);
    slow.expect(0..1000);
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn many_held_imports_together_do_not_overrun_the_buffer() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let subjects = (0..9).map(|n| format!("events.{n}"));
    let mut all: Vec<_> = subjects
        .clone()
        .map(|subject| collect(&there, &subject))
        .collect();
    let accepted = Arc::new(AtomicU64::new(0));
    for subject in subjects {
        let (events, accepted) = (here.bridge.import(&subject), accepted.clone());
        thread::spawn(move || {
            for number in 0..600 {
                events.send_blocking(Numbered::new(number, 10_000)).unwrap();
                accepted.fetch_add(1, Relaxed);
            }
        });
    }
    standstill(|| accepted.load(Relaxed));
    assert_eq!(here.bridge.stats().dropped(), 0);
    all.iter_mut().for_each(|collected| collected.gate = None);
    all.iter_mut()
        .for_each(|collected| collected.expect(0..600));
}

#[test]
fn an_importer_that_comes_to_a_stalled_exporter_waits_too() {
    let Some(server) = Server::start() else {
        return;
    };
    let (early, there) = (Node::join(&server), Node::join(&server));
    let mut collected = collect(&there, "events");
    produce(early.bridge.import("events"), 50);
    eventually("the first events are sent", || {
        early.bridge.stats().sent() == 50
    });
    // Marks that stayed unanswered would be given up after this timeout.
    let late = Node::with_timeout(&server, Duration::from_secs(1));
    produce(late.bridge.import("events"), 1000);
    let waited = collected.numbers.recv_timeout(Duration::from_millis(1500));
    assert!(waited.is_err() && late.bridge.stats().sent() < 300);
    collected.gate = None;
    eventually("all arrive", || there.bridge.stats().received() == 1050);
}

#[test]
fn a_queue_group_is_held_by_its_slowest_member_until_that_one_is_gone() {
    let Some(server) = Server::start() else {
        return;
    };
    let [here, slow, fast] = [(); 3].map(|()| Node::join(&server));
    let (_never_resumed, mut collected) = (collect(&slow, "events"), collect(&fast, "events"));
    collected.gate = None;
    produce(here.bridge.import("events"), 1000);
    assert!(standstill(|| here.bridge.stats().sent()) < 500);
    drop(slow.bridge);
    while collected.numbers.recv_timeout(PATIENCE).unwrap() < 999 {}
}

#[test]
fn a_listener_that_hears_marks_and_answers_none_holds_an_import_only_for_a_while() {
    let Some(server) = Server::start() else {
        return;
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _everything = runtime.block_on(async {
        let client = async_nats::connect(server.url()).await.unwrap();
        let everything = client.subscribe("_INBOX.qb.>").await.unwrap();
        client.request("nobody", "".into()).await.unwrap_err();
        everything
    });
    let node = Node::with_timeout(&server, Duration::from_millis(300));
    produce(node.bridge.import("events"), 500);
    eventually("all are sent", || node.bridge.stats().sent() == 500);
}

#[test]
fn producers_that_give_up_leave_their_room_to_others() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let mut collected = collect(&node, "events");
    let events = node.bridge.import::<Numbered>("events");
    let mut sent = 0;
    for _ in 0..200 {
        let mut sends: Vec<_> = (0..300)
            .map(|_| Box::pin(events.send_async(Numbered::new(0, 0))))
            .collect();
        let done = sends
            .iter_mut()
            .filter_map(|send| send.as_mut().now_or_never());
        sent += done.count() as u64;
        if sent > 2000 {
            break;
        }
    }
    collected.gate = None;
    produce(events, 10);
    eventually("all arrive", || node.bridge.stats().received() >= sent + 10);
}

#[test]
fn a_burst_of_try_send_is_taken_as_by_a_local_actor() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let mut collected = collect(&node, "events");
    let events = node.bridge.import("events");
    (0..1000).for_each(|number| events.try_send(Numbered::new(number, 0)).unwrap());
    collected.expect(0..1000);
}
