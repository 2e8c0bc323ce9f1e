//! A process answers from memory only while no other can have its entities.

use std::time::{Duration, Instant};

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Store};

use crate::logbook::*;
use crate::peer::peer;
use crate::postgres_fixture::Postgres;
use crate::programs::Process;
use crate::proxy::Proxy;
use crate::support::*;

fn engine() -> Engine {
    Engine::builder().start().unwrap()
}

#[test]
fn a_process_that_is_cut_off_answers_no_read_once_another_has_its_entities() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy, first, second) = (
        server.new_url(),
        Proxy::start(server.port()),
        engine(),
        engine(),
    );
    let old = logbooks(
        &first,
        &Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
    );
    let store = Store::postgres(&url).unwrap();
    old.get(1).note("first".into()).wait().unwrap();
    proxy.set_down(true);
    let new = logbooks(&second, &store);
    new.get(1).note("second".into()).wait().unwrap();
    let error = old.get(1).lines().wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Uncertain);
    assert_contains(error, "another may have its entities");

    // Neither the other's end nor a new connection makes its memory right again.
    second.shutdown();
    proxy.set_down(false);
    eventually(|| {
        old.get(2)
            .lines()
            .wait()
            .is_err_and(|error| error.to_string().contains("was cut off"))
    });
    old.get(1).lines().wait().unwrap_err();
}

#[test]
fn a_copy_into_the_database_waits_for_the_lease_of_a_process_that_is_cut_off() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy, folder) = (
        server.new_url(),
        Proxy::start(server.port()),
        tempfile::tempdir().unwrap(),
    );
    let (path, on_file, cut_off) = (folder.path().join("old.db"), engine(), engine());
    let books = logbooks(&on_file, &Store::sqlite(&path).unwrap());
    books.get(1).note("copied".into()).wait().unwrap();
    on_file.shutdown();
    let old = logbooks(
        &cut_off,
        &Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
    );
    assert!(old.get(1).lines().wait().unwrap().is_empty());
    proxy.set_down(true);
    Store::copy_sqlite_to_postgres(&path, &url).unwrap();
    old.get(1).lines().wait().unwrap_err();
}

#[test]
fn reads_stop_in_an_outage_and_go_on_after_it_if_nobody_took_the_entities() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy, running) = (server.new_url(), Proxy::start(server.port()), engine());
    let book = logbooks(
        &running,
        &Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
    )
    .get(1);
    book.note("kept".into()).wait().unwrap();
    proxy.set_down(true);
    eventually(|| book.lines().wait().is_err());
    proxy.set_down(false);
    eventually(|| book.lines().wait().is_ok_and(|lines| lines == ["kept"]));
}

#[test]
fn a_commit_that_outlasts_the_lease_fails_no_reply() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, running) = (server.new_url(), engine());
    let books = logbooks(&running, &Store::postgres(&url).unwrap());
    books.get("read").lines().wait().unwrap();
    server.sql(
        &url,
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3.4); RETURN NULL; END';
         CREATE TRIGGER slow AFTER INSERT ON qb_state EXECUTE FUNCTION slow()",
    );
    std::thread::scope(|scope| {
        let write = scope.spawn(|| books.get("written").note("slowly".into()).wait());
        eventually(|| {
            books.get("read").lines().wait().unwrap();
            write.is_finished()
        });
        write.join().unwrap().unwrap();
    });
}

#[test]
fn a_clean_end_leaves_no_claim_to_wait_for_and_a_kill_costs_one_wait_for_all_names() {
    const NAMES: usize = 12;

    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    let start = || {
        let mut process = Process::start(&mut peer(&url, NAMES));
        assert_eq!(process.stdout.after("outcome: "), "ready");
        process
    };
    start().kill();
    let killed = Instant::now();
    let successor = start();
    // A wait for each name would take 39 seconds.
    assert!(killed.elapsed() < Duration::from_secs(20));
    assert!(successor.finish().status.success());
    assert_eq!(
        server.sql(&url, "SELECT count(claimed_by) FROM qb_entities"),
        "0"
    );
}
