//! Stores that were left in the middle of their work, in every format. Neither a fixture nor the names here may change.
//!
//! With `QB_NEW_FIXTURES` set to a folder, `todays_format_holds_the_same` leaves its two stores there. Those of format 1 come from
//! running it in commit 9755a25.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entities, Entity, Store};

use crate::postgres_fixture::Postgres;
use crate::support::assert_contains;

const DAY: Duration = Duration::from_secs(24 * 3600);
const KEYS: [&str; 5] = ["", "a\0b", "it's \"quoted\"", "a/b", "口座🦀"];

enum Drawer {
    Shut,
    Open,
}

#[actor]
struct Till {
    notes: Vec<(String, u128)>,
    drawer: Drawer,
    tills: Entities<Till>,
    is_old: bool,
}

#[actor(durable = self.notes, state = self.drawer, version = 2)]
impl Till {
    #[call(wire)]
    fn note(&mut self, text: String) {
        assert!(!(self.is_old && text.starts_with('!')), "it jams");
        self.notes.push((text, u128::MAX));
    }

    #[call(Drawer::Open, else = postpone, wire)]
    fn note_when_open(&mut self, text: String) {
        self.note(text);
    }

    #[call]
    fn run(
        &mut self,
        code: fn(&mut Till, &mut Ctx<Till>),
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> Vec<(String, u128)> {
        code(self, ctx);
        self.notes.clone()
    }
}

fn note(text: &str) -> TillNote {
    TillNote {
        text: text.to_owned(),
    }
}

fn tills(sim: &Sim, store: &Store, is_old: bool) -> Entities<Till> {
    let open = move |me: Entity<Till>| Till {
        notes: Vec::new(),
        drawer: Drawer::Shut,
        tills: me.entities(),
        is_old,
    };
    sim.entities("tills").store(store).start(open).unwrap()
}

fn write(store: Store) {
    let sim = Sim::new(0);
    let tills = tills(&sim, &store, true);
    for key in KEYS {
        tills.get(key).send(note(key));
    }
    let run = |code| sim.run(tills.get("sender").run(code)).unwrap();
    run(|till, ctx| {
        ctx.send_durably(&till.tills.get("set aside"), note("!set aside"));
        ctx.send_durably(
            &till.tills.get("postponing"),
            TillNoteWhenOpen {
                text: "postponed".into(),
            },
        );
        ctx.remind("late\0r", 2 * DAY, note("later"));
        ctx.remind("soon", DAY, note("soon"));
    });
    sim.advance(Duration::from_secs(10));
    run(|till, ctx| {
        ctx.send_durably(&till.tills.get("retrying"), note("!failing"));
        ctx.send_durably(&till.tills.get("retrying"), note("behind"));
    });
    sim.advance(Duration::from_millis(500));
    // A shutdown commits this turn, and leaves its events in the store.
    let code = |till: &mut Till, ctx: &mut Ctx<Till>| {
        ctx.send_durably(&till.tills.get("payee"), note("first"));
        ctx.send_durably(&till.tills.get("payee"), note("second"));
    };
    tills.get("sender").send(TillRun { code });
    sim.shutdown();
}

fn check(store: Store) {
    let sim = Sim::new(0);
    let aside = sim.run(store.set_aside()).unwrap();
    let [aside] = &aside[..] else {
        panic!("{aside:?}")
    };
    assert_eq!(
        (aside.key().as_str(), aside.sender(), aside.event()),
        ("set aside", Some("tills/sender"), "note")
    );
    assert_contains(aside.cause(), "it jams");
    assert!(sim.run(aside.retry()).unwrap());

    let tills = tills(&sim, &store, false);
    let run = |key: &str, code| sim.run(tills.get(key).run(code)).unwrap();
    run("sender", |till, ctx| {
        ctx.send_durably(&till.tills.get("payee"), note("new"))
    });
    sim.advance(3 * DAY);
    assert_eq!(run("postponing", |till, _| till.drawer = Drawer::Open), []);
    sim.advance(DAY);
    let expect = |key: &str, texts: &[&str]| {
        let notes = texts.iter().map(|&text| (text.to_owned(), u128::MAX));
        assert_eq!(run(key, |_, _| ()), Vec::from_iter(notes), "{key:?}");
    };
    for key in KEYS {
        expect(key, &[key]);
    }
    expect("set aside", &["!set aside"]);
    expect("postponing", &["postponed"]);
    expect("sender", &["soon", "later"]);
    expect("retrying", &["!failing", "behind"]);
    expect("payee", &["first", "second", "new"]);
    assert!(sim.run(store.set_aside()).unwrap().is_empty());
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/durable/fixtures")
        .join(name)
}

/// The URL of a new schema with the contents of a dump.
fn restore(server: &Postgres, dump: &str) -> String {
    let url = server.new_url();
    server.sql(&url, &fs::read_to_string(fixture(dump)).unwrap());
    url
}

#[test]
fn every_format_opens_whole() {
    for format in ["format-1-at-work", "format-2-at-work"] {
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("copy.db");
        fs::write(&copy, fs::read(fixture(&format!("{format}.db"))).unwrap()).unwrap();
        check(Store::sqlite(&copy).unwrap());
        if let Some(server) = Postgres::shared() {
            check(Store::postgres(&restore(server, &format!("{format}.sql"))).unwrap());
        }
    }
}

#[test]
fn todays_format_holds_the_same() {
    let (folder, keep_in) = (
        tempfile::tempdir().unwrap(),
        std::env::var_os("QB_NEW_FIXTURES").map(PathBuf::from),
    );
    let path = folder.path().join("new.db");
    write(Store::sqlite(&path).unwrap());
    if let Some(folder) = &keep_in {
        fs::copy(&path, folder.join("at-work.db")).unwrap();
    }
    check(Store::sqlite(&path).unwrap());

    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    write(Store::postgres(&url).unwrap());
    if let Some(folder) = &keep_in {
        let schema = server.sql(&url, "SELECT current_schema");
        let options = ["--inserts", "--no-owner", "--schema", &schema, &url];
        let dump = String::from_utf8(
            server
                .client("pg_dump")
                .args(options)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        // Without its comments, its settings and its schema, so that it can be restored into any.
        let is_noise = |line: &&str| {
            [
                "--",
                "SET ",
                "\\",
                "CREATE SCHEMA",
                "SELECT pg_catalog.set_config",
            ]
            .iter()
            .any(|start| line.starts_with(start))
        };
        let lines: Vec<_> = dump
            .lines()
            .filter(|line| !line.is_empty() && !is_noise(line))
            .collect();
        fs::write(
            folder.join("at-work.sql"),
            lines.join("\n").replace(&format!("{schema}."), "") + "\n",
        )
        .unwrap();
    }
    check(Store::postgres(&url).unwrap());
}

#[test]
fn format_1_is_left_as_it_is_while_an_older_process_runs_its_entities() {
    const STEP: &str = "stop every process of the older release";
    // The hash of "tills", which names its lock.
    const LOCK: i64 = 2_223_216_274_493_392_523;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.db");
    fs::write(&path, fs::read(fixture("format-1-at-work.db")).unwrap()).unwrap();
    let lock = fs::File::create(folder.path().join(format!("copy.db-{LOCK:016x}.lock"))).unwrap();
    lock.lock().unwrap();
    assert_contains(Store::sqlite(&path).unwrap_err(), STEP);
    lock.unlock().unwrap();
    check(Store::sqlite(&path).unwrap());

    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = restore(server, "format-1-at-work.sql");
    let mut older = server
        .psql(&url)
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let lock = format!(
        "SELECT 'held' FROM pg_advisory_lock({LOCK} # 'qb_entities'::regclass::oid::bigint);\n"
    );
    std::io::Write::write_all(older.stdin.as_mut().unwrap(), lock.as_bytes()).unwrap();
    std::io::Read::read_exact(older.stdout.as_mut().unwrap(), &mut [0; 4]).unwrap();
    assert_contains(Store::postgres(&url).unwrap_err(), STEP);
    older.wait().unwrap();

    // A host that is cut off has lost its lock, and answers until its lease ends.
    server.sql(&url, "INSERT INTO qb_hosts (cluster, entities, process, expires, is_leaving) VALUES ('shop', 'tills', 'old', 'infinity', false)");
    assert_contains(Store::postgres(&url).unwrap_err(), STEP);
    assert_eq!(
        server.sql(&url, "DELETE FROM qb_hosts; SELECT format FROM qb_store"),
        "1"
    );
    check(Store::postgres(&url).unwrap());
}
