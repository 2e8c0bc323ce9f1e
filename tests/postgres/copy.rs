//! Copying a SQLite store into Postgres.

use std::io::Write;
use std::path::Path;
use std::thread;

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::logbook::*;
use crate::postgres_fixture::Postgres;
use crate::programs::Process;
use crate::proxy::{Fault, Proxy};
use crate::support::*;

const MANY: u64 = 2500;

/// Leaves a state and a reminder for `a`, two events for `b`, and one that was set aside for `c`.
fn fill(path: &Path) {
    let (sim, store) = (Sim::new(0), Store::sqlite(path).unwrap());
    let a = logbooks(&sim, &store).get("a");
    sim.run(a.note("kept".into())).unwrap();
    sim.run(a.post("c".into(), vec!["!bad".into()])).unwrap();
    sim.advance(HOUR);
    sim.run(a.note_later("soon".into(), HOUR, "reminded".into()))
        .unwrap();
    sim.crash();
    // Their ids are far beyond those of a new database.
    edit(
        path,
        r#"
        UPDATE qb_store SET last_id = 9000002;
        INSERT INTO qb_events (entities, key, id, due, tries, sender, reminder, cause, wire, event)
        SELECT 'logbooks', CAST('b' AS BLOB), column1, 0, 0, CAST('logbooks/a' AS BLOB), NULL, NULL, 'line', column2
        FROM (VALUES (9000002, '"two"'), (9000001, '"one"'))"#,
    );
}

fn edit(path: &Path, sql: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

fn add_many_states(path: &Path) {
    edit(
        path,
        &format!(
            r#"
        WITH RECURSIVE keys (key) AS (SELECT 1 UNION ALL SELECT key + 1 FROM keys WHERE key < {MANY})
        INSERT INTO qb_state (entities, key, revision, version, state) SELECT 'logbooks', CAST(key AS BLOB), 1, 1, '["' || key || '"]' FROM keys"#
        ),
    );
}

#[test]
fn a_copy_has_states_events_in_order_reminders_and_what_was_set_aside() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
    let path = folder.path().join("old.db");
    fill(&path);
    add_many_states(&path);
    let copied = Store::copy_sqlite_to_postgres(&path, &url).unwrap();
    assert_eq!(copied.entities(), ["logbooks"]);
    assert_eq!((copied.states(), copied.events()), (MANY + 1, 4));
    assert_eq!(
        server.sql(&url, "SELECT count(*) FROM qb_state"),
        (MANY + 1).to_string()
    );
    assert_eq!(
        server.sql(&url, "SELECT nextval('qb_ids') > max(id) FROM qb_events"),
        "t"
    );

    let (sim, store) = (Sim::new(0), Store::postgres(&url).unwrap());
    let books = logbooks(&sim, &store);
    sim.run(books.get("a").post("b".into(), vec!["new".into()]))
        .unwrap();
    sim.advance(HOUR / 2);
    let lines = |key: &str| sim.run(books.get(key).lines()).unwrap();
    assert_eq!(lines("b"), ["one", "two", "new"]);
    assert_eq!(lines("2500"), ["2500"]);
    assert_eq!(lines("a"), ["kept"]);
    sim.advance(2 * HOUR);
    assert_eq!(lines("a"), ["kept", "reminded"]);
    let aside = sim.run(store.set_aside()).unwrap();
    assert_eq!(aside.len(), 1);
    assert_contains(aside[0].cause(), "!bad");
    assert!(sim.run(aside[0].discard()).unwrap());
}

#[test]
fn a_copy_is_refused_if_either_store_is_in_use_or_the_target_has_the_entities() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
    let path = folder.path().join("old.db");
    let copy = || Store::copy_sqlite_to_postgres(&path, &url);
    assert_contains(copy().unwrap_err(), "there is no store at");
    assert!(!path.exists());
    fill(&path);
    for store in [Store::sqlite(&path), Store::postgres(&url)] {
        let engine = Engine::builder().start().unwrap();
        logbooks(&engine, &store.unwrap());
        assert_contains(copy().unwrap_err(), "stop that first");
        engine.shutdown();
    }
    // Other entities are no obstacle.
    let sim = Sim::new(0);
    let others = try_logbooks(&sim, &Store::postgres(&url).unwrap(), "others").unwrap();
    sim.run(others.get(1).note("here".into())).unwrap();
    copy().unwrap();
    edit(&path, "DROP TRIGGER qb_moved");
    assert_contains(copy().unwrap_err(), "has the entities \"logbooks\" already");
}

