//! SQLite on real files: bad files, bad rows, bad keys, other writers, and a disk that is full or stalled.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, thread};

use proc_macro2::{TokenStream, TokenTree};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, EngineHandle, Entities, Entity, Store};
use rusqlite::Connection;
use rusqlite::types::FromSql;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::account::{AccountCalls, accounts};
use crate::support::{Drivers, Echo, HOUR, World, assert_contains, on_sim, on_threads};

/// Long enough for a stored event to be handled, or to use up its tries.
const A_WHILE: Duration = Duration::from_secs(30);

struct File {
    folder: TempDir,
    path: PathBuf,
}

impl File {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        Self { folder, path }
    }

    /// A store in which accounts 1, 2 and 3 have 99, 100 and 101.
    fn with_accounts() -> Self {
        let file = Self::new();
        file.run(|sim, store| {
            let accounts = accounts(sim, store);
            for from in [1, 2] {
                let payment = accounts.get(from).pay(from + 1, 1);
                sim.run(payment).unwrap().unwrap();
            }
        });
        file
    }

    fn store(&self) -> Store {
        Store::sqlite(&self.path).unwrap()
    }

    fn error(&self) -> String {
        let error = Store::sqlite(&self.path).unwrap_err().to_string();
        assert_contains(&error, "test.db");
        error
    }

    /// One run of a program, which has ended when this returns.
    fn run(&self, program: impl FnOnce(&Sim, &Store)) {
        let sim = Sim::new(0);
        program(&sim, &self.store());
        sim.advance(A_WHILE);
        sim.shutdown();
    }

    /// Whatever lock this takes is held until the connection is dropped.
    fn by_hand(&self, sql: &str) -> Connection {
        let connection = Connection::open(&self.path).unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }

    fn select<T: FromSql>(&self, sql: &str) -> T {
        let connection = self.by_hand("");
        connection.query_one(sql, [], |row| row.get(0)).unwrap()
    }

    #[track_caller]
    fn assert_balances(&self, expected: [u64; 3]) {
        self.run(|sim, store| {
            let accounts = accounts(sim, store);
            sim.advance(A_WHILE);
            let balances = [1, 2, 3].map(|key| sim.run(accounts.get(key).balance()).unwrap());
            assert_eq!(balances, expected);
        });
    }
}

#[test]
fn an_empty_file_becomes_a_store() {
    let file = File::new();
    fs::write(&file.path, "").unwrap();
    file.run(|sim, store| _ = sim.run(accounts(sim, store).get(1).pay(2, 5)));
    file.assert_balances([95, 105, 100]);
}

#[test]
fn a_file_that_is_no_database_is_refused_and_left_as_it_is() {
    for content in ["hello\n".into(), "name,balance\r\n".repeat(1000)] {
        let file = File::new();
        fs::write(&file.path, &content).unwrap();
        assert_contains(file.error(), "not a database; give the path of a store");
        assert_eq!(fs::read_to_string(&file.path).unwrap(), content);
        assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1);
    }
}

#[test]
fn a_file_that_was_cut_short_is_refused() {
    let file = File::with_accounts();
    let whole = fs::read(&file.path).unwrap();
    fs::write(&file.path, &whole[..whole.len() / 2]).unwrap();
    assert_contains(file.error(), "restore it from a backup");
}

#[test]
fn a_path_that_names_no_file_is_refused() {
    let file = File::new();
    let uri = format!("file:{}", file.path.display());
    for (path, reason) in [
        (file.folder.path(), "its folder must exist"),
        (&file.path.join("below.db"), "its folder must exist"),
        (Path::new(""), "Store::memory()"),
        (Path::new(":memory:"), "Store::memory()"),
        (Path::new(&uri), "is a URI"),
        (&file.folder.path().join("a\0b"), "nul byte"),
    ] {
        assert_contains(Store::sqlite(path).unwrap_err(), reason);
    }
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 0);
}

