//! What each request does, and how each failure is told.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Client, Server, on_sqlite};
use crate::support::servers::ANY_PORT;
use crate::support::{Process, assert_in_order, eventually, example};

const DEPOSIT: &str = "POST /accounts/ada/deposits";
const PAY: &str = "POST /accounts/ada/payments";
const SET_ORDER: &str = "PUT /accounts/ada/standing-order";

fn new_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bank.db");
    (folder, file)
}

/// A client of a bank in which ada has 100.
fn funded(server: &Server) -> Client {
    let mut client = server.connect();
    client.expect_ok(DEPOSIT, json!({"id": "opening", "amount": 100}));
    client
}

fn to_bob(id: &str, amount: u64) -> Value {
    json!({"id": id, "to": "bob", "amount": amount})
}

#[test]
fn with_no_options_it_keeps_its_accounts_in_bank_db_across_a_signal() {
    let (folder, file) = new_file();
    let server = Server::start(example("bank", &[]).current_dir(&folder));
    let receipt = funded(&server).expect_ok(PAY, to_bob("1", 30));
    assert_eq!(receipt, json!({"number": 2, "balance": 70}));
    server.process.signal("TERM");
    let finished = server.process.finish();
    assert!(finished.status.success(), "{finished:?}");

    let server = Server::start(&mut on_sqlite(&file));
    let mut client = server.connect();
    assert_eq!(client.expect_ok(PAY, to_bob("1", 30)), receipt);
    assert_eq!(
        client.statement("ada"),
        json!({"balance": 70, "paid_in": 100, "paid_out": 30, "standing_order": null})
    );
    eventually("bob is paid", || client.balance("bob") == 30);
}

#[test]
fn an_id_keeps_its_first_answer_and_serves_no_other_order() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let mut client = funded(&server);
    assert_eq!(client.request(PAY, to_bob("1", 101)).0, 422);
    client.expect_ok(DEPOSIT, json!({"id": "2", "amount": 1}));
    assert_eq!(client.request(PAY, to_bob("1", 101)).0, 422);
    assert_eq!(client.request(PAY, to_bob("1", 5)).0, 409);
    assert_eq!(client.expect_ok(PAY, to_bob("3", 101))["balance"], 0);
}

#[test]
fn a_late_retry_gets_its_first_answer_and_the_lines_come_in_pages() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let mut client = server.connect();
    let mut deposit = |id: u32| {
        client.expect_ok(DEPOSIT, json!({"id": id.to_string(), "amount": 1}))["number"].clone()
    };
    for id in 1..=64 {
        assert_eq!(deposit(id), id);
    }
    assert_eq!([1, 65, 66, 1].map(deposit), [1, 65, 66, 1]);
    for (from, len) in [(0, 50), (50, 16), (u64::MAX, 0)] {
        let lines = client.expect_ok(&format!("GET /accounts/ada/lines?from={from}"), Value::Null);
        assert_eq!(
            lines,
            Value::from_iter((1..=len).map(|line| json!({"amount": 1, "balance": from + line})))
        );
    }
}

#[test]
fn a_balance_is_pushed_until_the_server_stops() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let mut balances = server.connect().events("/accounts/bob/balance");
    assert_eq!(balances.next().unwrap(), "0");
    funded(&server).expect_ok(PAY, to_bob("1", 30));
    assert_eq!(balances.next().unwrap(), "30");
    server.process.signal("TERM");
    assert_eq!(balances.next(), None);
    assert!(server.process.finish().status.success());
}

#[test]
fn a_standing_order_outlives_a_kill_waits_for_funds_and_ends_when_cancelled() {
    let (_folder, file) = new_file();
    let mut server = Server::start(&mut on_sqlite(&file));
    let order = |id, to| json!({"id": id, "to": to, "amount": 30, "every_ms": 5});
    server.connect().expect_ok(SET_ORDER, order("1", "bob"));
    server.process.kill();

    let server = Server::start(&mut on_sqlite(&file));
    let mut client = funded(&server);
    eventually("bob is paid three times", || client.balance("bob") == 90);
    client.expect_ok("DELETE /accounts/ada/standing-order", json!({"id": "2"}));
    client.expect_ok(DEPOSIT, json!({"id": "3", "amount": 50}));
    // Another account's order of the same period shows that time has passed.
    client.expect_ok("PUT /accounts/bob/standing-order", order("1", "cy"));
    eventually("cy is paid three times", || client.balance("cy") >= 90);
    assert_eq!(client.balance("ada"), 60);
}

