//! Two engines that reach each other through a real server.

use std::collections::HashMap;
use std::time::Duration;

use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, DeadLetterReason};
use serde::{Deserialize, Serialize, Serializer};
use tempfile::TempDir;

use crate::nats_fixture::{Job, Node, Note, Order, Server, echo};
use crate::support::{Process, assert_in_order, eventually, tool};

#[track_caller]
pub fn assert_fails<T>(
    outcome: Result<T, AskError>,
    kind: AskErrorKind,
    fragments: &[&str],
) -> AskError {
    let error = outcome.err().expect("the ask succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    assert_in_order(&error.to_string(), fragments);
    error
}

#[test]
fn sends_and_asks_arrive_in_order() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let served = there.serve();
    let (orders, notes) = (
        here.bridge.import::<Order>("order"),
        here.bridge.import::<Note>("note"),
    );
    for n in 0..1000 {
        orders.send(echo(n));
        if n % 100 == 99 {
            assert_eq!(orders.ask(echo("asked")).wait().unwrap(), "asked");
        }
    }
    for n in 0..1000 {
        assert_eq!(served.next_note(), n.to_string());
        if n % 100 == 99 {
            assert_eq!(served.next_note(), "asked");
        }
    }
    notes.send(Note("plain".into()));
    assert_eq!(served.next_note(), "plain");
}

#[test]
fn each_of_many_asks_gets_its_own_answer() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let served = there.serve();
    let orders = here.bridge.import::<Order>("order");
    let texts: Vec<_> = (0..5000).map(|n| n.to_string()).collect();
    assert_eq!(
        ask::all(texts.iter().map(|text| orders.ask(echo(text))))
            .wait()
            .unwrap(),
        texts
    );
    assert_eq!(Vec::from_iter(served.notes.try_iter()), texts);
}

#[actor(aggregate)]
struct Halves {
    left: String,
    right: String,
}

#[test]
fn an_import_gathers_like_a_local_recipient() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    there.serve();
    let orders = here.bridge.import::<Order>("order");
    let gather = |right| {
        Halves::gather()
            .left(orders.ask(echo("a")))
            .right(orders.ask(right))
            .wait()
    };
    let halves = gather(echo("b")).unwrap();
    assert_eq!(halves.left + &halves.right, "ab");
    let refused = gather(Order::Refuse("no".into()));
    let error = assert_fails(
        refused,
        AskErrorKind::Refused,
        &["Halves.right: Order to ", "\"order\"", "refused: no"],
    );
    assert_eq!(error.parts(), ["right"]);
}

#[test]
fn exporters_of_one_subject_share_its_load() {
    let Some(server) = Server::start() else {
        return;
    };
    let [here, first, second] = [(); 3].map(|()| Node::join(&server));
    let served = [first.serve(), second.serve()];
    let orders = here.bridge.import::<Order>("order");
    ask::all((0..200).map(|n| orders.ask(echo(n))))
        .wait()
        .unwrap();
    let [first, second] = served.map(|served| served.notes.try_iter().count());
    assert!(
        first > 0 && second > 0 && first + second == 200,
        "{first} and {second}"
    );
}

#[test]
fn a_remote_failure_keeps_its_kind_and_cause() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    there.serve();
    let orders = here.bridge.import::<Order>("order");
    assert_fails(
        orders.ask(Order::Forget).wait(),
        AskErrorKind::Dropped,
        &["Order to Scribe"],
    );

    let message = "two\r\n\r\nlines, \"quoted\"";
    let panicked = orders.ask(Order::Panic(message.into())).wait();
    let error = assert_fails(
        panicked,
        AskErrorKind::Failed,
        &["Order to Scribe", "panicked at", message],
    );
    let failure = error.failure().unwrap();
    assert!(failure.is_panic());
    assert_eq!(
        (failure.actor_type(), failure.event(), failure.message()),
        ("Scribe", Some("Order"), message)
    );
    assert!(failure.location().unwrap().contains("nats_fixture.rs"));
}

#[test]
fn no_responder_is_gone_without_waiting_for_the_timeout() {
    let Some(server) = Server::start() else {
        return;
    };
    let here = Node::join(&server);
    let asked = here.bridge.import::<Order>("nobody").ask(echo("")).wait();
    assert_fails(asked, AskErrorKind::Gone, &["\"nobody\"", "nothing serves"]);
}

#[test]
fn an_export_ends_with_its_actor_or_its_bridge() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let orders = here.bridge.import::<Order>("order");
    let unserved = || {
        let asked = orders.ask(echo("")).timeout(Duration::from_secs(1)).wait();
        asked.is_err_and(|error| error.to_string().contains("nothing serves"))
    };
    there.serve().scribe.stop();
    eventually("the stopped actor's export ends", unserved);

    there.serve();
    assert_eq!(orders.ask(echo("again")).wait().unwrap(), "again");
    drop(there.bridge);
    eventually("the dropped bridge's export ends", unserved);
}

