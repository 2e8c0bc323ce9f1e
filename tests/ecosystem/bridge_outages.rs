//! The server freezes, dies and comes back.

use std::time::Duration;

use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason};

use crate::bridge::assert_fails;
use crate::nats_fixture::{Node, Order, Server, echo};
use crate::support::eventually;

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
