//! URLs, credentials, TLS and permissions.

use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Topic};
use tempfile::TempDir;

use crate::nats_fixture::{Node, Note, Numbered, Order, Server, echo};
use crate::nats_peer::{Peer, Role};
use crate::requests::assert_fails;
use crate::support::{PATIENCE, Process, assert_in_order, eventually, tool};

fn with_credentials(server: &Server, credentials: &str) -> String {
    server.url().replace("//", &format!("//{credentials}@"))
}

/// Connects and asks in a process of its own, and returns its log.
fn connect_elsewhere(url: &str, root_certificate: Option<String>) -> String {
    let finished = Peer::start(url, Role::Connect { root_certificate })
        .0
        .finish();
    assert!(finished.status.success(), "{finished:?}");
    finished.stderr
}

#[test]
fn credentials_in_a_url_are_used_and_never_logged() {
    for (options, credentials) in [
        (
            &["--user", "ann", "--pass", "sesame,/@"][..],
            "ann:sesame%2C%2F%40",
        ),
        (&["--auth", "sesame"], "sesame"),
    ] {
        let Some(server) = Server::start_with(options) else {
            return;
        };
        let log = connect_elsewhere(&with_credentials(&server, credentials), None);
        assert!(
            log.contains("async_nats") && !log.contains("sesame"),
            "{log}"
        );
    }
}

#[test]
fn a_bad_url_is_explained_without_its_password() {
    let Some(server) = Server::start_with(&["--user", "ann", "--pass", "right"]) else {
        return;
    };
    let engine = Engine::builder().cores(1).start().unwrap();
    let [wrong, other] = ["ann:sesame", "bob:sesame"].map(|user| with_credentials(&server, user));
    for (url, cause) in [
        (wrong.clone(), "authorization"),
        (format!("{wrong},{other}"), "different credentials"),
        (wrong.replace("nats:", "http:"), "scheme"),
        (
            format!("{}/sesame@127.0.0.1", server.url()),
            "percent-encoded",
        ),
        (" , ".to_owned(), "empty"),
    ] {
        let error = Bridge::connect(&engine, &url).unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(text.contains(cause) && !text.contains("sesame"), "{text}");
    }
}

#[test]
fn a_list_of_servers_serves_while_one_is_left() {
    for first_to_die in 0..2 {
        let [Some(first), Some(second)] =
            [(); 2].map(|()| Server::start_with(&["--auth", "sesame"]))
        else {
            return;
        };
        let mut servers = [first, second];
        let [first, second] = servers
            .each_ref()
            .map(|server| with_credentials(server, "sesame"));
        let node = Node::connect(&format!("{first}, {second}\n"), PATIENCE);
        node.serve();
        servers[first_to_die].process.kill();
        let orders = node.bridge.import::<Order>("order");
        // An ask that is under way when the connection breaks is lost.
        let ask_once = || orders.ask(echo("")).timeout(PATIENCE / 100).wait();
        eventually("the other server is used", || ask_once().is_ok());
    }
}

#[test]
fn tls_works_in_a_program_that_has_chosen_no_provider() {
    let Some(mut openssl) = tool("openssl") else {
        return;
    };
    let folder = TempDir::new().unwrap();
    let [certificate, key] =
        ["cert.pem", "key.pem"].map(|name| format!("{}/{name}", folder.path().display()));
    openssl.args("req -x509 -newkey rsa:2048 -nodes -subj /CN=test".split(' '));
    openssl
        .args("-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split(' '));
    openssl.args(["-out", &certificate, "-keyout", &key]);
    assert!(Process::start(&mut openssl).finish().status.success());
    let Some(server) = Server::start_with(&["--tls", "--tlscert", &certificate, "--tlskey", &key])
    else {
        return;
    };
    let log = connect_elsewhere(
        &server.url().replace("nats:", "tls:"),
        Some(certificate.clone()),
    );
    assert!(!log.contains("panicked"), "{log}");
    // Here only the server says that TLS is needed.
    connect_elsewhere(&server.url(), Some(certificate));
}

const PERMISSIONS: &str = r#"authorization { users = [{
    user: ann, password: sesame,
    permissions: { publish: { deny: ["secret.>"] }, subscribe: { deny: ["secret.>"] } }
}] }"#;

