//! Deadlines, and the kinds that tell what is safe to repeat, across the bridge.

use std::thread;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, Breaker};

use crate::nats_fixture::{Clerk, Job, Node, Server, echo};
use crate::requests::assert_fails;
use crate::support::{PATIENCE, eventually};

#[actor]
struct Forwarder(Recipient<Job>, Breaker);

#[actor]
impl Forwarder {
    #[on]
    fn forward(&self, job: Job) -> impl Ask<Reply = u32> {
        self.0.ask(job).through(&self.1)
    }
}

#[test]
fn a_deadline_crosses_two_bridges_and_a_timeout_does_not() {
    let Some(server) = Server::start() else {
        return;
    };
    let [here, middle, there] = [(); 3].map(|()| Node::join(&server));
    let desk = there.serve_desk("inner");
    let forwarder = Forwarder(middle.bridge.import("inner"), Breaker::new(9, PATIENCE));
    middle
        .bridge
        .export::<Job>("outer", middle.engine.spawn(forwarder).recipient())
        .unwrap();
    let (jobs, limit) = (here.bridge.import::<Job>("outer"), PATIENCE / 2);
    let asking = thread::spawn(move || {
        jobs.ask(Job(1)).deadline(limit).wait()?;
        jobs.ask(Job(2)).timeout(limit).wait()
    });
    let first = desk.next();
    assert!((limit / 2..limit).contains(&first.time_left.unwrap()));
    first.reply.send(1);
    let second = desk.next();
    assert_eq!(second.time_left, None);
    second.reply.send(2);
    assert_eq!(asking.join().unwrap().unwrap(), 2);
}

#[test]
fn a_deadline_ends_the_remote_work_and_its_error_names_the_actor_that_was_slow() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let (clerk, desk) = Clerk::new();
    let forwarder = Forwarder(
        there.engine.spawn(clerk).recipient(),
        Breaker::new(1000, PATIENCE),
    );
    there
        .bridge
        .export::<Job>("job", there.engine.spawn(forwarder).recipient())
        .unwrap();
    let jobs = here.bridge.import::<Job>("job");
    // On a busy machine the remote error may come after the asker's own, which can name only the import.
    eventually("the remote error comes in time", || {
        let asked = jobs.ask(Job(1)).deadline(Duration::from_millis(500)).wait();
        assert_fails(asked, AskErrorKind::TimedOut, &[])
            .to_string()
            .contains("Job to Clerk")
    });
    let taken = desk.next();
    eventually("the work is called off", || taken.reply.is_closed());
}

/// Exports a forwarder whose breaker is open after one request.
pub fn serve_uncertain(node: &Node, subject: &str) {
    let forwarder = Forwarder(node.bridge.import("nobody"), Breaker::new(1, PATIENCE * 10));
    let forwarder = node.engine.spawn(forwarder);
    assert_fails(forwarder.ask(Job(0)).wait(), AskErrorKind::Gone, &[]);
    node.bridge
        .export::<Job>(subject, forwarder.recipient())
        .unwrap();
}

#[test]
fn uncertain_crosses_the_bridge_and_stops_a_retry() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    serve_uncertain(&there, "job");
    let jobs = here.bridge.import::<Job>("job");
    let retried = ask::retry(Backoff::fixed(Duration::ZERO).attempts(5), move || {
        jobs.ask(Job(1))
    })
    .wait();
    assert_fails(retried, AskErrorKind::Uncertain, &["\"job\""]);
    assert_eq!(here.bridge.stats().sent(), 1);
}

#[test]
fn requests_that_a_closing_bridge_never_passed_on_are_unavailable() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    // It is never started, so its backlog fills and the rest waits in the bridge.
    let slot = there.engine.reserve::<Clerk>();
    there
        .bridge
        .export::<Job>("job", slot.addr().recipient())
        .unwrap();
    there.serve();
    let (jobs, count) = (here.bridge.import::<Job>("job"), 6000);
    let asking =
        thread::spawn(move || ask::all((0..count).map(|n| jobs.ask(Job(n)).settled())).wait());
    eventually("all are sent", || {
        here.bridge.stats().sent() == u64::from(count)
    });
    here.bridge
        .import("order")
        .ask(echo("behind the jobs"))
        .wait()
        .unwrap();
    drop(there.bridge);

    let kinds = asking
        .join()
        .unwrap()
        .unwrap()
        .into_iter()
        .map(|outcome| outcome.unwrap_err().kind());
    let (mut unsure, mut unavailable) = (Vec::new(), 0);
    for (number, kind) in (0..).zip(kinds) {
        match kind {
            AskErrorKind::Uncertain => unsure.push(number),
            AskErrorKind::Unavailable => unavailable += 1,
            other => panic!("{other:?}"),
        }
    }
    assert!(unavailable > 0);
    let (clerk, desk) = Clerk::new();
    slot.spawn(|| clerk).send(Job(count));
    let handled =
        std::iter::repeat_with(|| desk.next().number).take_while(|&number| number < count);
    assert_eq!(Vec::from_iter(handled), unsure);
}
