//! What can be exported and imported, and what that keeps.

use qb_runtime::AskErrorKind;
use qb_runtime::nats::{Bridge, BridgeError};
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::nats_fixture::{Job, Node, Note, Numbered, Server};
use crate::requests::assert_fails;
use crate::support::{assert_in_order, eventually};

#[track_caller]
fn assert_circle(exported: Result<(), BridgeError>) {
    let error = exported.unwrap_err().to_string();
    assert_in_order(&error, &["arrive again", "use another subject"]);
}

#[test]
fn an_export_that_would_close_a_circle_is_refused() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let bridge = &node.bridge;
    let topic = |subject| bridge.import_topic::<Numbered>(subject).unwrap();
    for pattern in ["prices.tea", "prices.*", "prices.>", "*.tea"] {
        let imported = topic(pattern);
        assert_circle(bridge.export_topic("prices.tea", &imported));
        assert_eq!(imported.subscribers(), 0);
        assert_circle(bridge.export(pattern, bridge.import::<Job>("prices.tea")));
    }
    bridge.export_topic("prices", &topic("prices.>")).unwrap();
    bridge
        .export_topic("prices.tea.green", &topic("prices.*"))
        .unwrap();

    bridge.export_topic("b", &topic("a")).unwrap();
    bridge.export("b", bridge.import::<Numbered>("c")).unwrap();
    let last = topic("c");
    assert_circle(bridge.export_topic("a", &last));
    bridge.unexport("b").unwrap();
    bridge.export_topic("a", &last).unwrap();
}

#[test]
fn a_topic_keeps_its_subject_on_another_server_but_not_through_another_bridge_to_its_own() {
    let (Some(server), Some(other)) = (Server::start(), Server::start()) else {
        return;
    };
    let (node, far) = (Node::join(&server), Node::join(&other));
    let [to_same, to_other] =
        [&server, &other].map(|server| Bridge::connect(&node.engine, &server.url()).unwrap());
    let prices = node.bridge.import_topic::<Numbered>("prices").unwrap();
    assert_circle(to_same.export_topic("prices", &prices));

    to_other.export_topic("prices", &prices).unwrap();
    let _far_prices = far.bridge.import_topic::<Numbered>("prices").unwrap();
    to_same.import("prices").send(Numbered::new(1, 0));
    eventually("it is passed on", || far.bridge.stats().received() == 1);

    let back = to_other.import_topic::<Numbered>("prices").unwrap();
    assert_circle(node.bridge.export_topic("prices", &back));
}

#[event(reply = u32)]
#[derive(Serialize, Deserialize)]
struct Add(u32);

#[actor]
struct Counter(u32);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(amount): Add, reply: Reply<u32>, ctx: &mut Ctx<Self>) {
        match amount {
            0 => ctx.stop(),
            13 => return reply.fail("unlucky"),
            _ => self.0 += amount,
        }
        reply.send(self.0);
    }
}

#[test]
fn an_entity_or_an_address_is_exported_as_it_is() {
    let Some(server) = Server::start() else {
        return;
    };
    let Node { bridge, engine, .. } = &Node::join(&server);
    let counters = engine.entities("counters").start(|_| Counter(0)).unwrap();
    bridge.export::<Add>("seven", counters.get(7)).unwrap();
    bridge
        .export::<Add>("plain", engine.spawn(Counter(40)))
        .unwrap();
    assert_eq!(bridge.import("plain").ask(Add(2)).wait().unwrap(), 42);

    let seven = bridge.import("seven");
    seven.send(Add(1));
    assert_eq!(seven.ask(Add(2)).wait().unwrap(), 3);
    assert_eq!(counters.get(7).ask(Add(1)).wait().unwrap(), 4);
    assert_fails(
        seven.ask(Add(13)).wait(),
        AskErrorKind::Refused,
        &["counters/7", "unlucky"],
    );

    seven.ask(Add(0)).wait().unwrap();
    eventually("it sleeps", || counters.awake() == 0);
    assert_eq!(seven.ask(Add(5)).wait().unwrap(), 5);
}

#[test]
fn importing_a_subject_again_spawns_no_actor() {
    let Some(server) = Server::start() else {
        return;
    };
    let Node { bridge, engine, .. } = &Node::join(&server);
    let first = bridge.import::<Job>("jobs");
    assert!((0..100).all(|_| bridge.import::<Job>("jobs") == first));
    assert_eq!(engine.stats().actors(), 1);
    assert_ne!(bridge.import::<Note>("jobs").id(), first.id());
    assert_ne!(bridge.import::<Job>("chores"), first);
}
