//! Shutdowns, `unexport` and dropped bridges, with work under way.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::nats_fixture::{Collector, Job, Node, Note, Numbered, Order, Server, SetOnDrop, echo};
use crate::requests::assert_fails;
use crate::support::{PATIENCE, assert_in_order, eventually};

/// Asks when it starts, and again when it stops.
#[actor]
struct Customer {
    jobs: Recipient<Job>,
    answers: mpsc::Sender<Option<u32>>,
}

#[actor]
impl Customer {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        self.jobs
            .ask(Job(1))
            .on_reply(ctx, |this, answer, _| _ = this.answers.send(answer.ok()));
    }

    #[on]
    fn note(&self, _: Note) {}

    #[on_stop]
    async fn stop(&mut self) {
        _ = self.answers.send(self.jobs.ask(Job(2)).await.ok());
    }
}

#[test]
fn a_shutdown_waits_for_asks_through_the_bridge_and_on_stop_can_still_ask() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let desk = there.serve_desk("job");
    let (answers, answered) = mpsc::channel();
    let customer = here.engine.spawn(Customer {
        jobs: here.bridge.import("job"),
        answers,
    });
    let first = desk.next();
    let shutdown = thread::spawn(|| here.engine.shutdown());
    eventually("the shutdown begins", || {
        customer.try_send(Note(String::new())).is_err()
    });
    // If the ask were abandoned, `on_stop` would ask now.
    assert!(desk.0.recv_timeout(Duration::from_millis(200)).is_err());
    first.reply.send(10);
    desk.next().reply.send(20);
    assert!(shutdown.join().unwrap().is_complete());
    assert_eq!(Vec::from_iter(answered.try_iter()), [Some(10), Some(20)]);
}

#[test]
fn a_shutdown_does_not_wait_for_an_ask_that_was_given_up() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let _desk = there.serve_desk("job");
    let asked = here
        .bridge
        .import("job")
        .ask(Job(1))
        .timeout(Duration::from_millis(10));
    assert_fails(asked.wait(), AskErrorKind::TimedOut, &[]);
    assert!(here.engine.shutdown().is_complete());
}

#[test]
fn a_shutdown_tells_the_asker_of_a_reply_that_is_merely_kept() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let served = there.serve();
    let orders = here.bridge.import("order");
    let open = thread::spawn(move || orders.ask(Order::Keep).wait());
    assert_eq!(served.next_note(), "kept");
    assert!(there.engine.shutdown().is_complete());
    assert_fails(
        open.join().unwrap(),
        AskErrorKind::Gone,
        &["Order to Scribe"],
    );
}

#[test]
fn an_exporter_that_leaves_under_load_fails_no_ask() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, staying) = (Node::join(&server), Node::join(&server));
    staying.serve();
    let orders = here.bridge.import::<Order>("order");
    let ways_to_leave: [fn(Node); 3] = [
        |node| drop(node.bridge),
        |node| assert!(node.engine.shutdown().is_complete()),
        |node| node.bridge.unexport("order").unwrap(),
    ];
    let (failed, done) = (AtomicU32::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let _end_of_load = SetOnDrop(&done);
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let asked = ask::all((0..200).map(|n| orders.ask(echo(n)))).wait();
                    failed.fetch_add(
                        asked
                            .inspect_err(|error| println!("{error}"))
                            .is_err()
                            .into(),
                        Relaxed,
                    );
                }
            });
        }
        for leave in ways_to_leave.repeat(4) {
            let leaving = Node::join(&server);
            let served = leaving.serve();
            (0..100).for_each(|_| drop(served.next_note()));
            leave(leaving);
        }
    });
    assert_eq!(failed.into_inner(), 0);
}

#[test]
fn unexport_leaves_at_once_and_returns_when_all_is_answered() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let desk = there.serve_desk("job");
    // It cannot be read as a `Job`, so it is refused for as long as the subject is served.
    let (jobs, probe) = (
        here.bridge.import::<Job>("job"),
        here.bridge.import::<Order>("job"),
    );
    thread::scope(|scope| {
        let open = scope.spawn(|| jobs.ask(Job(1)).wait());
        let taken = desk.next();
        let leaving = scope.spawn(|| there.bridge.unexport("job"));
        eventually("the export leaves", || {
            probe.ask(echo("")).wait().unwrap_err().kind() == AskErrorKind::Gone
        });
        assert!(!leaving.is_finished());
        taken.reply.send(7);
        leaving.join().unwrap().unwrap();
        assert_eq!(open.join().unwrap().unwrap(), 7);
    });
    assert_in_order(
        &there.bridge.unexport("job").unwrap_err().to_string(),
        &["\"job\"", "does not export"],
    );

    let desk = there.serve_desk("job");
    jobs.send(Job(2));
    assert_eq!(desk.next().number, 2);
}

#[test]
fn unexport_on_a_core_is_an_error_that_names_the_cure() {
    let Some(server) = Server::start() else {
        return;
    };
    let Node { bridge, engine, .. } = Node::join(&server);
    let (tell, told) = mpsc::channel();
    engine.reserve::<Collector>().spawn(move || {
        _ = tell.send(bridge.unexport("order"));
        Collector::paused().0
    });
    let error = told.recv_timeout(PATIENCE).unwrap().unwrap_err();
    assert_in_order(&error.to_string(), &["would block a core", "ask::blocking"]);
}

#[test]
fn a_shutdown_passes_on_the_events_that_wait_in_the_bridge() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let (collector, mut collected) = Collector::paused();
    let collector = there.engine.reserve().capacity(4).spawn(|| collector);
    there
        .bridge
        .export::<Numbered>("events", collector.recipient())
        .unwrap();
    let served = there.serve();
    let events = here.bridge.import("events");
    (0..500).for_each(|number| events.send(Numbered::new(number, 0)));
    eventually("all are sent", || here.bridge.stats().sent() == 500);
    here.bridge
        .import("order")
        .ask(echo("behind the events"))
        .wait()
        .unwrap();

    let shutdown = thread::spawn(|| there.engine.shutdown());
    eventually("the shutdown begins", || {
        served.scribe.try_send(Note(String::new())).is_err()
    });
    collected.expect(0..500);
    assert!(shutdown.join().unwrap().is_complete());
}

#[test]
fn a_dropped_bridge_that_stops_waiting_says_which_requests_may_have_had_an_effect() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let desk = there.serve_desk("job");
    let jobs = here.bridge.import::<Job>("job");
    let open = thread::spawn(move || jobs.ask(Job(1)).wait());
    let _kept = desk.next();
    drop(there.bridge);
    assert_fails(
        open.join().unwrap(),
        AskErrorKind::Uncertain,
        &["closed before the exported actor answered"],
    );
}
