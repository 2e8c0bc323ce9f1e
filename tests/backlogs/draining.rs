//! Rows that are all due at a start drain in bounded memory, while a bystander writes.
//!
//! `QB_BACKLOG` is the number of rows, for a run of one test alone.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use qb_runtime::testkit::Sim;
use qb_runtime::{Engine, Store};

use crate::bin::Bins;
use crate::heap;
use crate::isolation::isolated;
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

fn fill(path: &Path, rows: Rows, count: u64) {
    drop(Store::sqlite(path).unwrap());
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
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(&fill)
        .unwrap();
}

fn drain(rows: Rows, count: u64, server: Option<Postgres>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    fill(&path, rows, count);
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
        Err(_) => isolated(|| run(5000)),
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

/// Such entities stay awake up to `max_awake`, so what each keeps decides the peak of a long backlog.
#[test]
fn an_entity_that_an_overdue_reminder_woke_keeps_little_memory() {
    const KEYS: u64 = 3000;
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        fill(&path, Rows::Reminders, KEYS);
        let (sim, store) = (Sim::new(0), Store::sqlite(&path).unwrap());
        let kept = heap::kept(|| {
            let bins = Bins::start(&sim, &store);
            sim.advance(Duration::from_secs(10));
            assert_eq!((bins.handled(), bins.all.awake() as u64), (KEYS, KEYS));
        });
        let each = kept / KEYS as usize;
        assert!(each < 1800, "each keeps {each} bytes");
    });
}
