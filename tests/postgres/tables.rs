//! What the start checks of the tables: their schema, their sequence and the user's rights. And edits by hand.

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::account::*;
use crate::logbook::*;
use crate::postgres_fixture::Postgres;
use crate::proxy::{Fault, Proxy};
use crate::support::*;

fn schema_of(url: &str) -> &str {
    url.rsplit("%3D").next().unwrap()
}

/// Makes a user that is named after the URL's schema, and gives its URL.
fn new_user(server: &Postgres, url: &str) -> String {
    let name = schema_of(url);
    server.sql(
        url,
        &format!(
            "CREATE ROLE {name} LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA {name} TO {name}"
        ),
    );
    url.replace("//qb@", &format!("//{name}:secret@"))
}

#[test]
fn a_state_that_is_edited_by_hand_is_not_overwritten_by_its_awake_entity() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    for is_from_a_dump in [false, true] {
        let (url, sim) = (server.new_url(), Sim::new(0));
        if is_from_a_dump {
            server.sql(&url, include_str!("format_1.sql"));
        }
        let account = accounts(&sim, &Store::postgres(&url).unwrap()).get(1);
        sim.run(account.pay(2, 1)).unwrap().unwrap();
        // The editor has other rights, and another `search_path`.
        let (editor, schema) = (new_user(server, &url), schema_of(&url));
        server.sql(
            &url,
            &format!("GRANT SELECT, UPDATE ON qb_state TO {schema}"),
        );
        server.sql(
            &editor,
            &format!(
                "SET search_path = ''; UPDATE {schema}.qb_state SET state = '50' WHERE key = '1'"
            ),
        );
        assert_contains(sim.run(account.pay(2, 10)).unwrap_err(), "another writer");
        sim.advance(HOUR);
        assert_eq!(sim.run(account.pay(2, 5)).unwrap(), Ok(45));
    }
}

#[test]
fn the_store_is_in_the_first_schema_of_the_search_path_and_never_in_a_later_one() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (production, staging, empty) = (server.new_url(), server.new_url(), server.new_url());
    let (sim, later) = (Sim::new(0), schema_of(&production));
    let books = try_logbooks(&sim, &Store::postgres(&production).unwrap(), "books").unwrap();
    sim.run(books.get(1).note("real".into())).unwrap();

    let sim = Sim::new(0);
    let books = try_logbooks(
        &sim,
        &Store::postgres(&format!("{staging},{later}")).unwrap(),
        "books",
    )
    .unwrap();
    sim.run(books.get(1).note("trial".into())).unwrap();
    assert_eq!(
        server.sql(&staging, "SELECT state FROM qb_state"),
        r#"["trial"]"#
    );
    server.sql(
        &staging,
        &format!("DROP SCHEMA {} CASCADE", schema_of(&staging)),
    );
    sim.run(books.get(2).note("trial".into())).unwrap_err();
    assert_eq!(
        server.sql(&production, "SELECT state FROM qb_state"),
        r#"["real"]"#
    );
    assert_contains(
        Store::postgres(&format!("{staging},{later}")).unwrap_err(),
        "make the schema",
    );

    // A path that the server gives may have changed since the store was made, so an empty one would be a loss.
    let (user, name) = (new_user(server, &empty), schema_of(&empty));
    server.sql(&empty, &format!("GRANT USAGE ON SCHEMA {later} TO {name}; ALTER ROLE {name} SET search_path = \"$user\", {later}"));
    let refusal = Store::postgres(user.split('?').next().unwrap()).unwrap_err();
    assert_contains(refusal, &format!("has its tables in the schema {later:?}"));
}

/// Stores the lines 1 and 2 for `b`, restarts the counter, and sends 3 and 4.
fn assert_order_after_a_migration(
    open: impl Fn() -> Store,
    sql: impl Fn(&str),
    restart_counter: &str,
) {
    let sim = Sim::new(0);
    let books = logbooks(&sim, &open());
    for _ in 0..5 {
        sim.run(books.get("b").note("old".into())).unwrap();
    }
    for line in ["1", "2"] {
        sim.run(books.get("b").note_later(line.into(), HOUR, line.into()))
            .unwrap();
    }
    sim.crash();
    // `b` cannot start, so all four events wait together.
    sql("UPDATE qb_events SET due = 0, reminder = NULL; UPDATE qb_state SET state = 'unreadable'");
    sql(restart_counter);

    let sim = Sim::new(0);
    let books = logbooks(&sim, &open());
    sim.run(
        books
            .get("a")
            .post("b".into(), vec!["3".into(), "4".into()]),
    )
    .unwrap();
    sim.crash();
    sql("UPDATE qb_state SET state = '[]'");
    let sim = Sim::new(0);
    let books = logbooks(&sim, &open());
    sim.advance(HOUR);
    assert_eq!(
        sim.run(books.get("b").lines()).unwrap(),
        ["1", "2", "3", "4"]
    );
}

