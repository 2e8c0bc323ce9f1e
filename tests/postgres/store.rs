//! What is particular to a store in Postgres: outages, commits in doubt, other processes, and the format.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::account::*;
use crate::logbook::*;
use crate::postgres_fixture::Postgres;
use crate::proxy::{Fault, Proxy};
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(60);

fn engine() -> Engine {
    Engine::builder().start().unwrap()
}

#[test]
fn no_acknowledged_write_is_lost_or_doubled_by_restarts_under_load() {
    let Some(server) = Postgres::start() else {
        return;
    };
    let url = server.new_url();
    let (store, running) = (Store::postgres(&url).unwrap(), engine());
    let books = logbooks(&running, &store);
    let (is_done, acknowledged) = (AtomicBool::new(false), AtomicU64::new(0));
    let send = |sender: u64| {
        let mut confirmed = Vec::new();
        for number in (0u64..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            let post = books
                .get(sender)
                .post(format!("to {sender}"), vec![number.to_string()]);
            if post.wait().is_ok() {
                confirmed.push(number);
                acknowledged.fetch_add(1, Ordering::Relaxed);
            }
        }
        confirmed
    };
    let make_progress = || {
        let goal = acknowledged.load(Ordering::Relaxed) + 40;
        eventually(|| acknowledged.load(Ordering::Relaxed) >= goal);
    };
    let confirmed = thread::scope(|scope| {
        let senders = [0, 1, 2, 3].map(|sender| scope.spawn(move || send(sender)));
        let outages = scope.spawn(|| {
            for end in [Postgres::stop, Postgres::kill, Postgres::kill] {
                make_progress();
                end(&server);
                server.resume();
            }
            make_progress();
        });
        let outcome = outages.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        senders.map(|sender| sender.join().unwrap())
    });
    assert!(store.stats().failed_commits() >= 3);
    eventually(|| server.sql(&url, "SELECT count(*) FROM qb_events") == "0");
    running.shutdown();

    let running = engine();
    let books = logbooks(&running, &Store::postgres(&url).unwrap());
    for (sender, confirmed) in confirmed.iter().enumerate() {
        let lines = books.get(format!("to {sender}")).lines().wait().unwrap();
        let stored: Vec<u64> = lines.iter().map(|line| line.parse().unwrap()).collect();
        assert!(stored.is_sorted_by(|a, b| a < b), "{stored:?}");
        assert!(confirmed.iter().all(|number| stored.contains(number)));
    }
}

/// The write changes no state, so no revision would stop it from being applied twice.
fn a_spoilt_commit_takes_effect_once(fault: Fault) {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy) = (server.new_url(), Proxy::start(server.port()));
    let (store, running) = (
        Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
        engine(),
    );
    let books = logbooks(&running, &store);
    proxy.arm(fault, b"only once");
    books
        .get("a")
        .post("b".into(), vec!["only once".into()])
        .timeout(PATIENCE)
        .wait()
        .unwrap();
    assert!(proxy.has_fired());
    assert_eq!(store.stats().failed_commits(), 1);
    if fault == Fault::Late {
        proxy.deliver_late();
    }
    eventually(|| server.sql(&url, "SELECT count(*) FROM qb_events") == "0");
    assert_eq!(
        server.sql(&url, "SELECT state FROM qb_state WHERE key = 'b'"),
        r#"["only once"]"#
    );
}

#[test]
fn a_commit_cut_off_before_it_was_applied_is_tried_again() {
    a_spoilt_commit_takes_effect_once(Fault::CutBefore);
}

#[test]
fn a_commit_cut_off_after_it_was_applied_is_not_repeated() {
    a_spoilt_commit_takes_effect_once(Fault::CutAfter);
}

#[test]
fn a_commit_that_reaches_the_server_late_is_not_applied() {
    a_spoilt_commit_takes_effect_once(Fault::Late);
}

#[test]
fn a_connection_that_goes_silent_is_replaced() {
    a_spoilt_commit_takes_effect_once(Fault::Silence);
}

#[test]
fn a_second_process_is_refused_until_the_first_has_ended_also_after_a_reconnection() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy) = (server.new_url(), Proxy::start(server.port()));
    let (first_store, first) = (
        Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
        engine(),
    );
    let books = logbooks(&first, &first_store);
    proxy.arm(Fault::CutAfter, b"");
    books.get(1).note("first".into()).wait().unwrap();
    assert!(proxy.has_fired());

    let (store, second) = (Store::postgres(&url).unwrap(), engine());
    let refusal = try_logbooks(&second, &store, "logbooks").unwrap_err();
    assert_contains(
        refusal,
        "to another process, or another engine: stop that first",
    );
    try_logbooks(&second, &store, "others").unwrap();
    first.shutdown();
    assert_eq!(
        logbooks(&second, &store).get(1).lines().wait().unwrap(),
        ["first"]
    );
}