#[test]
fn a_silent_exporter_times_out_by_default() {
    let Some(server) = Server::start() else {
        return;
    };
    let there = Node::join(&server);
    there.serve();
    let engine = Engine::builder().cores(1).start().unwrap();
    let bridge = Bridge::connect(&engine, &server.url()).unwrap();
    assert_fails(
        bridge.import::<Order>("order").ask(Order::Keep).wait(),
        AskErrorKind::TimedOut,
        &["10s"],
    );
}

#[test]
fn dropping_the_bridge_flushes_its_sends_fails_its_asks_and_stops_its_imports() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let served = there.serve();
    let orders = here.bridge.import::<Order>("order");
    let open = std::thread::spawn(move || orders.ask(Order::Keep).wait());
    assert_eq!(served.next_note(), "kept");
    (0..100).for_each(|n| orders.send(echo(n)));
    drop(here.bridge);

    (0..100).for_each(|n| assert_eq!(served.next_note(), n.to_string()));
    assert_fails(
        open.join().unwrap(),
        AskErrorKind::Gone,
        &["the bridge has closed"],
    );
    assert!(!here.engine.join().has_error());
}

#[test]
fn an_oversized_request_or_reply_fails_alone() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    there.serve();
    let orders = here.bridge.import::<Order>("order");
    let huge = "x".repeat(2 << 20);
    assert_fails(
        orders.ask(echo(&huge)).wait(),
        AskErrorKind::Refused,
        &["limit of 1048576"],
    );
    assert_fails(
        orders.ask(Order::Fill(huge.len())).wait(),
        AskErrorKind::Uncertain,
        &["reply", "limit of 1048576"],
    );
    // The reason fits into the request, but not into the error that repeats it.
    let refused = orders.ask(Order::Refuse("é".repeat((1 << 19) - 10))).wait();
    assert_fails(refused, AskErrorKind::Refused, &["refused: ééé"]);
    orders.send(echo(&huge));
    assert_eq!(here.next_dead_letter(), ("Order", DeadLetterReason::Failed));
    assert_eq!(orders.ask(echo("next")).wait().unwrap(), "next");
}

#[event(reply = String)]
#[derive(Serialize)]
enum Awkward {
    Echo(&'static str),
    TupleKeys(HashMap<(u8, u8), u8>),
    Panic(#[serde(serialize_with = "explode")] ()),
}

fn explode<S: Serializer>(_: &(), _: S) -> Result<S::Ok, S::Error> {
    panic!("cannot be written")
}

#[test]
fn an_event_that_cannot_become_json_fails_alone() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    node.serve();
    let orders = node.bridge.import::<Awkward>("order");
    let keyed = orders.ask(Awkward::TupleKeys([((1, 2), 3)].into())).wait();
    assert_fails(keyed, AskErrorKind::Refused, &["key must be a string"]);
    assert_fails(
        orders.ask(Awkward::Panic(())).wait(),
        AskErrorKind::Refused,
        &["cannot be written"],
    );
    assert_eq!(orders.ask(Awkward::Echo("next")).wait().unwrap(), "next");
}

#[test]
fn a_subject_that_nats_cannot_carry_is_refused() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let scribe = node.serve().scribe;
    for subject in [
        "",
        "two words",
        "line\r\nPING",
        "empty..token",
        &"long".repeat(2000),
    ] {
        let error = node
            .bridge
            .export::<Order>(subject, scribe.recipient())
            .unwrap_err();
        assert_in_order(&error.to_string(), &["a subject is"]);
        let asked = node.bridge.import::<Order>(subject).ask(echo("")).wait();
        assert_fails(asked, AskErrorKind::Refused, &["a subject is"]);
    }
    assert_eq!(
        node.bridge
            .import::<Order>("order")
            .ask(echo("next"))
            .wait()
            .unwrap(),
        "next"
    );
}

#[test]
fn connecting_takes_credentials_and_tls_from_the_options() {
    let Some(mut openssl) = tool("openssl") else {
        return;
    };
    let folder = TempDir::new().unwrap();
    let [certificate, key] =
        ["cert.pem", "key.pem"].map(|name| format!("{}/{name}", folder.path().display()));
    openssl.args([
        "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
    ]);
    openssl.args([
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "basicConstraints=CA:FALSE",
    ]);
    assert!(
        Process::start(openssl.args(["-out", &certificate, "-keyout", &key]))
            .finish()
            .status
            .success()
    );
    let options = [
        "--auth",
        "sesame",
        "--tls",
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
    ];
    let Some(server) = Server::start_with(&options) else {
        return;
    };

    let engine = Engine::builder().cores(1).start().unwrap();
    let connect = |token: &str| {
        let options = ConnectOptions::with_token(token.into())
            .add_root_certificates(certificate.clone().into());
        Bridge::connect_with(&engine, &server.url(), options)
    };
    assert_in_order(
        &connect("wrong").unwrap_err().to_string(),
        &["cannot connect to NATS", "authorization"],
    );
    let bridge = connect("sesame").unwrap();
    assert_fails(
        bridge.import::<Order>("order").ask(echo("")).wait(),
        AskErrorKind::Gone,
        &["nothing serves"],
    );
}