#[test]
fn a_subscription_that_is_not_permitted_is_an_error() {
    let Some(server) = Server::configured(PERMISSIONS) else {
        return;
    };
    let node = Node::connect(&with_credentials(&server, "ann:sesame"), PATIENCE);
    let scribe = node.serve().scribe;
    for error in [
        node.bridge
            .export::<Order>("secret.plans", scribe.recipient())
            .unwrap_err(),
        node.bridge
            .import_topic::<Numbered>("secret.plans")
            .unwrap_err(),
    ] {
        assert_in_order(&error.to_string(), &["\"secret.plans\"", "no permission"]);
    }
    assert_eq!(
        node.bridge
            .import("order")
            .ask(echo("next"))
            .wait()
            .unwrap(),
        "next"
    );
}

#[test]
fn a_publish_that_is_not_permitted_is_refused_or_counted() {
    // Such a server does not even say that it has users.
    let Some(server) = Server::configured(&format!("{PERMISSIONS}\nno_auth_user: ann")) else {
        return;
    };
    let node = Node::join(&server);
    let orders = node.bridge.import::<Order>("secret.order");
    for _ in 0..2 {
        assert_fails(
            orders.ask(echo("")).wait(),
            AskErrorKind::Refused,
            &["no permission", "secret.order"],
        );
    }
    assert_eq!(node.bridge.stats().dropped(), 2);
    assert_eq!(node.next_dead_letter(), ("Order", DeadLetterReason::Failed));

    let notes = node.bridge.import("secret.note");
    (0..3).for_each(|_| notes.send(Note(String::new())));
    eventually("the sends are counted", || {
        node.bridge.stats().dropped() == 5
    });
}

#[test]
fn a_user_who_may_not_hear_replies_is_told_so() {
    let users = r#"authorization { users = [
        { user: ann, password: sesame, permissions: { subscribe: { deny: ["_INBOX.>"] } } },
        { user: bob, password: sesame }
    ] }"#;
    let Some(server) = Server::configured(users) else {
        return;
    };
    let [here, there] = ["ann:sesame", "bob:sesame"]
        .map(|user| Node::connect(&with_credentials(&server, user), PATIENCE));
    let served = there.serve();
    let asked = here.bridge.import("order").ask(echo("handled")).wait();
    assert_fails(
        asked,
        AskErrorKind::Uncertain,
        &["no reply can come", "no permission", "_INBOX."],
    );
    assert_eq!(served.next_note(), "handled");
}

#[test]
fn checking_a_permission_delivers_nothing() {
    let Some(mut server) = Server::configured(PERMISSIONS) else {
        return;
    };
    let node = Node::connect(&with_credentials(&server, "ann:sesame"), PATIENCE);
    let served = node.serve();
    let notes = node.bridge.import("note");
    notes.send(Note("first".into()));
    // A send has no answer, so the bridge checks, and the server logs that.
    server.process.stderr.after("qb-permission-check");
    notes.send(Note("second".into()));
    assert_eq!(
        [served.next_note(), served.next_note()],
        ["first", "second"]
    );
    assert_eq!(node.bridge.stats().dropped(), 0);
}

#[test]
fn wildcards_are_for_subscribing_and_must_be_well_placed() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let scribe = node.serve().scribe;
    for error in [
        node.bridge
            .export::<Order>("a.>.b", scribe.recipient())
            .unwrap_err(),
        node.bridge.import_topic::<Numbered>(">.b").unwrap_err(),
    ] {
        assert_in_order(&error.to_string(), &["`>` may only be the last"]);
    }
    for subject in ["m.*", "m.>"] {
        node.bridge
            .export::<Order>(subject, scribe.recipient())
            .unwrap();
        assert_fails(
            node.bridge.import(subject).ask(echo("")).wait(),
            AskErrorKind::Refused,
            &["has a wildcard"],
        );
        let error = node
            .bridge
            .export_topic(subject, &Topic::<Numbered>::new())
            .unwrap_err();
        assert_in_order(&error.to_string(), &["has a wildcard"]);
    }
    assert_eq!(
        node.bridge
            .import("m.a*b")
            .ask(echo("word"))
            .wait()
            .unwrap(),
        "word"
    );
}