#[test]
fn a_process_whose_entities_were_taken_while_it_was_cut_off_writes_no_more() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, proxy) = (server.new_url(), Proxy::start(server.port()));
    let (first, second) = (engine(), engine());
    let old = logbooks(
        &first,
        &Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap(),
    );
    old.get(1).note("first".into()).wait().unwrap();
    proxy.set_down(true);
    let new = logbooks(&second, &Store::postgres(&url).unwrap());
    new.get(2).note("second".into()).wait().unwrap();
    second.shutdown();
    proxy.set_down(false);

    // Its revision is still right, so only the lost claim stops it.
    old.get(1).note("stale".into()).wait().unwrap_err();
    assert_contains(
        old.get(2).lines().wait().unwrap_err(),
        "while this one was cut off",
    );
    assert_eq!(
        server.sql(&url, "SELECT state FROM qb_state ORDER BY key"),
        "[\"first\"]\n[\"second\"]"
    );
}

#[test]
fn a_row_that_another_writer_has_changed_fails_only_its_entity() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, sim) = (server.new_url(), Sim::new(0));
    let all = accounts(&sim, &Store::postgres(&url).unwrap());
    for key in [1, 2, 3] {
        sim.run(all.get(key).pay(9, 1)).unwrap().unwrap();
    }
    sim.run(all.get(4).balance()).unwrap();
    sim.advance(ms(100));
    let other = Sim::new(0);
    let other_url = server.new_url();
    other
        .run(
            accounts(&other, &Store::postgres(&other_url).unwrap())
                .get(4)
                .pay(4, 0),
        )
        .unwrap()
        .unwrap();
    let shard = server.sql(
        &other_url,
        "SELECT shard FROM qb_events UNION SELECT shard FROM qb_state",
    );
    server.sql(
        &url,
        &format!(
            "UPDATE qb_state SET state = '50', revision = nextval('qb_ids') WHERE key = '1';
         DELETE FROM qb_state WHERE key = '2';
         INSERT INTO qb_state VALUES ('accounts', {shard}, '4', nextval('qb_ids'), 1, '40')"
        ),
    );
    let pay = |key: u64| sim.run(all.get(key).pay(9, 10)).ok();
    assert_eq!([1, 2, 3, 4].map(pay), [None, None, Some(Ok(89)), None]);
    sim.advance(HOUR);
    let balance = |key: u64| sim.run(all.get(key).balance()).unwrap();
    assert_eq!([1, 2, 3, 4, 9].map(balance), [50, 100, 89, 40, 113]);
}

#[test]
fn a_key_has_the_same_shard_in_every_release() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, sim) = (server.new_url(), Sim::new(0));
    let all = accounts(&sim, &Store::postgres(&url).unwrap());
    let shards = ["", "7", "guest-41", "購物車"].map(|key| {
        sim.run(all.get(key).pay(9, 1)).unwrap().unwrap();
        server.sql(
            &url,
            &format!("SELECT shard FROM qb_state WHERE key = '{key}'"),
        )
    });
    assert_eq!(shards, ["193", "218", "53", "84"]);
}

#[test]
fn hosts_that_start_together_make_the_tables_once_and_commit_side_by_side() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, together) = (server.new_url(), Barrier::new(6));
    thread::scope(|scope| {
        for host in 0..6 {
            let (url, together) = (&url, &together);
            scope.spawn(move || {
                together.wait();
                let (store, sim) = (Store::postgres(url).unwrap(), Sim::new(host));
                let books = try_logbooks(&sim, &store, &format!("host {host}")).unwrap();
                for key in 0..10 {
                    sim.run(books.get(key).note("a line".into())).unwrap();
                }
                assert_eq!(store.stats().failed_commits(), 0);
            });
        }
    });
    assert_eq!(server.sql(&url, "SELECT * FROM qb_store"), "2|256");
    assert_eq!(
        server.sql(&url, "SELECT count(DISTINCT revision) FROM qb_state"),
        "60"
    );
}

#[test]
fn any_text_can_be_a_key_a_state_a_reminder_or_a_cause() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    let mut random = fastrand::Rng::with_seed(0);
    let longest: String = (0..1024).map(|_| random.alphanumeric()).collect();
    let texts = [
        "",
        "\0",
        "a\0b",
        "'); DROP TABLE qb_state; --",
        "\\x41",
        "{a,\"b\"}",
        "é😀 *.>",
        &longest,
    ];
    let sim = Sim::new(0);
    let books = logbooks(&sim, &Store::postgres(&url).unwrap());
    for text in texts {
        sim.run(books.get(text).post(text.into(), vec![text.into()]))
            .unwrap();
        sim.run(
            books
                .get(text)
                .note_later(text.into(), 2 * HOUR, text.into()),
        )
        .unwrap();
    }
    sim.run(books.get("\0").post("x".into(), vec!["!a\0b".into()]))
        .unwrap();
    sim.advance(HOUR);
    sim.crash();

    let (sim, store) = (Sim::new(0), Store::postgres(&url).unwrap());
    let books = logbooks(&sim, &store);
    sim.advance(3 * HOUR);
    for text in texts {
        assert_eq!(sim.run(books.get(text).lines()).unwrap(), [text, text]);
    }
    assert_contains(sim.run(store.set_aside()).unwrap()[0].cause(), "!a\0b");
    assert_contains(
        try_logbooks(&sim, &store, &longest).unwrap_err(),
        "at most 512 bytes",
    );
}