#[test]
fn an_exporter_gives_up_on_its_silent_actor() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (
        Node::join(&server),
        Node::with_timeout(&server, Duration::from_secs(1)),
    );
    there.serve();
    let asked = here.bridge.import("order").ask(Order::Keep).wait();
    assert_fails(
        asked,
        AskErrorKind::TimedOut,
        &["the exported actor did not answer within 1s"],
    );
}

#[test]
fn an_exporter_takes_on_a_bounded_number_of_requests() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let served = there.serve();
    let orders = here.bridge.import("order");
    let asked = ask::all((0..=16_384).map(|_| orders.ask(Order::Keep))).wait();
    assert_fails(
        asked,
        AskErrorKind::Overloaded,
        &["16384 unanswered requests"],
    );
    served.scribe.stop();
    served.scribe.stopped().wait().unwrap();
    assert_eq!(served.notes.try_iter().count(), 16_384);
}

#[derive(Serialize, Deserialize)]
struct Brittle {
    breaks: bool,
}

impl Drop for Brittle {
    fn drop(&mut self) {
        assert!(!self.breaks, "broke when dropped");
    }
}

#[event(reply = Brittle)]
#[derive(Serialize, Deserialize)]
struct Make {
    breaks: bool,
}

#[actor]
struct Maker;

#[actor]
impl Maker {
    #[on]
    fn make(&self, Make { breaks }: Make) -> Brittle {
        Brittle { breaks }
    }
}

#[test]
fn a_reply_whose_drop_panics_does_not_end_its_export() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let maker = node.engine.spawn(Maker).recipient();
    node.bridge.export::<Make>("make", maker).unwrap();
    let maker = node.bridge.import::<Make>("make");
    let mut brittle = maker.ask(Make { breaks: true }).wait().unwrap();
    assert!(std::mem::take(&mut brittle.breaks));
    assert!(!maker.ask(Make { breaks: false }).wait().unwrap().breaks);
}

/// Answers with the quotient.
#[event(reply = Vec<Option<f64>>)]
#[derive(Serialize, Deserialize)]
struct Divide(Option<f32>, f64);

#[actor]
struct Divider;

#[actor]
impl Divider {
    #[on]
    fn divide(&self, Divide(dividend, divisor): Divide) -> Vec<Option<f64>> {
        vec![dividend.map(|dividend| f64::from(dividend) / divisor)]
    }
}

#[test]
fn a_float_that_is_not_finite_is_refused_in_both_directions() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    node.bridge
        .export::<Divide>("divide", node.engine.spawn(Divider).recipient())
        .unwrap();
    let divider = node.bridge.import::<Divide>("divide");
    for bad in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN] {
        assert_fails(
            divider.ask(Divide(Some(bad), 1.0)).wait(),
            AskErrorKind::Refused,
            &["no JSON form", "not a finite number"],
        );
    }
    assert_fails(
        divider.ask(Divide(Some(1.0), 0.0)).wait(),
        AskErrorKind::Uncertain,
        &["the reply", "inf is not a finite number"],
    );
    assert_eq!(divider.ask(Divide(None, 0.0)).wait().unwrap(), [None]);
    assert_eq!(
        divider.ask(Divide(Some(1.0), 4.0)).wait().unwrap(),
        [Some(0.25)]
    );
    assert_eq!(node.bridge.stats().dropped(), 4);
}

#[test]
fn the_figures_count_events_requests_and_replies() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    there.serve();
    let orders = here.bridge.import::<Order>("order");
    (0..3).for_each(|n| orders.send(echo(n)));
    ask::all((0..2).map(|n| orders.ask(echo(n))))
        .wait()
        .unwrap();
    let figures = |node: &Node| {
        let stats = node.bridge.stats();
        [
            stats.sent(),
            stats.received(),
            stats.dropped(),
            stats.reconnects(),
        ]
    };
    assert_eq!(
        (figures(&here), figures(&there)),
        ([5, 2, 0, 0], [2, 5, 0, 0])
    );
}

#[test]
fn a_reply_that_comes_too_late_is_counted_as_dropped() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (
        Node::with_timeout(&server, Duration::from_millis(500)),
        Node::join(&server),
    );
    let desk = there.serve_desk("job");
    assert_fails(
        here.bridge.import("job").ask(Job(1)).wait(),
        AskErrorKind::TimedOut,
        &[],
    );
    desk.next().reply.send(1);
    eventually("the reply is counted", || {
        here.bridge.stats().dropped() == 1
    });
}
