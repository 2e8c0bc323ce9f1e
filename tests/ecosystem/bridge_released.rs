//! A process of the released commit, `released/peer.rs`, and this one ask each other.

use std::env;
use std::process::Command;

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::bridge::assert_fails;
use crate::bridge_deadlines::serve_uncertain;
use crate::nats_fixture::{Collector, Node, Numbered, Server};
use crate::support::{PATIENCE, Process, assert_in_order};

#[event(reply = String)]
#[derive(Serialize)]
enum Task {
    Echo(String),
    Refuse(&'static str),
    Panic(&'static str),
    Count,
    Ask(&'static str, Value),
    Send(&'static str, u64),
}

#[test]
#[ignore = "`.ci/slow released` builds the other process and runs this"]
fn a_released_process_and_this_one_ask_each_other() {
    let server = Server::start().unwrap();
    let program = env::var_os("QB_RELEASED_PEER").expect("QB_RELEASED_PEER names the program");
    let mut process = Process::start(Command::new(program).arg(server.url()));
    process.stdout.after("ready");
    let node = Node::join(&server);
    let peer = node.bridge.import::<Task>("released");

    // This is several windows of flow control, of which the other process knows nothing.
    for _ in 0..5000 {
        peer.send_blocking(Task::Echo("x".repeat(1000))).unwrap();
    }
    assert_eq!(peer.ask(Task::Count).wait().unwrap(), "5000");
    assert_eq!(
        peer.ask(Task::Echo("hi".into()))
            .deadline(PATIENCE)
            .wait()
            .unwrap(),
        "hi"
    );
    assert_fails(
        peer.ask(Task::Refuse("no")).wait(),
        AskErrorKind::Refused,
        &["refused: no"],
    );

    node.serve();
    serve_uncertain(&node, "job");
    let ask_back = |subject, request| peer.ask(Task::Ask(subject, request)).wait().unwrap();
    assert_eq!(ask_back("order", json!({"Echo": "hi"})), r#""hi""#);
    assert_in_order(
        &ask_back("order", json!({"Refuse": "no"})),
        &["Refused: ", "refused: no"],
    );
    assert_in_order(
        &ask_back("job", json!(1)),
        &["Failed: ", "may have had an effect"],
    );
    let (collector, mut collected) = Collector::paused();
    node.bridge
        .export::<Numbered>("events", node.engine.spawn(collector).recipient())
        .unwrap();
    peer.ask(Task::Send("events", 5000)).wait().unwrap();
    collected.expect(0..5000);

    assert_in_order(
        &ask_back("order", json!({"Panic": "here"})),
        &["Failed: ", "panicked at", "here"],
    );
    let error = assert_fails(
        peer.ask(Task::Panic("there")).wait(),
        AskErrorKind::Failed,
        &["panicked at"],
    );
    assert_eq!(error.failure().unwrap().message(), "there");
}
