//! Poolers, several hosts, and settings that change under a running store.

use std::io::Write;
use std::net::TcpListener;

use qb_runtime::Store;
use qb_runtime::prelude::*;

use crate::logbook::*;
use crate::pgbouncer::PgBouncer;
use crate::postgres_fixture::{Postgres, free_port};
use crate::programs::Process;
use crate::proxy::{Fault, Proxy};
use crate::support::*;

fn engine() -> Engine {
    Engine::builder().start().unwrap()
}

/// A `psql` that stays connected.
struct Session(Process);

impl Session {
    fn open(server: &Postgres, url: &str) -> Self {
        Self(Process::start(&mut server.psql(url)))
    }

    fn value(&mut self, expression: &str) -> String {
        writeln!(self.0.stdin(), "SELECT 'value: ' || {expression};").unwrap();
        self.0.stdout.after("value: ")
    }
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_anything_is_set() {
    let Some(server) = Postgres::start_with(&["log_statement = all"]) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.db");
    Store::sqlite(&path).unwrap();
    for (settings, idle_processes) in [
        ("pool_mode = transaction", 1),
        ("pool_mode = transaction\ndefault_pool_size = 1", 1),
        ("pool_mode = transaction", 3),
        ("pool_mode = transaction\nserver_round_robin = 1", 2),
        ("pool_mode = transaction\nserver_round_robin = 1", 3),
        ("pool_mode = statement", 0),
    ] {
        let Some(pooler) = PgBouncer::start(&server, settings) else {
            return;
        };
        let mut others: Vec<_> = (0..idle_processes)
            .map(|_| Session::open(&server, &pooler.url))
            .collect();
        for statement in ["BEGIN;", "COMMIT;"] {
            for other in &mut others {
                writeln!(other.0.stdin(), "{statement}").unwrap();
                other.value("1");
            }
        }
        for refusal in [
            Store::postgres(&pooler.url).unwrap_err(),
            Store::copy_sqlite_to_postgres(&path, &pooler.url).unwrap_err(),
        ] {
            assert_contains(refusal, "transaction mode: connect directly");
        }
    }
    let log = server.log();
    assert!(log.contains("pg_backend_pid"));
    for trace in ["statement_timeout", "set_config", "advisory", "execute "] {
        assert!(!log.contains(trace), "{log}");
    }
}

#[test]
fn a_pooler_in_session_mode_works_even_with_one_session() {
    let Some(server) = Postgres::start() else {
        return;
    };
    for (size, lines) in [(1, 1), (5, 2)] {
        let Some(pooler) = PgBouncer::start(
            &server,
            &format!("pool_mode = session\ndefault_pool_size = {size}"),
        ) else {
            return;
        };
        let running = engine();
        let book = logbooks(&running, &Store::postgres(&pooler.url).unwrap()).get(1);
        book.note("a line".into()).wait().unwrap();
        assert_eq!(book.lines().wait().unwrap().len(), lines);
        running.shutdown();
    }
}

#[test]
fn a_reconnection_spares_the_program_that_a_pooler_gave_the_old_process_to() {
    let Some(server) = Postgres::start() else {
        return;
    };
    let Some(pooler) = PgBouncer::start(&server, "pool_mode = session") else {
        return;
    };
    let (direct, proxy, running) = (server.new_url(), Proxy::start(pooler.port), engine());
    let url = pooler
        .url
        .replace(&pooler.port.to_string(), &proxy.port.to_string());
    let book = logbooks(&running, &Store::postgres(&url).unwrap()).get(1);
    book.note("before".into()).wait().unwrap();
    let holder = || {
        server.sql(
            &direct,
            "SELECT DISTINCT pid FROM pg_locks WHERE locktype = 'advisory'",
        )
    };
    let old_process = holder();
    proxy.set_down(true);
    eventually(|| holder().is_empty());
    let mut other = None;
    eventually(|| {
        other
            .insert(Session::open(&server, &pooler.url))
            .value("pg_backend_pid()")
            == old_process
    });
    proxy.set_down(false);
    book.note("after".into()).wait().unwrap();
    assert_eq!(other.unwrap().value("pg_backend_pid()"), old_process);
}

#[test]
fn a_reload_that_turns_synchronous_commit_off_loses_no_acknowledged_write() {
    let Some(server) = Postgres::start_with(&["wal_writer_delay = 10s"]) else {
        return;
    };
    let (url, running) = (server.new_url(), engine());
    let books = logbooks(&running, &Store::postgres(&url).unwrap());
    server.reload_with("synchronous_commit", "off");
    for key in 0..10 {
        books.get(key).note("acknowledged".into()).wait().unwrap();
    }
    server.kill();
    server.resume();
    assert_eq!(server.sql(&url, "SELECT count(*) FROM qb_state"), "10");
}

#[test]
fn a_first_host_that_hangs_is_passed_over_and_then_tried_last() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    // The system accepts its connections, and nobody answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (proxy, running) = (Proxy::start(server.port()), engine());
    let url = server.by_way_of(&server.new_url(), proxy.port);
    let url = url.replace('@', &format!("@{},", silent.local_addr().unwrap()));
    let book = logbooks(&running, &Store::postgres(&url).unwrap()).get(1);
    book.note("before".into()).wait().unwrap();
    proxy.arm(Fault::CutAfter, b"");
    book.note("after".into()).wait().unwrap();
    assert!(proxy.has_fired());
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn a_primary_that_turns_read_only_is_left_by_a_busy_store_and_by_an_idle_one() {
    let Some(first) = Postgres::start() else {
        return;
    };
    let ([busy, idle], port, running) = ([first.new_url(), first.new_url()], free_port(), engine());
    let start = |url: &str, name| {
        let both = url.replace("/postgres?", &format!(",127.0.0.1:{port}/postgres?"));
        let books = try_logbooks(&running, &Store::postgres(&both).unwrap(), name).unwrap();
        books.get(1).note("before".into()).wait().unwrap();
        books.get(1)
    };
    let (book, _unused) = (start(&busy, "busy"), start(&idle, "idle"));
    let second = first.fork(port);
    let on_second = |url: &str, sql: &str| second.sql(&first.by_way_of(url, port), sql);
    first.reload_with("default_transaction_read_only", "on");
    book.note("after".into()).wait().unwrap();
    assert_eq!(
        on_second(&busy, "SELECT state FROM qb_state"),
        r#"["before","after"]"#
    );
    eventually(|| {
        on_second(
            &idle,
            "SELECT count(DISTINCT pid) FROM pg_locks WHERE locktype = 'advisory'",
        ) == "2"
    });
}

#[test]
fn a_reconnection_to_a_server_whose_sequence_is_behind_mends_it() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy, running) = (server.new_url(), Proxy::start(server.port()), engine());
    let books = logbooks(
        &running,
        &Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
    );
    for key in 1..4 {
        books.get(key).note("before".into()).wait().unwrap();
    }
    proxy.set_down(true);
    server.sql(&url, "ALTER SEQUENCE qb_ids RESTART");
    proxy.set_down(false);
    books.get(1).note("after".into()).wait().unwrap();
    assert_eq!(
        server.sql(
            &url,
            "SELECT state FROM qb_state ORDER BY revision DESC LIMIT 1"
        ),
        r#"["before","after"]"#
    );
}
