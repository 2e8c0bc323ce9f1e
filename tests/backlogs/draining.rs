//! Rows that are all due at a start drain in bounded memory, while a bystander writes.
//!
//! `QB_BACKLOG` is the number of rows, for a run of one test alone.

use std::time::Instant;
use std::{env, fs};

use qb_runtime::{Engine, Store};

use crate::bin::Bins;
use crate::postgres_fixture::Postgres;

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    /// For 100 keys.
    Events,
    /// Each for a key of its own.
    Reminders,
}

fn peak_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix(" kB"));
    peak.unwrap().trim().parse::<u64>().unwrap() >> 10
}

fn drain(rows: Rows, count: u64, server: Option<Postgres>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    drop(Store::sqlite(&path).unwrap());
    let (keys, columns) = match rows {
        Rows::Events => (100, "'ready', 0, CAST('bins/0' AS BLOB), NULL"),
        Rows::Reminders => (count, "'timed', 1000, NULL, CAST('due' AS BLOB)"),
    };
    let fill = format!(
        r#"INSERT INTO qb_entities VALUES ('bins', 0); UPDATE qb_store SET last_id = {count};
        WITH RECURSIVE numbers (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM numbers WHERE id < {count})
        INSERT INTO qb_events (id, entities, key, tries, wire, event, status, due, sender, reminder)
        SELECT id, 'bins', CAST(id % {keys} AS BLOB), 0, 'put', '{{"_padding":""}}', {columns} FROM numbers"#
    );
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(&fill)
        .unwrap();
    let store = match server.as_ref().map(Postgres::new_url) {
        Some(url) => {
            Store::copy_sqlite_to_postgres(&path, &url).and_then(|_| Store::postgres(&url))
        }
        None => Store::sqlite(&path),
    };
    let (engine, began) = (Engine::builder().cores(2).start().unwrap(), Instant::now());
    let bins = Bins::start(&engine, &store.unwrap());
    let [half, all] = [count / 2, count].map(|goal| {
        bins.await_handled(goal);
        began.elapsed()
    });
    engine.shutdown().into_result().unwrap();
    eprintln!(
        "half in {half:.1?}, and all {count} in {all:.1?}, with at most {} MiB",
        peak_mib()
    );
    assert_eq!(bins.handled(), count);
    assert!(peak_mib() < 256);
}

fn run(rows: Rows, is_on_postgres: bool) {
    let run = |count| match is_on_postgres.then(Postgres::start) {
        Some(None) => {}
        server => drain(rows, count, server.flatten()),
    };
    match env::var("QB_BACKLOG") {
        Ok(count) => run(count.trim().parse().unwrap()),
        Err(_) => crate::isolation::isolated(|| run(5000)),
    }
}

#[test]
fn events_on_sqlite() {
    run(Rows::Events, false);
}

#[test]
fn events_on_postgres() {
    run(Rows::Events, true);
}

#[test]
fn reminders_on_sqlite() {
    run(Rows::Reminders, false);
}

#[test]
fn reminders_on_postgres() {
    run(Rows::Reminders, true);
}
