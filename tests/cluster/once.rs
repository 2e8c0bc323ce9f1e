//! Requests with ids, while hosts are killed.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use qb_runtime::prelude::*;

use crate::account::AccountCalls;
use crate::host_process::HostProcess;
use crate::rig::{Node, Rig, SHORT_LEASE, Settings};
use crate::support::eventually;

const CLIENTS: u64 = 24;

#[test]
fn killing_a_host_under_load_fails_no_ask_and_repeats_no_effect() {
    let Some(rig) = Rig::start() else { return };
    let settings = Settings {
        lease: SHORT_LEASE,
        ..rig.direct.clone()
    };
    let mut hosts = Vec::from_iter((0..3).map(|_| HostProcess::start(&settings)));
    let (asker, accounts) = Node::asker(&rig.direct);
    asker.await_even_shares(3);
    let (answered, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let pay = |client: u64| {
        let (account, mut paid) = (accounts.get(client), 0);
        while !is_over.load(SeqCst) {
            paid += 1;
            let payment = account
                .pay(paid, format!("payee {client}"))
                .once(&paid.to_string());
            assert_eq!(payment.wait().unwrap() as u64, paid);
            answered.fetch_add(1, SeqCst);
        }
        assert_eq!(account.read().wait().unwrap().payments as u64, paid);
    };
    thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|client| scope.spawn(move || pay(client))));
        for hosts_left in [2, 1] {
            let enough = answered.load(SeqCst) + 5 * CLIENTS;
            eventually("more are answered", || {
                answered.load(SeqCst) >= enough || clients.iter().any(|client| client.is_finished())
            });
            hosts[hosts_left].process.kill();
            asker.await_even_shares(hosts_left);
        }
        is_over.store(true, SeqCst);
    });
    asker.shut_down();
}
