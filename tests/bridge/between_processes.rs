//! Restarts and floods between real processes. `QB_FULL_SIZE=1` gives the long runs.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;
use qb_runtime::prelude::*;

use crate::nats_fixture::{Job, Node, Numbered, Server, SetOnDrop, standstill};
use crate::nats_peer::{Peer, Report, Role};
use crate::size::size;
use crate::support::eventually;

const MAX_MIB: u64 = 100;

#[test]
fn a_rolling_restart_fails_no_ask() {
    let Some(server) = Server::start() else {
        return;
    };
    let start = || Peer::start(&server.url(), Role::Worker);
    let mut workers = vec![start(), start(), start()];
    let node = Node::join(&server);
    let jobs = node.bridge.import::<Job>("job");
    let (asked, errors, done) = (
        AtomicU32::new(0),
        Mutex::new(Vec::new()),
        AtomicBool::new(false),
    );
    let restarts = 3 * size(2, 20);
    thread::scope(|scope| {
        let _end_of_load = SetOnDrop(&done);
        for _ in 0..4 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let first = asked.fetch_add(16, Relaxed);
                    match ask::all((first..first + 16).map(|number| jobs.ask(Job(number)))).wait() {
                        Ok(answers) => assert!(answers.into_iter().eq(first..first + 16)),
                        Err(error) => errors.lock().push(error.to_string()),
                    }
                }
            });
        }
        for _ in 0..restarts {
            let before = asked.load(Relaxed);
            eventually("all three are under load", || {
                asked.load(Relaxed) > before + 500
            });
            let Peer(oldest) = workers.remove(0);
            oldest.signal("TERM");
            let finished = oldest.finish();
            assert!(finished.status.success(), "{finished:?}");
            workers.push(start());
        }
    });
    assert_eq!(errors.into_inner(), [""; 0]);
    println!(
        "{restarts} restarts, {} asks, none failed",
        asked.into_inner()
    );
}

/// Waits until the sink has handled so many events. Each step has its own time limit.
fn wait_for(sink: &mut Peer, count: u64) -> Report {
    let mut report = sink.report();
    while report.handled < count {
        let before = report.handled;
        eventually("more events arrive", || {
            report = sink.report();
            report.handled >= count.min(before + 1000)
        });
    }
    report
}

#[track_caller]
fn assert_all_arrive(mut source: Peer, mut sink: Peer, count: u64) {
    let (sink, source) = (wait_for(&mut sink, count), source.report());
    println!("source: {source:?}\nsink: {sink:?}");
    assert_eq!([source.sent, sink.received, sink.handled], [count; 3]);
    assert_eq!([source.dropped, sink.dropped, sink.out_of_order], [0; 3]);
    assert!(source.peak_mib.unwrap() <= MAX_MIB && sink.peak_mib.unwrap() <= MAX_MIB);
}

#[test]
#[ignore = "long: `.ci/slow nats` runs it"]
fn a_flood_of_small_events_arrives_whole_and_in_order() {
    let Some(server) = Server::start() else {
        return;
    };
    let count = 1_000_000;
    let mut sink = Peer::start(&server.url(), Role::Sink { capacity: None });
    sink.resume();
    let source = Peer::start(&server.url(), Role::Source { count, bytes: 0 });
    assert_all_arrive(source, sink, count);
}

#[test]
#[ignore = "long: `.ci/slow nats` runs it"]
fn a_flood_of_large_events_waits_for_a_paused_actor_and_a_frozen_process() {
    let Some(server) = Server::start() else {
        return;
    };
    let count = size(1200, 10_000);
    let mut sink = Peer::start(&server.url(), Role::Sink { capacity: None });
    let mut source = Peer::start(
        &server.url(),
        Role::Source {
            count,
            bytes: 100_000,
        },
    );
    let held_at = standstill(|| source.report().sent);
    assert!(held_at < 100, "{held_at}");

    sink.resume();
    wait_for(&mut sink, 100);
    sink.0.signal("STOP");
    let before = source.report().sent;
    let held_at = standstill(|| source.report().sent);
    assert!(held_at < before + 100, "{before}, {held_at}");
    sink.0.signal("CONT");
    assert_all_arrive(source, sink, count);
}

#[tokio::test]
async fn a_plain_clients_flood_is_bounded_in_bytes_and_what_is_dropped_is_counted_and_logged() {
    let Some(server) = Server::start() else {
        return;
    };
    let client = async_nats::connect(server.url()).await.unwrap();
    for capacity in [Some(16), None] {
        let count = size(1200, 10_000);
        let mut sink = Peer::start(&server.url(), Role::Sink { capacity });
        let ballast = "x".repeat(100_000);
        for number in 0..count {
            client
                .publish("events", format!(r#"[{number},"{ballast}"]"#).into())
                .await
                .unwrap();
            // A server disconnects a client that falls 64 MiB behind, as one that is short of CPU might.
            if number % 100 == 99 {
                client.request("job", "1".into()).await.unwrap();
            }
        }
        let dropped = sink.report().dropped;
        sink.resume();
        let report = wait_for(&mut sink, count - dropped);
        println!("capacity {capacity:?}, {count} sent: {report:?}");
        let jobs = count / 100;
        assert_eq!(report.received + report.dropped, count + jobs);
        assert_eq!(
            (report.handled + jobs, report.out_of_order),
            (report.received, 0)
        );
        assert!(dropped > 0 && report.peak_mib.unwrap() <= MAX_MIB);
        sink.0.stderr.after("MiB of messages waiting");
        assert!(sink.0.finish().status.success());
    }
}

#[tokio::test]
async fn unreadable_messages_are_all_counted_and_few_are_logged() {
    let Some(server) = Server::start() else {
        return;
    };
    let mut sink = Peer::start(&server.url(), Role::Sink { capacity: None });
    sink.resume();
    let client = async_nats::connect(server.url()).await.unwrap();
    let count = size(10_000, 50_000);
    for _ in 0..count {
        client.publish("events", "{".into()).await.unwrap();
    }
    let last = serde_json::to_vec(&Numbered::new(0, 0)).unwrap();
    client.request("events", last.into()).await.unwrap();
    let report = wait_for(&mut sink, 1);
    assert_eq!((report.received, report.dropped), (1, count));

    let log = sink.0.finish().stderr;
    let logged = log.matches("not the JSON of Numbered").count() as u64;
    let counts = log.lines().filter_map(|line| line.split_once("left_out="));
    let left_out: u64 = counts.map(|(_, count)| count.parse::<u64>().unwrap()).sum();
    assert!(logged < count / 10, "{logged}");
    assert_eq!(logged + left_out, count, "{log}");
}
