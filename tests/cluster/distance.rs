//! Two NATS servers that are some way apart.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use qb_runtime::prelude::*;

use crate::account::AccountCalls;
use crate::nats_fixture::{self, Order, SetOnDrop};
use crate::postgres_fixture::Postgres;
use crate::proxy::Mode;
use crate::rig::{Accounts, Node, Rig, Settings};
use crate::support::eventually;

fn spread_out() -> Option<Rig<'static>> {
    Rig::spread_out(Postgres::shared()?)
}

fn on_server(rig: &Rig<'_>, number: usize) -> Settings {
    Settings {
        nats: rig.nats_url(number),
        ..rig.direct.clone()
    }
}

/// Every payment must be answered, and be made once.
fn pay_during(accounts: &Accounts, script: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    let pay = |payer: u64| {
        let mut count = 0;
        while !is_over.load(SeqCst) {
            count += 1;
            let made = accounts
                .get(payer)
                .pay(4 * (count * 16 + payer) + 1, "payee".to_owned())
                .wait();
            assert_eq!(made.unwrap() as u64, count);
        }
    };
    thread::scope(|scope| {
        let _end = SetOnDrop(&is_over);
        (0..16).for_each(|payer| _ = scope.spawn(move || pay(payer)));
        script();
    });
}

#[test]
fn hosts_that_join_and_leave_on_the_other_server_fail_no_ask() {
    let Some(rig) = spread_out() else { return };
    let (stayer, accounts) = Node::host(&on_server(&rig, 0));
    pay_during(&accounts, || {
        for _ in 0..4 {
            let (visitor, _) = Node::host(&on_server(&rig, 1));
            stayer.await_even_shares(2);
            visitor.shut_down();
            stayer.await_even_shares(1);
        }
    });
}

#[test]
fn a_new_export_is_reached_from_the_other_server_at_once() {
    let Some(rig) = spread_out() else { return };
    let [near, far] = [0, 1]
        .map(|number| nats_fixture::Node::connect(&rig.nats_url(number), Duration::from_secs(30)));
    let scribe = near.serve().scribe;
    for number in 0..10 {
        let subject = format!("order.{number}");
        near.bridge.export::<Order>(&subject, scribe).unwrap();
        assert_eq!(
            far.bridge
                .import(&subject)
                .ask(Order::Echo("hello".to_owned()))
                .wait()
                .unwrap(),
            "hello"
        );
    }
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_server_that_goes_silent_or_into_lame_duck_mode_is_left_and_no_ask_fails() {
    for signal in ["STOP", "USR2"] {
        let Some(rig) = spread_out() else { return };
        // The second is out of reach until all have chosen the first.
        let second = rig.proxies_to(1);
        second.nats.set(Mode::Cut);
        let both = format!("{},{}", rig.nats_url(0), second.settings.nats);
        let settings = Settings {
            nats: both,
            lease: Duration::from_secs(10),
            ..rig.direct.clone()
        };
        let nodes = [(); 2].map(|()| Node::host(&settings));
        let (node, accounts) = &nodes[0];
        node.await_even_shares(2);
        second.nats.set(Mode::Open);
        pay_during(accounts, || {
            rig.nats.process.signal(signal);
            for (_, accounts) in &nodes {
                ask::all((0..50).map(|key| accounts.get(key).read()))
                    .wait()
                    .unwrap();
            }
            eventually("every process has reconnected", || {
                nodes
                    .iter()
                    .all(|(node, _)| node.bridge.stats().reconnects() > 0)
            });
        });
        assert!(
            node.cluster
                .members()
                .iter()
                .all(|member| !member.is_leaving())
        );
        rig.nats.process.signal("CONT");
    }
}