#[test]
fn another_programs_database_is_shared_and_keeps_its_tables() {
    for encoding in ["UTF-8", "UTF-16"] {
        let file = File::new();
        file.by_hand(&format!(
            "PRAGMA encoding = '{encoding}'; PRAGMA user_version = 7;
             CREATE TABLE accounts (name); INSERT INTO accounts VALUES ('theirs')"
        ));
        file.run(|sim, store| _ = sim.run(accounts(sim, store).get(1).pay(2, 5)));
        file.assert_balances([95, 105, 100]);
        assert_eq!(file.select::<String>("SELECT * FROM accounts"), "theirs");
        assert_eq!(file.select::<i64>("PRAGMA user_version"), 7);
    }
}

#[test]
fn another_programs_table_with_one_of_our_names_is_an_error_and_is_kept() {
    for (table, reason) in [
        ("qb_state", "already exists"),
        ("qb_store", "no such column"),
    ] {
        let file = File::new();
        file.by_hand(&format!("CREATE TABLE {table} (theirs)"));
        assert_contains(file.error(), reason);
        assert_eq!(file.select::<i64>("SELECT count(*) FROM sqlite_schema"), 1);
    }
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let file = File::with_accounts();
    file.by_hand("UPDATE qb_store SET format = 3");
    let before = fs::read(&file.path).unwrap();
    assert_contains(file.error(), "has format 3");
    assert!(fs::read(&file.path).unwrap() == before);
}

#[test]
fn several_programs_may_make_the_file_at_once() {
    for _ in 0..10 {
        let (file, start) = (File::new(), Barrier::new(4));
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    file.store()
                });
            }
        });
        assert_eq!(file.select::<i64>("SELECT count(*) FROM qb_store"), 1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_file_or_folder_is_refused_until_it_is_writable() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    // Root obeys a file's mode once it has given up this capability.
    let launcher: &[&str] = match fs::metadata("/proc/self").unwrap().uid() {
        0 => &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"],
        _ => &[],
    };
    let body = || {
        let file = File::with_accounts();
        for path in [&file.path, file.folder.path()] {
            let set_mode = |mode| fs::set_permissions(path, PermissionsExt::from_mode(mode));
            set_mode(0o555).unwrap();
            assert_contains(file.error(), "writable");
            set_mode(0o755).unwrap();
            file.assert_balances([99, 100, 101]);
        }
    };
    crate::isolation::isolated_under(launcher, body, |status| status.success());
}

/// A limit on the size of files fails writes as a full disk does.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_writes_as_uncertain_serves_reads_and_loses_nothing() {
    const FSIZE: rlimit::Resource = rlimit::Resource::FSIZE;

    crate::isolation::isolated(|| {
        // Unless it is handled, this signal ends the process.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).unwrap();
        let (_, most) = FSIZE.get().unwrap();
        FSIZE.set(1000, most).unwrap();
        let file = File::new();
        assert_contains(file.error(), "limit on file sizes");

        FSIZE.set(300_000, most).unwrap();
        let mut paid = 0;
        file.run(|sim, store| {
            let accounts = accounts(sim, store);
            let error = loop {
                match sim.run(accounts.get(1).pay(2, 1)) {
                    Ok(outcome) => paid = 100 - outcome.expect("the disk should be full by now"),
                    Err(error) => break error,
                }
            };
            assert_eq!(error.kind(), AskErrorKind::Uncertain);
            assert_contains(&error, "limit on file sizes");
            assert!(paid > 0);
            assert_eq!(sim.run(accounts.get(1).balance()).unwrap(), 100 - paid);
            assert_eq!(sim.run(accounts.get(3).balance()).unwrap(), 100);

            FSIZE.set(most, most).unwrap();
            assert_eq!(sim.run(accounts.get(1).pay(3, 1)).unwrap(), Ok(99 - paid));
        });
        file.assert_balances([99 - paid, 100 + paid, 101]);
        assert_eq!(file.select::<String>("PRAGMA integrity_check"), "ok");
    });
}