#[test]
fn events_keep_their_order_after_rows_were_copied_without_the_sequence() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    for restart in [
        "ALTER SEQUENCE qb_ids RESTART",
        "ALTER SEQUENCE qb_ids RESTART; DELETE FROM qb_writers",
    ] {
        let url = server.new_url();
        assert_order_after_a_migration(
            || Store::postgres(&url).unwrap(),
            |sql| _ = server.sql(&url, sql),
            restart,
        );
    }
}

#[test]
fn events_keep_their_order_after_rows_were_copied_without_sqlites_counter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let edit = |sql: &str| {
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    assert_order_after_a_migration(
        || Store::sqlite(&path).unwrap(),
        edit,
        "UPDATE qb_store SET last_id = 0",
    );
}

#[test]
fn a_sequence_that_cannot_be_mended_is_refused_with_the_statement_that_mends_it() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, sim) = (server.new_url(), Sim::new(0));
    sim.run(
        logbooks(&sim, &Store::postgres(&url).unwrap())
            .get(1)
            .note("a line".into()),
    )
    .unwrap();
    let (user, name) = (new_user(server, &url), schema_of(&url));
    server.sql(
        &url,
        &format!(
            "GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name}; GRANT USAGE ON qb_ids TO {name}"
        ),
    );
    for damage in ["RESTART", "INCREMENT 1", "CACHE 20"] {
        server.sql(&url, &format!("ALTER SEQUENCE qb_ids {damage}"));
        let refusal = Store::postgres(&user).unwrap_err().to_string();
        server.sql(&url, refusal.split('`').nth(1).unwrap());
        Store::postgres(&user).unwrap();
    }
}

#[test]
fn a_login_that_takes_on_another_role_opens_the_store_and_ends_its_old_session() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy, engine) = (
        server.new_url(),
        Proxy::start(server.port()),
        Engine::builder().start().unwrap(),
    );
    let (user, name) = (new_user(server, &url), schema_of(&url));
    server.sql(
        &url,
        &format!(
            "CREATE ROLE {name}_owner ROLE {name}; ALTER SCHEMA {name} OWNER TO {name}_owner; ALTER ROLE {name} SET role = {name}_owner"
        ),
    );
    let book = logbooks(
        &engine,
        &Store::postgres(&server.by_way_of(&user, proxy.port)).unwrap(),
    )
    .get(1);
    // The old session stays open, with its locks.
    proxy.arm(Fault::Late, b"only once");
    book.note("only once".into()).wait().unwrap();
    assert!(proxy.has_fired());
    assert_eq!(
        server.sql(
            &url,
            "SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = current_schema"
        ),
        format!("{name}_owner")
    );
}

#[test]
fn each_missing_right_is_named_at_the_start() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    let (user, name) = (new_user(server, &url), schema_of(&url));
    assert_contains(
        Store::postgres(&user).unwrap_err(),
        "permission denied for schema",
    );
    Store::postgres(&url).unwrap();
    server.sql(
        &url,
        &format!("GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO {name}"),
    );
    let refusal = Store::postgres(&user).unwrap_err().to_string();
    assert_contains(&refusal, &format!("GRANT USAGE ON {name}.qb_ids TO {name}"));
    assert_contains(
        &refusal,
        &format!("GRANT DELETE ON {name}.qb_events TO {name}"),
    );

    server.sql(&url, refusal.split('`').nth(1).unwrap());
    let sim = Sim::new(0);
    let all = accounts(&sim, &Store::postgres(&user).unwrap());
    sim.run(all.get(1).pay(2, 30)).unwrap().unwrap();
    sim.advance(HOUR);
    assert_eq!(sim.run(all.get(2).balance()).unwrap(), 130);
    sim.run(all.get(2).close()).unwrap();
}
