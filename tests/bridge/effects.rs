//! What an error from across the bridge says about the effect of its request.

use qb_runtime::AskErrorKind::*;
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, Backoff};
use serde::{Deserialize, Serialize};

use crate::nats_fixture::{Clerk, Job, Node, Order, Server, echo};

fn verdict<T: std::fmt::Debug>(result: Result<T, AskError>) -> (AskErrorKind, bool) {
    let error = result.unwrap_err();
    (error.kind(), error.may_have_had_effect())
}

#[test]
fn only_a_request_that_reached_no_handler_had_no_effect() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let _served = there.serve();
    let full = there.engine.reserve::<Clerk>().capacity(1);
    full.addr().send(Job(0));
    there
        .bridge
        .export::<Job>("full", full.addr().recipient())
        .unwrap();
    let job = |subject| verdict(here.bridge.import(subject).ask(Job(1)).wait());
    let order = |order| verdict(here.bridge.import("order").ask(order).wait());

    assert_eq!(job("nobody"), (Gone, false));
    assert_eq!(job("not valid"), (Refused, false));
    assert_eq!(job("order"), (Refused, false));
    assert_eq!(job("full"), (Overloaded, false));
    assert_eq!(order(echo("x".repeat(2 << 20))), (Refused, false));

    assert_eq!(order(Order::Refuse("no".into())), (Refused, true));
    assert_eq!(order(Order::Forget), (Dropped, true));
    let desk = there.serve_desk("desk");
    std::thread::scope(|scope| {
        let overloaded = full.addr().ask(Job(2)).wait().unwrap_err();
        scope.spawn(move || desk.next().reply.fail(overloaded));
        assert_eq!(job("desk"), (Overloaded, true));
    });
}

/// Answers with so many bytes.
#[event(reply = String)]
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Charge(usize);

/// The same request, from a program that expects another reply.
#[event(reply = u64)]
#[derive(Serialize)]
struct OtherCharge(usize);

#[actor]
struct Card(u32);

#[actor]
impl Card {
    #[on]
    fn charge(&mut self, Charge(bytes): Charge) -> String {
        self.0 += 1;
        "x".repeat(bytes)
    }

    #[call]
    fn charges(&self) -> u32 {
        self.0
    }
}

#[test]
fn a_request_whose_reply_is_too_large_or_unreadable_is_not_retried() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let card = node.engine.spawn(Card(0));
    node.bridge
        .export::<Charge>("charge", card.recipient())
        .unwrap();
    let backoff = Backoff::fixed(std::time::Duration::ZERO).attempts(5);

    let remote = node.bridge.import("charge");
    let too_large = ask::retry(backoff, move || remote.ask(Charge(2 << 20)));
    assert_eq!(verdict(too_large.wait()), (Uncertain, true));
    assert_eq!(card.charges().wait().unwrap(), 1);

    let remote = node.bridge.import("charge");
    let unreadable = ask::retry(backoff, move || remote.ask(OtherCharge(1)));
    assert_eq!(verdict(unreadable.wait()), (Uncertain, true));
    assert_eq!(card.charges().wait().unwrap(), 2);
}