#[test]
fn bad_input_is_refused_with_its_reason_and_changes_nothing() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let mut client = funded(&server);
    let long = "x".repeat(65);
    for (request, body, reason) in [
        (PAY, json!({"to": "bob", "amount": 1}), "Idempotency-Key"),
        (PAY, json!({"id": "1", "amount": 1}), "missing field `to`"),
        (PAY, to_bob("1", 0), "nonzero"),
        (PAY, to_bob("1", 1 << 32), "u32"),
        (PAY, to_bob(&long.repeat(4), 1), "1 to 255"),
        (PAY, json!({"id": "1", "to": "", "amount": 1}), "has 0"),
        (DEPOSIT, json!({"id": "1", "amount": -1}), "-1"),
        (DEPOSIT, json!({"id": "1", "amount": 1.5}), "1.5"),
        (SET_ORDER, to_bob("1", 1), "missing field `every_ms`"),
        (&format!("GET /accounts/{long}"), Value::Null, "has 65"),
    ] {
        let (status, problem) = client.request(request, body);
        assert_eq!(status, 400, "{problem}");
        assert_in_order(problem["error"].as_str().unwrap(), &[reason]);
    }
    let never = json!({"id": "1", "to": "bob", "amount": 1, "every_ms": u64::MAX});
    assert_eq!(client.expect_ok(SET_ORDER, never)["number"], 2);
    client.expect_ok(PAY, json!({"id": "2", "to": "é/'\0", "amount": 1}));
    eventually("it is paid", || client.balance("%C3%A9%2F'%00") == 1);
    assert_eq!(client.balance("ada"), 99);
    assert_eq!(
        client
            .request(PAY, json!({"id": "1", "to": long.repeat(100)}))
            .0,
        413
    );
}

#[test]
fn while_the_file_is_locked_an_order_is_504_and_its_retry_pays_once() {
    let (_folder, file) = new_file();
    let server = Server::start(on_sqlite(&file).args(["--timeout-ms", "300"]));
    let mut client = server.connect();
    let deposit = json!({"id": "1", "amount": 100});
    eventually("the deposit is answered", || {
        client.request(DEPOSIT, deposit.clone()).0 == 200
    });
    let other = Connection::open(&file).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    for _ in 0..2 {
        assert_eq!(client.request(PAY, to_bob("2", 30)).0, 504);
    }
    drop(other);
    let paid = (200, json!({"number": 2, "balance": 70}));
    eventually("the retry is answered", || {
        client.request(PAY, to_bob("2", 30)) == paid
    });
}

#[test]
fn an_account_that_cannot_be_read_is_500_and_the_others_go_on() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    funded(&server);
    drop(server);
    let by_hand = Connection::open(&file).unwrap();
    by_hand
        .execute_batch("UPDATE qb_state SET state = '{'")
        .unwrap();
    let server = Server::start(&mut on_sqlite(&file));
    let mut client = server.connect();
    let (status, problem) = client.request(PAY, to_bob("1", 1));
    assert_eq!(status, 500, "{problem}");
    assert_in_order(&problem.to_string(), &["accounts/ada", "cannot be read"]);
    assert_eq!(client.balance("bob"), 0);
}

#[test]
fn a_second_bank_on_one_file_and_a_file_that_is_no_database_are_refused() {
    let (folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "ada owes bob 30\n".repeat(100)).unwrap();
    for (file, reason) in [(&file, "another process"), (&notes, "not a database")] {
        let finished = Process::start(on_sqlite(file).arg(ANY_PORT)).finish();
        assert_eq!(finished.status.code(), Some(1));
        assert_in_order(&finished.stderr, &["error: ", reason]);
    }
    assert_eq!(funded(&server).balance("ada"), 100);
}

#[test]
fn metrics_count_accounts_and_writes_and_name_no_account() {
    let (_folder, file) = new_file();
    let server = Server::start(&mut on_sqlite(&file));
    let mut client = funded(&server);
    eventually("the deposit is counted", || {
        let (_, text) = client.try_request("GET /metrics", "").unwrap();
        let text = text.as_str().unwrap();
        assert!(!text.contains("ada"), "{text}");
        text.contains("\nqb_store_writes_total 1\n") && text.contains("type=\"Account\"} 1\n")
    });
}