#[test]
fn a_file_that_is_locked_at_the_open_or_the_start_is_an_error_until_it_is_free() {
    let file = File::with_accounts();
    let lock = file.by_hand("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    assert_contains(file.error(), "another program is holding a lock");
    drop(lock);

    file.run(|sim, store| {
        let lock = file.by_hand("BEGIN IMMEDIATE");
        let error = start_notebooks(sim, store).map(drop).unwrap_err();
        assert_contains(error, "another program is holding a lock");
        drop(lock);
        start_notebooks(sim, store).unwrap();
    });
    file.assert_balances([99, 100, 101]);
}

#[test]
fn a_lock_during_a_run_holds_replies_back_and_lets_reads_through() {
    on_threads(|world| {
        let file = File::with_accounts();
        let store = file.store();
        let accounts = accounts(&world, &store);
        let lock = file.by_hand("BEGIN IMMEDIATE");
        let payment = world.start_in(world.puppet("payer", 0), accounts.get(1).pay(2, 9));
        world.until(|| store.stats().failed_commits() >= 2);
        assert_eq!(world.get(accounts.get(2).balance()), 100);
        assert_eq!(payment.len(), 0);
        drop(lock);
        assert_eq!(world.outcome(&payment).unwrap(), Ok(90));
        assert_eq!(world.failures.len(), 0);
        world.finish();
        file.assert_balances([90, 109, 101]);
    });
}

#[test]
fn a_long_read_by_another_program_holds_up_no_commit() {
    let file = File::with_accounts();
    file.run(|sim, store| {
        let _backup = file.by_hand("BEGIN; SELECT count(*) FROM qb_state");
        let payment = accounts(sim, store).get(1).pay(2, 9);
        assert_eq!(sim.run(payment).unwrap(), Ok(90));
        assert_eq!(store.stats().failed_commits(), 0);
    });
}

#[test]
fn a_damaged_state_fails_its_entity_alone_and_is_never_overwritten() {
    for (damage, reason) in [
        ("state = '1{'", "trailing characters"),
        ("state = ''", "EOF"),
        ("state = '\"many\"'", "expected u64"),
        ("state = CAST(x'ff00fe' AS TEXT)", "invalid utf-8"),
        ("version = 2", "it has version 2"),
        ("version = -1", "cannot be read"),
    ] {
        let file = File::with_accounts();
        let set = |to| file.by_hand(&format!("UPDATE qb_state SET {to} WHERE key = x'32'"));
        let row = || -> String {
            file.select("SELECT version || ' ' || hex(state) FROM qb_state WHERE key = x'32'")
        };
        set(damage);
        let damaged = row();
        file.run(|sim, store| {
            let accounts = accounts(sim, store);
            let error = sim.run(accounts.get(2).pay(3, 1)).unwrap_err();
            assert_contains(&error, "accounts/2");
            assert_contains(&error, reason);
            assert_eq!(sim.run(accounts.get(1).pay(2, 9)).unwrap(), Ok(90));
        });
        assert_eq!(row(), damaged);
        // The payment has waited for the repair.
        set("version = 1, state = '100'");
        file.assert_balances([90, 109, 101]);
    }
}

/// Stores credits of 10 for accounts 1, 2 and 3, as if from account 9.
const THREE_CREDITS: &str = "
    INSERT INTO qb_events (entities, key, id, due, tries, sender, reminder, cause, wire, event)
        SELECT entities, key, last_id + CAST(key AS INTEGER), 0, 0, CAST('accounts/9' AS BLOB), NULL, NULL, 'credit', '10'
        FROM qb_state, qb_store;
    UPDATE qb_store SET last_id = last_id + 3";

#[test]
fn a_damaged_event_is_set_aside_and_can_be_repaired() {
    for damage in ["'1{'", "''", "'-5'", "CAST(x'ff00fe' AS TEXT)"] {
        let file = File::with_accounts();
        file.by_hand(THREE_CREDITS);
        file.by_hand(&format!(
            "UPDATE qb_events SET event = {damage} WHERE key = x'32'"
        ));
        file.assert_balances([109, 100, 111]);
        file.run(|sim, store| {
            let set_aside = sim.run(store.set_aside()).unwrap();
            assert_eq!(set_aside.len(), 1);
            assert_contains(&set_aside[0], "credit for accounts/2");
            assert_contains(&set_aside[0], "cannot be read");
            file.by_hand("UPDATE qb_events SET event = '10', cause = CAST(x'ff' AS TEXT)");
            let repaired = sim.run(store.set_aside()).unwrap();
            assert!(sim.run(repaired[0].retry()).unwrap());
        });
        file.assert_balances([109, 110, 111]);
    }
}

#[test]
fn damage_to_the_other_columns_of_an_event_loses_no_event() {
    for (damage, is_handled) in [
        ("tries = -1", true),
        ("tries = 1 << 40", true),
        ("due = -1", true),
        ("sender = x'ff'", true),
        ("wire = CAST(x'ff' AS TEXT)", false),
        ("key = x'3180'", false),
    ] {
        let file = File::with_accounts();
        file.by_hand(THREE_CREDITS);
        file.by_hand(&format!("UPDATE qb_events SET {damage} WHERE key = x'32'"));
        // With no ask to wake anyone.
        file.run(|sim, store| _ = accounts(sim, store));
        let left: bool = file.select("SELECT count(*) FROM qb_events");
        assert_eq!(left, !is_handled, "{damage}");
        file.assert_balances([109, if is_handled { 110 } else { 100 }, 111]);
    }
}

#[test]
fn a_row_that_is_changed_by_hand_fails_that_entity_alone_and_is_kept() {
    for (edit, balance) in [
        ("UPDATE qb_state SET state = '50'", 50),
        (
            "UPDATE qb_state SET state = '50', revision = revision + 1",
            50,
        ),
        ("DELETE FROM qb_state", 100),
    ] {
        on_sim(move |world| {
            let file = File::with_accounts();
            let accounts = accounts(&world, &file.store());
            world.get(ask::all([1, 2].map(|key| accounts.get(key).balance())));
            file.by_hand(&format!("{edit} WHERE key = x'31'"));
            // The two share a commit under some seeds.
            let other = world.start_in(world.puppet("payer", 0), accounts.get(2).pay(3, 1));
            let error = world.error(accounts.get(1).pay(3, 10));
            assert_contains(&error, "accounts/1");
            assert_contains(&error, "another writer");
            assert_eq!(world.outcome(&other).unwrap(), Ok(99));
            assert_eq!(world.get(accounts.get(1).pay(3, 5)), Ok(balance - 5));
            assert_eq!(world.failures.len(), 1);
            world.shutdown();
            file.assert_balances([balance - 5, 99, 107]);
        });
    }
}

#[test]
fn a_stored_event_that_is_deleted_by_hand_while_it_waits_has_no_effect_and_harms_no_other() {
    use crate::notebook::{Cover, Desk, Study, WriteWhenSigned};

    for seed in 0..5 {
        let file = File::new();
        let study = Study::open(seed, &file.store(), Desk::default());
        study.run(0, |notebook, ctx| {
            for key in 1..=3 {
                ctx.send_durably(&notebook.me.entities().get(key), WriteWhenSigned(7));
            }
        });
        study.sim.advance(A_WHILE);
        file.by_hand("DELETE FROM qb_events WHERE key = x'32'");
        for key in 1..=3 {
            study.send(key, |notebook, _| notebook.cover = Cover::Signed);
        }
        study.sim.advance(A_WHILE);
        let failures = study.desk.failures.take();
        assert_eq!(failures.len(), 1);
        assert_contains(&failures[0], "taken its stored events");
        let lines = [1, 2, 3].map(|key| study.lines(key));
        assert_eq!(lines, [vec![7], vec![], vec![7]]);
        assert_eq!(file.select::<i64>("SELECT count(*) FROM qb_events"), 0);
    }
}

#[event(wire = "line")]
#[derive(Serialize, Deserialize)]
struct Line(String);

#[actor]
struct Notebook {
    lines: Vec<String>,
    me: Entity<Notebook>,
}

#[actor(durable = self.lines)]
impl Notebook {
    #[on]
    fn line(&mut self, Line(line): Line) {
        self.lines.push(line);
    }

    /// Its key is then a sender, a target, a reminder's name, and part of an event and of a state.
    #[call]
    fn write_own_key(&self, #[ctx] ctx: &mut Ctx<Self>) -> () {
        let key = self.me.key().as_str();
        ctx.send_durably(&self.me, Line(key.into()));
        ctx.remind(key, HOUR, Line(key.into()));
    }

    #[call]
    fn read(&self) -> Vec<String> {
        self.lines.clone()
    }
}

fn start_notebooks(
    engine: &EngineHandle,
    store: &Store,
) -> Result<Entities<Notebook>, qb_runtime::EntitiesError> {
    let notebooks = engine.entities("notebooks").store(store);
    notebooks.start(|me| Notebook {
        lines: Vec::new(),
        me,
    })
}

#[test]
fn every_key_up_to_the_limit_is_an_entity_of_its_own() {
    let longest = "é".repeat(512);
    let keys = [
        "",
        " ",
        "\0",
        "a",
        "A",
        "a ",
        "a\0",
        "a\0b",
        "a/b",
        "7",
        "07",
        "7.0",
        "%",
        "_",
        "\r\n",
        "'",
        "\"",
        "\\",
        "'; DROP TABLE qb_state; --",
        "é",
        "e\u{301}",
        "口座",
        "حساب",
        "🦀",
        "\u{feff}",
        "\u{fffd}",
        &longest,
    ];
    let file = File::new();
    file.run(|sim, store| {
        let notebooks = start_notebooks(sim, store).unwrap();
        let writes = keys.map(|key| notebooks.get(key).write_own_key());
        sim.run(ask::all(writes)).unwrap();
        let too_long = notebooks.get(format!("{longest}x")).write_own_key();
        let error = sim.run(too_long).unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Refused);
        assert_contains(error, "1024");
    });
    file.run(|sim, store| {
        let notebooks = start_notebooks(sim, store).unwrap();
        sim.advance(2 * HOUR);
        assert_eq!(file.select::<i64>("SELECT count(*) FROM qb_events"), 0);
        for key in keys {
            assert_eq!(sim.run(notebooks.get(key).read()).unwrap(), [key, key]);
        }
    });
    let rows: i64 = file.select("SELECT count(*) FROM qb_state");
    assert_eq!(rows, keys.len() as i64);
}

