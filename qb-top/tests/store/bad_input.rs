use std::fs;

use rusqlite::Connection;

use crate::postgres_fixture::Postgres;
use crate::rig::*;

#[test]
fn a_file_that_is_no_store_of_this_format_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tills.db");
    let path = file.to_str().unwrap();
    expect(1, &[path, "list"], &["there is no store"]);
    assert!(!file.exists());
    for content in ["", "These are my notes, which are no database."] {
        fs::write(&file, content).unwrap();
        expect(1, &[path, "list"], &["there is no store"]);
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
    fs::remove_file(&file).unwrap();
    let other = Connection::open(&file).unwrap();
    other
        .execute_batch("CREATE TABLE qb_store (format); INSERT INTO qb_store VALUES (1)")
        .unwrap();
    expect(1, &[path, "list"], &["has format 1", "upgrades it"]);
    other
        .execute_batch("UPDATE qb_store SET format = 9")
        .unwrap();
    expect(1, &[path, "list"], &["has format 9"]);
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    expect(1, &[path, "list"], &["holding a lock"]);
}

#[test]
fn a_database_without_a_store_gets_none_and_no_error_has_the_password() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url().replacen('@', ":secret@", 1);
    let stranger = url.replacen("//qb:", "//stranger:", 1);
    let cases: [(_, &[&str], _); 6] = [
        (1, &[&url, "list"], "has no store"),
        (1, &[&url, "list"], "has no store"),
        (1, &[&stranger, "list"], "stranger"),
        (
            1,
            &[&url.replacen("postgres:", "postgress:", 1), "list"],
            "cannot be used",
        ),
        (
            1,
            &["host=127.0.0.1 port=none password=secret", "list"],
            "cannot be used",
        ),
        (2, &["list", &url], "Usage"),
    ];
    for (code, arguments, part) in cases {
        assert!(!expect(code, arguments, &[part]).contains("secret"));
    }
}

#[test]
fn wrong_arguments_name_their_cure() {
    on_each_database(|store| {
        let _program = Program::start(store);
        expect(3, &[store, "show", "till/1"], &["only [\"tills\"]"]);
        expect(3, &[store, "erase", "tills/1"], &["nothing of tills/1"]);
        expect(1, &[store, "show", "tills"], &["tills/KEY"]);
        for arguments in [
            &[store][..],
            &[store, "shows"],
            &[store, "list", "--jsn"],
            &[store, "retry", "tills", "x"],
        ] {
            expect(2, arguments, &["Usage"]);
        }
    });
    expect(0, &["--help"], &["Exit codes"]);
}