#[test]
fn a_file_that_was_copied_is_refused_as_moved_until_that_is_undone() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
    let path = folder.path().join("old.db");
    fill(&path);
    let (sim, opened_before) = (Sim::new(0), Store::sqlite(&path).unwrap());
    Store::copy_sqlite_to_postgres(&path, &url).unwrap();
    for refusal in [
        Store::sqlite(&path).unwrap_err().to_string(),
        try_logbooks(&sim, &opened_before, "logbooks").unwrap_err(),
        Store::copy_sqlite_to_postgres(&path, &server.new_url())
            .unwrap_err()
            .to_string(),
    ] {
        assert_contains(
            &refusal,
            &format!("was moved to Postgres at \"127.0.0.1:{}", server.port()),
        );
        assert_contains(&refusal, "run `DROP TRIGGER qb_moved` on the file");
    }
    edit(&path, "DROP TRIGGER qb_moved");
    let books = logbooks(&sim, &Store::sqlite(&path).unwrap());
    assert_eq!(sim.run(books.get("a").lines()).unwrap(), ["kept"]);
}

#[test]
fn the_file_is_marked_as_moved_exactly_if_a_commit_that_was_cut_off_was_applied() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    for (fault, is_applied) in [(Fault::CutBefore, false), (Fault::CutAfter, true)] {
        let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
        let (path, proxy) = (folder.path().join("old.db"), Proxy::start(server.port()));
        fill(&path);
        Store::postgres(&url).unwrap();
        // The fault is armed while this lock holds the copy's last rows back, so it meets the copy's own commit.
        let mut lock = Process::start(&mut server.psql(&url));
        server.sql(
            &url,
            "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS
                'BEGIN PERFORM pg_advisory_xact_lock(tg_relid::int, 0); RETURN NULL; END';
            CREATE TRIGGER wait AFTER INSERT ON qb_events EXECUTE FUNCTION wait()",
        );
        writeln!(
            lock.stdin(),
            "SELECT pg_advisory_lock('qb_events'::regclass::int, 0), 'locked';"
        )
        .unwrap();
        lock.stdout.after("locked");
        let copied = thread::scope(|scope| {
            let copy = scope.spawn(|| {
                Store::copy_sqlite_to_postgres(&path, &server.by_way_of(&url, proxy.port))
            });
            let waiting = "SELECT count(*) FROM pg_locks WHERE classid = 'qb_events'::regclass AND NOT granted";
            eventually(|| server.sql(&url, waiting) == "1");
            proxy.arm(fault, b"COMMIT");
            lock.kill();
            copy.join().unwrap()
        });
        assert!(proxy.has_fired());
        assert_eq!(copied.is_ok(), is_applied, "{copied:?}");
        assert_eq!(
            server.sql(&url, "SELECT count(*) FROM qb_state") == "1",
            is_applied
        );
        assert_eq!(Store::sqlite(&path).is_err(), is_applied);
    }
}

#[test]
fn a_copy_that_fails_midway_leaves_nothing_and_can_be_repeated() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
    let (path, proxy) = (folder.path().join("old.db"), Proxy::start(server.port()));
    fill(&path);
    add_many_states(&path);
    let copy = || Store::copy_sqlite_to_postgres(&path, &server.by_way_of(&url, proxy.port));
    proxy.arm(Fault::CutBefore, b"reminded");
    copy().unwrap_err();
    assert!(proxy.has_fired());
    edit(
        &path,
        "UPDATE qb_events SET event = CAST(x'ff' AS TEXT) WHERE cause IS NOT NULL",
    );
    assert_contains(copy().unwrap_err(), "a row of logbooks/c that is not text");
    assert_eq!(server.sql(&url, "SELECT count(*) FROM qb_state"), "0");
    edit(&path, "DELETE FROM qb_events WHERE cause IS NOT NULL");
    assert_eq!(copy().unwrap().events(), 3);
}