/// The lock is the system's, which treats a second opening like a second process. tests/bank starts a real one.
#[test]
#[cfg(unix)]
fn the_same_entities_are_refused_to_a_second_opener_by_any_path_and_others_are_not() {
    let file = File::new();
    let link = file.folder.path().join("link.db");
    std::os::unix::fs::symlink(&file.path, &link).unwrap();
    let second = Sim::new(1);
    file.run(|first, store| {
        start_notebooks(first, store).unwrap();
        for path in [&file.path, &link] {
            let refused = start_notebooks(&second, &Store::sqlite(path).unwrap());
            assert_contains(refused.map(drop).unwrap_err(), "another process");
        }
        let payment = accounts(&second, &file.store()).get(1).pay(2, 1);
        assert_eq!(second.run(payment).unwrap(), Ok(99));
    });
    start_notebooks(&second, &file.store()).unwrap();
}

/// Its state counts the reminders that it has set, and their bytes.
#[actor]
struct Hoarder((u64, usize));

#[actor(durable = self.0)]
impl Hoarder {
    #[on]
    fn line(&self, _: Line) {}

    #[call]
    fn hoard(&mut self, bytes: Arc<AtomicUsize>, #[ctx] ctx: &mut Ctx<Self>) {
        let (line, (count, total)) = ("x".repeat(bytes.load(Ordering::Relaxed)), &mut self.0);
        *count += 1;
        *total += line.len();
        ctx.remind(&count.to_string(), HOUR, Line(line));
    }

