//! A database of format 1, which every later release must open. Neither the file nor the stored names here may change.

use std::fs;
use std::path::Path;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entities, Entity, Store};
use serde::{Deserialize, Serialize};

use crate::support::assert_contains;

const FORMAT_1: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/durable/fixtures/format-1.db"
);
const ODD_KEYS: [&str; 6] = ["", "a\0b", "it's \"quoted\"", "a/b", "口座", "🦀"];
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Contents {
    total: u64,
    notes: Vec<String>,
}

#[event(wire = "add")]
#[derive(Serialize, Deserialize)]
struct Add {
    amount: u64,
    note: String,
}

fn add(amount: u64, note: &str) -> Add {
    let note = note.to_owned();
    Add { amount, note }
}

#[actor]
struct Jar {
    contents: Contents,
    jars: Entities<Jar>,
}

#[actor(durable = self.contents, version = 3)]
impl Jar {
    #[on]
    fn add(&mut self, Add { amount, note }: Add) {
        self.contents.total += amount;
        self.contents.notes.push(note);
    }

    #[call]
    fn run(&self, code: fn(&Entities<Jar>, &mut Ctx<Jar>), #[ctx] ctx: &mut Ctx<Self>) -> () {
        code(&self.jars, ctx);
    }

    #[call]
    fn contents(&self) -> Contents {
        self.contents.clone()
    }
}

fn jars(sim: &Sim, store: &Store) -> Entities<Jar> {
    let open = move |me: Entity<Jar>| Jar {
        contents: Contents::default(),
        jars: me.entities(),
    };
    sim.entities("jars").store(store).start(open).unwrap()
}

fn longest_key() -> String {
    "k".repeat(1024)
}

fn count(path: &Path, rows: &str) -> i64 {
    let database = rusqlite::Connection::open(path).unwrap();
    let sql = format!("SELECT count(*) FROM {rows}");
    database.query_one(&sql, [], |row| row.get(0)).unwrap()
}

fn check(path: &Path) {
    assert_eq!(count(path, "qb_events"), 5);
    let (sim, store) = (Sim::new(0), Store::sqlite(path).unwrap());
    let jars = jars(&sim, &store);
    let expect = |key: &str, total: u64, notes: &[&str]| {
        let contents = sim.run(jars.get(key).contents()).unwrap();
        assert_eq!(contents.total, total, "{key:?}");
        assert_eq!(contents.notes, notes, "{key:?}");
    };
    sim.advance(DAY);
    // Nobody has asked for these two.
    assert_eq!(count(path, "qb_events"), 2);
    expect("payee", 11, &["first", "second"]);
    expect("patient", 3, &["soon"]);
    expect("7", u64::MAX, &["full"]);
    for key in ODD_KEYS.into_iter().chain([&*longest_key()]) {
        expect(key, 1, &[key]);
    }

    let set_aside = sim.run(store.set_aside()).unwrap();
    let [event] = &set_aside[..] else {
        panic!("{set_aside:?}")
    };
    assert_eq!((event.entities(), event.key().as_str()), ("jars", "stuck"));
    assert_eq!((event.sender(), event.event()), (Some("jars/a/b"), "add"));
    assert_contains(event.cause(), "the lid is stuck");
    expect("stuck", 0, &[]);
    assert!(sim.run(event.retry()).unwrap());

    let replace =
        |_: &_, ctx: &mut Ctx<Jar>| ctx.remind("far\0off", Duration::ZERO, add(10, "replaced"));
    sim.run(jars.get("patient").run(replace)).unwrap();
    sim.advance(DAY);
    expect("stuck", 2, &["set aside"]);
    expect("patient", 13, &["soon", "replaced"]);
    assert_eq!(count(path, "qb_events"), 0);
}

#[test]
fn a_database_of_format_1_opens_with_all_that_it_holds() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy.db");
    fs::write(&copy, fs::read(FORMAT_1).unwrap()).unwrap();
    check(&copy);
}
