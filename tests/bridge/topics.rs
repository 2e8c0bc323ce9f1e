//! Topics across processes.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_channel::oneshot;
use qb_runtime::Topic;
use qb_runtime::prelude::*;

use crate::nats_fixture::{Collected, Node, Note, Numbered, Server, standstill};
use crate::support::eventually;

/// Blocks its core until the gate is dropped.
#[actor]
struct Subscriber {
    topic: Topic<Numbered>,
    numbers: mpsc::Sender<u64>,
    gate: Option<oneshot::Receiver<()>>,
}

#[actor]
impl Subscriber {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.topic);
    }

    #[on]
    fn collect(&mut self, Numbered(number, _): Numbered) {
        if let Some(gate) = self.gate.take() {
            _ = pollster::block_on(gate);
        }
        _ = self.numbers.send(number);
    }
}

fn subscribe(node: &Node, subject: &str) -> Collected {
    let topic = node.bridge.import_topic(subject).unwrap();
    let ((sender, numbers), (open, gate)) = (mpsc::channel(), oneshot::channel());
    let subscriber = Subscriber {
        topic,
        numbers: sender,
        gate: Some(gate),
    };
    node.engine.spawn(subscriber).started().wait().unwrap();
    Collected {
        gate: Some(open),
        numbers,
    }
}

fn export(node: &Node, subject: &str) -> Topic<Numbered> {
    let topic = Topic::new();
    node.bridge.export_topic(subject, &topic).unwrap();
    topic
}

fn publish_large(topic: Topic<Numbered>, count: u64) {
    thread::spawn(move || {
        (0..count).try_for_each(|number| {
            topic
                .publish_blocking(Numbered::new(number, 100_000))
                .map(drop)
        })
    });
}

#[test]
fn every_importer_gets_every_event_in_order_until_the_export_ends() {
    let Some(server) = Server::start() else {
        return;
    };
    let [here, first, second] = [(); 3].map(|()| Node::join(&server));
    let mut all = [
        subscribe(&first, "prices.tea"),
        subscribe(&second, "prices.*"),
    ];
    let topic = export(&here, "prices.tea");
    (0..2000).for_each(|number| assert_eq!(topic.publish(Numbered::new(number, 0)), 1));
    here.bridge.unexport("prices.tea").unwrap();
    assert_eq!(
        (
            here.bridge.stats().sent(),
            topic.publish(Numbered::new(0, 0))
        ),
        (2000, 0)
    );

    here.bridge.export_topic("prices.tea", &topic).unwrap();
    topic.publish(Numbered::new(2000, 0));
    all.iter_mut()
        .for_each(|collected| collected.expect(0..2001));
}

#[test]
fn a_slow_subscriber_holds_back_publish_blocking_in_the_other_process() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let mut collected = subscribe(&there, "prices");
    publish_large(export(&here, "prices"), 500);
    assert!(standstill(|| here.bridge.stats().sent()) < 100);
    collected.expect(0..500);
    assert_eq!(
        [
            here.bridge.stats().dropped(),
            there.bridge.stats().dropped()
        ],
        [0, 0]
    );
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_stalled_importer_holds_up_the_others_only_for_a_while_and_counts_what_it_misses() {
    let Some(server) = Server::start() else {
        return;
    };
    let (stalled, healthy) = (Node::join(&server), Node::join(&server));
    let here = Node::with_timeout(&server, Duration::from_secs(2));
    let (mut late, mut in_time) = (subscribe(&stalled, "prices"), subscribe(&healthy, "prices"));
    publish_large(export(&here, "prices"), 600);
    in_time.expect(0..600);
    eventually("the stalled one overflows", || {
        stalled.bridge.stats().dropped() > 0
    });
    late.expect(0..400);
    eventually("all are accounted for", || {
        stalled.bridge.stats().received() + stalled.bridge.stats().dropped() == 600
    });
}

#[test]
fn topics_end_with_a_shutdown_and_what_was_published_before_arrives() {
    let Some(server) = Server::start() else {
        return;
    };
    let (here, there) = (Node::join(&server), Node::join(&server));
    let mut collected = subscribe(&there, "prices");
    collected.gate = None;
    let topic = export(&here, "prices");
    (0..1000).for_each(|number| _ = topic.publish(Numbered::new(number, 0)));
    assert!(here.engine.shutdown().is_complete());
    drop(here.bridge);
    assert!(there.engine.shutdown().is_complete());
    assert!(collected.numbers.try_iter().eq(0..1000));
}

#[test]
fn an_unreadable_publication_is_counted_and_costs_no_other() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let mut collected = subscribe(&node, "prices");
    node.bridge.import("prices").send(Note("tea".into()));
    eventually("it is counted", || node.bridge.stats().dropped() == 1);
    export(&node, "prices").publish(Numbered::new(0, 0));
    collected.expect(0..1);
}