    #[call]
    fn totals(&self) -> (u64, usize) {
        self.0
    }
}

/// One entity may hold 1 MiB of changes, and one core 16 MiB and a turn for each entity.
#[test]
fn a_stalled_disk_pushes_back_on_producers_and_blocks_no_core() {
    const LINE_BYTES: usize = 64 << 10;
    const MOST_ACCEPTED: u64 = 50_000;

    for (keys, most_bytes) in [(1, 1 << 20), (32, 16 << 20)] {
        let scenario = move |world: World| {
            let file = File::new();
            let store = file.store();
            let hoarders = world.entities("hoarders").store(&store);
            let hoarders = hoarders.start(|_| Hoarder((0, 0))).unwrap();
            let bystander = world.puppet("bystander", 0);
            let totals = || world.get(ask::all((0..keys).map(|key| hoarders.get(key).totals())));
            totals();
            let lock = file.by_hand("BEGIN IMMEDIATE");
            let bytes = Arc::new(AtomicUsize::new(LINE_BYTES));
            let offer = |number: u64| {
                let bytes = bytes.clone();
                hoarders.get(number % keys).try_send(HoarderHoard { bytes })
            };
            let mut accepted = 0;
            // Until the core, which answers all along, has had its turn and has made no room.
            loop {
                let before = accepted;
                while offer(accepted).is_ok() {
                    accepted += 1;
                    assert!(accepted < MOST_ACCEPTED);
                    if accepted % 256 == 0 {
                        world.get(bystander.ask(Echo(0)));
                    }
                }
                world.get(bystander.ask(Echo(0)));
                assert_eq!(
                    world.failures.len(),
                    0,
                    "the stall has outlasted a commit's limit"
                );
                if accepted == before && store.stats().failed_commits() > 0 {
                    break;
                }
            }
            assert_eq!(store.stats().commits(), 0);
            bytes.store(0, Ordering::Relaxed);
            drop(lock);
            let (counts, bytes): (Vec<u64>, Vec<usize>) = totals().into_iter().unzip();
            assert_eq!(counts.iter().sum::<u64>(), accepted);
            let held: usize = bytes.iter().sum();
            println!("{keys} keys: {accepted} events were accepted, and {held} bytes held");
            assert!(held <= most_bytes + keys as usize * LINE_BYTES);
            assert_eq!(world.failures.len() + world.dead_letters.len(), 0);
        };
        Drivers::Threads.run(|builder| builder.cores(1), scenario);
    }
}

