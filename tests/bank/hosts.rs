//! Several banks as the hosts of a cluster.

use serde_json::json;

use crate::postgres_fixture::Postgres;
use crate::server::Server;
use crate::support::servers::nats_server;
use crate::support::{eventually, example, run};

#[test]
fn any_host_answers_for_any_account_and_one_can_be_stopped() {
    let (Some(postgres), Some((_nats, nats_url))) = (Postgres::start(), nats_server()) else {
        return;
    };
    let database = postgres.new_url();
    let host = || {
        Server::start(&mut example(
            "bank",
            &["--postgres", &database, "--nats", &nats_url],
        ))
    };
    let (first, second) = (host(), host());
    let (mut at_first, mut at_second) = (first.connect(), second.connect());
    at_first.expect_ok(
        "POST /accounts/ada/deposits",
        json!({"id": "deposit", "amount": 100}),
    );
    for to in 0..20 {
        let payment = json!({"id": to.to_string(), "to": format!("payee{to}"), "amount": 1});
        at_second.expect_ok("POST /accounts/ada/payments", payment);
    }
    assert_eq!(at_first.balance("ada"), 80);
    drop(at_first);
    let stopped = first.process.interrupt();
    assert!(stopped.status.success(), "{stopped:?}");
    assert_eq!(at_second.balance("ada"), 80);
    eventually("every payee has the money", || {
        (0..20).all(|to| at_second.balance(&format!("payee{to}")) == 1)
    });

    for (database, nats) in [
        (&*database.replace("qb@", "nobody:secret@"), &*nats_url),
        (&database, "nats://user:secret@["),
    ] {
        let refused = run(
            "bank",
            &["--postgres", database, "--nats", nats, "127.0.0.1:0"],
        );
        assert!(
            !refused.status.success() && refused.stderr.starts_with("error: "),
            "{refused:?}"
        );
        assert!(!refused.stderr.contains("secret"), "{refused:?}");
    }
}

#[test]
fn nats_without_postgres_is_refused() {
    let refused = run("bank", &["--nats", "nats://127.0.0.1:1"]);
    assert!(
        refused.stderr.contains("--nats needs --postgres"),
        "{refused:?}"
    );
}