#[test]
fn large_states_and_long_queues_are_loaded_whole_and_the_rows_read_grow_with_the_work() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url() + "&application_name=counted";
    let (sim, store) = (Sim::new(0), Store::postgres(&url).unwrap());
    let books = logbooks(&sim, &store);
    // The statements are planned while the tables are known to be empty.
    server.sql(&url, "VACUUM ANALYZE qb_state, qb_events");
    let large = "x".repeat(600_000);
    sim.run(books.get("large").note(large.clone())).unwrap();
    let keys = 600;
    for delay in [HOUR, 2 * HOUR] {
        let remind = |key: u64| {
            books
                .get(key)
                .note_later("due".into(), delay, format!("{delay:?}"))
        };
        sim.run(ask::all((0..keys).map(remind))).unwrap();
    }
    for name in 0..300 {
        sim.run(
            books
                .get("queue")
                .note_later(name.to_string(), 2 * HOUR, name.to_string()),
        )
        .unwrap();
    }
    for name in 0..3 {
        sim.run(
            books
                .get("large")
                .note_later(name.to_string(), HOUR, large.clone()),
        )
        .unwrap();
    }
    server.sql(
        &url,
        "UPDATE qb_events SET status = 'ready' WHERE key IN ('queue', 'large')",
    );
    sim.crash();

    let sim = Sim::new(1);
    let books = logbooks(&sim, &store);
    sim.advance(3 * HOUR);
    assert!(sim.run(books.get("large").lines()).unwrap() == [&*large; 4]);
    let in_order: Vec<_> = (0..300).map(|name| name.to_string()).collect();
    assert_eq!(sim.run(books.get("queue").lines()).unwrap(), in_order);
    let all = sim
        .run(ask::all((0..keys).map(|key| books.get(key).lines())))
        .unwrap();
    assert!(all.iter().all(|lines| lines == &["7200s"]));

    // A server's process reports its counters when it ends.
    server.sql(&url, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'counted' AND pid <> pg_backend_pid()");
    let read = "SELECT sum(idx_tup_read) + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = current_schema)
        FROM pg_stat_user_indexes WHERE schemaname = current_schema";
    let read: u64 = server.sql(&url, read).parse().unwrap();
    println!("{read} rows");
    assert!((keys..50 * keys).contains(&read), "{read} rows were read");
}

#[test]
fn an_edit_by_hand_is_not_overwritten_by_an_entity_that_is_awake() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    let (sim, store) = (Sim::new(0), Store::postgres(&url).unwrap());
    let book = logbooks(&sim, &store).get("a");
    sim.run(book.note("first".into())).unwrap();
    for edit in ["edited", "edited again"] {
        server.sql(
            &url,
            &format!(r#"UPDATE qb_state SET state = '["{edit}"]'"#),
        );
        sim.run(book.note("stale".into())).unwrap_err();
        assert_eq!(sim.run(book.lines()).unwrap(), [edit]);
    }
    sim.run(book.note("last".into())).unwrap();
    assert_eq!(
        server.sql(&url, "SELECT state FROM qb_state"),
        r#"["edited again","last"]"#
    );
}

#[test]
fn tables_of_another_format_are_refused() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    Store::postgres(&url).unwrap();
    server.sql(&url, "UPDATE qb_store SET shards = 64");
    assert_contains(Store::postgres(&url).unwrap_err(), "has 64 shards");
    server.sql(
        &url,
        "UPDATE qb_store SET format = 3; ALTER TABLE qb_store DROP shards",
    );
    assert_contains(
        Store::postgres(&url).unwrap_err(),
        "has format 3, and this release knows none after 2: use a later release",
    );
}

/// The dump is never changed: a new format gets one more.
#[test]
fn a_dump_of_format_1_opens() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let url = server.new_url();
    server.sql(&url, include_str!("format_1.sql"));
    let (sim, store) = (Sim::new(0), Store::postgres(&url).unwrap());
    let books = logbooks(&sim, &store);
    sim.run(books.get("a").post("b".into(), vec!["new".into()]))
        .unwrap();
    sim.advance(HOUR);
    assert_eq!(
        sim.run(books.get("a").lines()).unwrap(),
        ["kept", "reminded"]
    );
    assert_eq!(
        sim.run(books.get("b").lines()).unwrap(),
        ["one", "two", "new"]
    );
    let aside = sim.run(store.set_aside()).unwrap();
    assert_eq!(aside.len(), 1);
    assert_eq!(
        (aside[0].key().as_str(), aside[0].sender()),
        ("c", Some("logbooks/a"))
    );
    assert_contains(aside[0].cause(), "!bad");
}