/// Each macro of the source, with the names of its parameters and its body.
type Macros = HashMap<String, (Vec<String>, TokenStream)>;

/// The text that these literals and calls of macros come to.
fn concatenate(
    tokens: TokenStream,
    macros: &Macros,
    arguments: &HashMap<String, String>,
) -> String {
    let (mut tokens, mut text) = (tokens.into_iter(), String::new());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Literal(literal) => {
                text += &syn::parse_str::<syn::LitStr>(&literal.to_string())
                    .unwrap()
                    .value()
            }
            TokenTree::Ident(name) if arguments.contains_key(&name.to_string()) => {
                text += &arguments[&name.to_string()]
            }
            TokenTree::Ident(name) => {
                text += &expand(&name.to_string(), group_in(&mut tokens), macros, arguments)
            }
            _ => {}
        }
    }
    text
}

fn expand(
    name: &str,
    given: TokenStream,
    macros: &Macros,
    arguments: &HashMap<String, String>,
) -> String {
    let Some((parameters, body)) = macros.get(name) else {
        return concatenate(given, macros, arguments);
    };
    let literals = given
        .into_iter()
        .filter(|token| matches!(token, TokenTree::Literal(_)));
    let values = literals.map(|literal| concatenate(literal.into(), macros, arguments));
    concatenate(
        body.clone(),
        macros,
        &parameters.iter().cloned().zip(values).collect(),
    )
}

