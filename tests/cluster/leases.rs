//! A host that is cut off, while it still runs.

use std::thread;

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, Note};
use crate::proxy::Mode;
use crate::rig::{Node, Rig, SHORT_LEASE, Settings, key_on};
use crate::support::eventually;

#[test]
fn a_commit_that_arrives_after_the_takeover_is_left_out() {
    let Some(rig) = Rig::start() else { return };
    let proxies = rig.proxies();
    let ((heir, accounts), (former, of_former)) =
        (Node::host(&rig.direct), Node::host(&proxies.settings));
    heir.await_even_shares(2);
    let key = key_on(&of_former, former.cluster.id());
    proxies.postgres.set(Mode::Frozen);
    thread::scope(|scope| {
        let paying = scope.spawn(|| of_former.get(&key).pay(1, key.clone()).wait());
        heir.await_even_shares(1);
        assert_eq!(accounts.get(&key).read().wait().unwrap().payments, 0);
        proxies.postgres.set(Mode::Open);
        // If the lease ended before its handler ran, it has been taken to the new owner.
        let made = match paying.join().unwrap() {
            Ok(_) => "1",
            Err(error) => {
                assert_eq!(error.kind(), AskErrorKind::Uncertain, "{error}");
                "0"
            }
        };
        heir.await_even_shares(2);
        assert_eq!(rig.sql("SELECT count(*) FROM qb_state"), made);
    });
}

#[test]
fn a_reply_that_leaves_after_the_lease_has_ended_is_uncertain() {
    #[actor]
    struct Slow(
        u64,
        std::sync::mpsc::Sender<futures_channel::oneshot::Sender<()>>,
    );

    #[actor(durable = self.0)]
    impl Slow {
        #[call(wire)]
        async fn get(&self) -> u64 {
            let (open, gate) = futures_channel::oneshot::channel();
            self.1.send(open).unwrap();
            _ = gate.await;
            self.0
        }
    }

    let Some(rig) = Rig::start() else { return };
    let proxies = rig.proxies();
    let (host, observer) = (Node::join(&proxies.settings), Node::join(&rig.direct));
    let (sender, gates) = std::sync::mpsc::channel();
    let builder = host.engine.entities("slow").cluster(&host.cluster);
    let slow = builder.start(move |_| Slow(0, sender.clone())).unwrap();
    thread::scope(|scope| {
        let asking = scope.spawn(|| slow.get(1).get().wait());
        let gate = gates.recv().unwrap();
        observer.await_even_shares(1);
        proxies.postgres.set(Mode::Cut);
        eventually("the lease has ended", || {
            observer.cluster.members().is_empty()
        });
        drop(gate);
        let error = asking.join().unwrap().unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Uncertain);
        assert!(error.to_string().contains("lost its lease"), "{error}");
    });
}

#[test]
fn a_host_without_nats_gives_its_shards_away_and_gets_them_back() {
    let Some(rig) = Rig::start() else { return };
    let proxies = rig.proxies();
    let ((other, accounts), (cut_off, _)) =
        (Node::host(&rig.direct), Node::host(&proxies.settings));
    other.await_even_shares(2);
    let account = accounts.get(key_on(&accounts, cut_off.cluster.id()));
    proxies.nats.set(Mode::Frozen);
    eventually("it has none", || {
        other
            .cluster
            .members()
            .iter()
            .any(|member| member.is_leaving() && member.shards() == 0)
    });
    assert_eq!(account.host().wait().unwrap(), other.cluster.id());
    proxies.nats.set(Mode::Open);
    other.await_even_shares(2);
}

#[test]
fn without_a_host_an_ask_is_unavailable_and_a_send_is_a_dead_letter() {
    let Some(rig) = Rig::start() else { return };
    let (asker, accounts) = Node::asker(&Settings {
        lease: SHORT_LEASE / 2,
        ..rig.direct.clone()
    });
    accounts.get(1).send(Note(1, String::new()));
    let error = accounts.get(1).pay(1, "2".into()).wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Unavailable);
    assert!(
        error
            .to_string()
            .contains("no process of the cluster \"bank\" hosts \"accounts\""),
        "{error}"
    );
    assert_eq!(asker.dead_letters.recv().unwrap().0, "Note");
    let (_host, _) = Node::host(&rig.direct);
    assert_eq!(accounts.get(1).read().wait().unwrap().payments, 0);
}
