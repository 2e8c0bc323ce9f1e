//! The server freezes, dies and comes back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason};

use crate::nats_fixture::{Collector, Node, Numbered, Order, Server, echo, standstill};
use crate::requests::assert_fails;
use crate::support::{PATIENCE, eventually};

#[test]
fn exports_and_imports_resume_after_a_restart_and_stale_asks_are_not_delivered() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let node = Node::with_timeout(&server, Duration::from_secs(1));
    let served = node.serve();
    let orders = node.bridge.import::<Order>("order");
    server.process.kill();
    eventually("the bridge notices", || !node.bridge.is_connected());
    assert_fails(
        orders.ask(echo("stale")).wait(),
        AskErrorKind::TimedOut,
        &["\"order\""],
    );
    orders.send(echo("buffered"));

    server.restart();
    assert_eq!(served.next_note(), "buffered");
    assert_eq!(orders.ask(echo("fresh")).wait().unwrap(), "fresh");
    assert_eq!(served.next_note(), "fresh");
}

#[test]
fn during_an_outage_the_buffer_is_bounded() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let orders = node.bridge.import::<Order>("order");
    server.process.kill();
    eventually("the bridge notices", || !node.bridge.is_connected());
    let large = "x".repeat(1_000_000);
    (0..40).for_each(|_| orders.send(echo(&large)));
    assert_eq!(
        node.next_dead_letter(),
        ("Order", DeadLetterReason::Overloaded)
    );
    assert_fails(
        orders.ask(echo(&large)).wait(),
        AskErrorKind::Overloaded,
        &["32 MiB"],
    );
}

#[test]
fn a_frozen_server_delays_no_timeout_and_no_drop() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::with_timeout(&server, Duration::from_millis(200));
    let orders = node.bridge.import::<Order>("order");
    server.process.signal("STOP");
    let text = "x".repeat(4000);
    for outcome in ask::all((0..5000).map(|_| orders.ask(echo(&text)).settled()))
        .wait()
        .unwrap()
    {
        assert_fails(outcome, AskErrorKind::TimedOut, &[]);
    }
    drop(node.bridge);
    assert!(!node.engine.join().has_error());
}

#[test]
fn a_bridge_that_has_given_up_reconnecting_says_so() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let engine = Engine::builder().cores(1).start().unwrap();
    let options = ConnectOptions::new()
        .max_reconnects(1)
        .request_timeout(None);
    let bridge = Bridge::connect_with(&engine, &server.url(), options).unwrap();
    let orders = bridge.import::<Order>("order");
    server.process.kill();
    for _ in 0..2 {
        assert_fails(
            orders.ask(echo("")).wait(),
            AskErrorKind::Gone,
            &["the bridge has closed"],
        );
    }
    let error = bridge.export("order", orders).unwrap_err();
    assert!(
        error.to_string().contains("the bridge has closed"),
        "{error}"
    );
}

#[test]
fn an_ask_that_is_given_up_during_an_outage_is_never_sent() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let served = node.serve();
    let orders = node.bridge.import::<Order>("order");
    server.process.kill();
    eventually("the bridge notices", || !node.bridge.is_connected());
    // The asks wait behind this, so the bridge looks at them only after the reconnection.
    orders.send(echo("first"));
    let soon = Duration::from_millis(20);
    assert_fails(
        orders.ask(echo("timeout")).timeout(soon).wait(),
        AskErrorKind::TimedOut,
        &[],
    );
    assert_fails(
        orders.ask(echo("deadline")).deadline(soon).wait(),
        AskErrorKind::TimedOut,
        &[],
    );
    assert!(
        orders
            .ask(echo("dropped"))
            .into_future()
            .now_or_never()
            .is_none()
    );
    let (tell, outcomes) = mpsc::channel();
    node.engine.spawn(Hasty(orders, tell));
    assert_eq!(
        outcomes.recv_timeout(PATIENCE),
        Ok(Err(AskErrorKind::TimedOut))
    );

    server.restart();
    assert_eq!(orders.ask(echo("fresh")).wait().unwrap(), "fresh");
    assert_eq!(Vec::from_iter(served.notes.try_iter()), ["first", "fresh"]);
    let stats = node.bridge.stats();
    assert_eq!((stats.dropped(), stats.reconnects()), (4, 1));
}

#[actor]
struct Hasty(Recipient<Order>, mpsc::Sender<Result<String, AskErrorKind>>);

#[actor]
impl Hasty {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        let asked = self
            .0
            .ask(echo("from an actor"))
            .timeout(Duration::from_millis(20));
        asked.on_reply(ctx, |this, outcome, _| {
            _ = this.1.send(outcome.map_err(|error| error.kind()))
        });
    }
}

#[test]
fn during_an_outage_a_waiting_producer_is_held_back_and_loses_nothing() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let (collector, mut collected) = Collector::paused();
    node.bridge
        .export::<Numbered>("events", node.engine.spawn(collector).recipient())
        .unwrap();
    let events = node.bridge.import("events");
    server.process.kill();
    eventually("the bridge notices", || !node.bridge.is_connected());
    let accepted = AtomicU64::new(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..400 {
                events
                    .send_blocking(Numbered::new(number, 100_000))
                    .unwrap();
                accepted.fetch_add(1, Relaxed);
            }
        });
        let held_at = standstill(|| accepted.load(Relaxed));
        server.restart();
        collected.expect(0..400);
        assert!(held_at < 100, "{held_at}");
    });
}