fn group_in(tokens: &mut impl Iterator<Item = TokenTree>) -> TokenStream {
    let stream = |token| {
        if let TokenTree::Group(group) = token {
            Some(group.stream())
        } else {
            None
        }
    };
    tokens.find_map(stream).unwrap()
}

fn statements_in(source: TokenStream, macros: &mut Macros) -> Vec<String> {
    let (mut tokens, mut texts) = (source.into_iter().peekable(), Vec::new());
    while let Some(token) = tokens.next() {
        let is_call =
            matches!(tokens.peek(), Some(TokenTree::Punct(mark)) if mark.as_char() == '!');
        match token {
            TokenTree::Ident(word) if word == "macro_rules" => {
                let name = tokens.nth(1).unwrap().to_string();
                let rule = &mut group_in(&mut tokens).into_iter();
                let words = group_in(rule)
                    .into_iter()
                    .filter(|token| matches!(token, TokenTree::Ident(_)));
                let parameters = words.step_by(2).map(|name| name.to_string()).collect();
                macros.insert(name, (parameters, group_in(rule)));
            }
            TokenTree::Ident(name)
                if is_call && (name == "concat" || macros.contains_key(&name.to_string())) =>
            {
                texts.push(expand(
                    &name.to_string(),
                    group_in(&mut tokens),
                    macros,
                    &HashMap::new(),
                ));
            }
            TokenTree::Group(group) => texts.extend(statements_in(group.stream(), macros)),
            TokenTree::Literal(literal) => {
                if let syn::Lit::Str(text) = syn::Lit::new(literal) {
                    texts.push(text.value());
                }
            }
            _ => {}
        }
    }
    texts.retain(|text| text.contains(" qb_") && !text.contains('{'));
    texts
}

#[test]
fn no_statement_scans_a_table_or_sorts() {
    let file = File::with_accounts();
    let connection = file.by_hand("");
    let (mut steps, mut macros) = (Vec::new(), Macros::new());
    for source in [
        include_str!("../../qb-runtime/src/database/sql.rs"),
        include_str!("../../qb-runtime/src/database/sqlite/read.rs"),
        include_str!("../../qb-runtime/src/database/sqlite/mod.rs"),
        include_str!("../../qb-runtime/src/database/sqlite/commit.rs"),
    ] {
        for sql in statements_in(source.parse().unwrap(), &mut macros) {
            let explain = format!("EXPLAIN QUERY PLAN {sql}");
            let mut explain = connection.prepare(&explain).unwrap();
            let plan = explain.raw_query().mapped(|row| row.get::<_, String>(3));
            for step in plan.map(Result::unwrap) {
                // The table has a single row. The others are for a copy of the whole store, and for a simulator's start.
                let is_whole = step == "SCAN qb_store" || sql.ends_with(" FROM qb_events");
                let is_search =
                    step.starts_with("SEARCH") && (step.contains("=?") || step.contains("(id>?)"));
                let joins_searches = ["SUBQUERY", "MERGE", "LEFT", "RIGHT", "BLOOM"]
                    .iter()
                    .any(|word| step.contains(word));
                assert!(is_whole || is_search || joins_searches, "{sql}: {step}");
                steps.push(step);
            }
        }
    }
    assert!(steps.len() >= 20, "{steps:#?}");
    // A page of reminders begins where the last one ended.
    assert_contains(steps.join("\n"), "(entities=? AND due=? AND rowid>?)");
}
