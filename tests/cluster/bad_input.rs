//! Wrong settings, odd keys, and events that a host cannot take.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Cluster, ClusterBuilder, DeadLetterReason, Store};

use crate::account::{Account, AccountCalls, Note};
use crate::rig::{Node, Rig, SHARDS};

#[track_caller]
fn assert_says(error: impl ToString, words: &str) {
    let error = error.to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_wrong_setting_or_store_is_a_clear_error() {
    let Some(rig) = Rig::start() else { return };
    let node = Node::join(&rig.direct);
    let join = |builder: ClusterBuilder| builder.join(&node.bridge, &node.store);
    for name in ["", "a.b", "a b", "*", ">", &"x".repeat(129)] {
        assert_says(join(Cluster::builder(name)).unwrap_err(), "letters, digits");
    }
    for lease in [Duration::ZERO, Duration::MAX] {
        assert_says(
            join(Cluster::builder("bank").lease(lease)).unwrap_err(),
            "out of range",
        );
    }
    for shards in [0, 257] {
        assert_says(
            join(Cluster::builder("new").shards(shards)).unwrap_err(),
            "1 to 256 shards",
        );
    }
    assert_says(
        join(Cluster::builder("bank").shards(5)).unwrap_err(),
        &format!("it has {SHARDS} shards, and this process asks for 5"),
    );
    join(Cluster::builder("bank")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for store in [
        Store::sqlite(folder.path().join("bank.db")).unwrap(),
        Store::memory(),
    ] {
        assert_says(
            Cluster::builder("bank")
                .join(&node.bridge, &store)
                .unwrap_err(),
            "needs `Store::postgres`",
        );
    }
}

#[test]
fn entities_belong_to_one_cluster_and_one_engine() {
    let Some(rig) = Rig::start() else { return };
    let ((host, _), other) = (Node::host(&rig.direct), Node::join(&rig.direct));
    let (accounts, open) = (
        || other.engine.entities("accounts"),
        |me| Account::new(&me, ""),
    );
    assert_says(
        accounts().cluster(&host.cluster).start(open).unwrap_err(),
        "another engine",
    );
    assert_says(
        accounts().store(&other.store).start(open).unwrap_err(),
        "use a `Cluster`",
    );
    let rival = Cluster::builder("rival")
        .join(&other.bridge, &other.store)
        .unwrap();
    assert_says(
        accounts().cluster(&rival).start(open).unwrap_err(),
        "in the cluster \"bank\"",
    );
    accounts()
        .cluster(&other.cluster)
        .store(&other.store)
        .start(open)
        .unwrap();
    host.await_even_shares(2);
}

#[test]
fn any_text_is_a_key() {
    let Some(rig) = Rig::start() else { return };
    let (_host, hosted) = Node::host(&rig.direct);
    let (_asker, accounts) = Node::asker(&rig.direct);
    let longest = "\u{1}".repeat(1024);
    for (id, key) in (0..).zip([
        "",
        "a.b",
        "a b",
        "*",
        ">",
        "a\r\nPUB x 0\r\n",
        "\0",
        "\"\\",
        "é☃",
        &longest,
    ]) {
        accounts.get(key).send(Note(id, String::new()));
        assert_eq!(accounts.get(key).books().wait().unwrap().notes, [id]);
        assert_eq!(hosted.get(key).books().wait().unwrap().notes, [id]);
    }
    assert_eq!(
        accounts
            .get(longest + "x")
            .read()
            .wait()
            .unwrap_err()
            .kind(),
        AskErrorKind::Refused
    );
}

#[test]
fn an_event_without_a_wire_name_is_refused_even_if_its_entity_is_local() {
    let Some(rig) = Rig::start() else { return };
    for (_node, accounts) in [Node::host(&rig.direct), Node::asker(&rig.direct)].iter() {
        let error = accounts.get(1).nameless().wait().unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Refused);
        assert_says(error, "no wire name");
    }
}

#[test]
fn what_is_too_large_for_nats_is_an_error_that_tells_whether_it_was_handled() {
    let Some(rig) = Rig::start() else { return };
    let (_host, _) = Node::host(&rig.direct);
    let (asker, accounts) = Node::asker(&rig.direct);
    let error = accounts
        .get(1)
        .pay(1, "x".repeat(1 << 20))
        .wait()
        .unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Refused);
    assert_says(error, "over the NATS server's limit");
    assert_eq!(
        asker.dead_letters.recv().unwrap().1,
        DeadLetterReason::Unhandled
    );
    let error = accounts.get(1).fill(1 << 20).wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Uncertain);
    assert_says(error, "it was handled, but the reply");
}

mod later_version {
    use qb_runtime::prelude::*;

    #[event(wire = "freeze")]
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Freeze;

    #[actor]
    pub struct Account(u64);

    #[actor(durable = self.0)]
    impl Account {
        #[on]
        fn freeze(&self, _: Freeze) {}

        #[call(wire)]
        pub fn interest(&self) -> u64 {
            self.0
        }

        #[call(wire = "pay")]
        pub fn transfer(&self, iban: String) -> String {
            iban
        }

        #[call(wire = "host")]
        pub fn host_number(&self) -> u64 {
            self.0
        }

        #[call(wire = "is_waiting")]
        pub fn renamed(&self) -> bool {
            true
        }
    }
}

#[test]
fn a_process_of_another_version_gets_an_error_only_for_what_differs() {
    use later_version::{AccountCalls, Freeze};

    let Some(rig) = Rig::start() else { return };
    let ((_host, _), asker) = (Node::host(&rig.direct), Node::join(&rig.direct));
    let account = asker
        .cluster
        .entities::<later_version::Account>("accounts")
        .unwrap()
        .get(1);
    account.send(Freeze);
    assert_eq!(
        asker.dead_letters.recv().unwrap(),
        ("Freeze", DeadLetterReason::Unhandled)
    );
    for (error, kind, words) in [
        (
            account.interest().wait().unwrap_err(),
            AskErrorKind::Unhandled,
            "no handler for the wire name \"interest\"",
        ),
        (
            account.transfer("x".into()).wait().unwrap_err(),
            AskErrorKind::Refused,
            "cannot read the event \"pay\"",
        ),
        (
            account.host_number().wait().unwrap_err(),
            AskErrorKind::Uncertain,
            "reply cannot be read",
        ),
    ] {
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, words);
    }
    assert!(!account.renamed().wait().unwrap());
}
