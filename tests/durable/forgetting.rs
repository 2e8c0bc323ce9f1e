//! What `forget` leaves behind: nothing.

use std::sync::atomic::Ordering;
use std::time::Duration;

use qb_runtime::Store;
use qb_runtime::prelude::*;

use crate::logbook::{LogbookCalls, logbooks};
use crate::notebook::{BAD, Write, code, study};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[test]
fn no_reminder_of_its_last_turn_or_of_on_stop_brings_it_back() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            notebook.on_stop = Some(code(|_, ctx| ctx.remind("daily", DAY, Write(1))));
            ctx.forget();
            ctx.remind("once more", DAY, Write(2));
        });
        study.sim.advance(7 * DAY);
        assert_eq!(
            study.desk.journal.take(),
            ["1 started with []", "1 stopped"]
        );
    });
}

#[test]
fn what_was_set_aside_for_it_goes_and_the_events_behind_that_go_on() {
    study(|study| {
        study.desk.bad_tries.store(1000, Ordering::Relaxed);
        study.run(1, |notebook, _| {
            notebook.me.entities().get(2).send(Write(BAD));
            notebook.me.entities().get(2).send(Write(1));
            notebook.me.entities().get(3).send(Write(BAD));
        });
        study.sim.advance(Duration::from_secs(60));
        study.run(2, |_, ctx| ctx.forget());
        let aside = study.sim.run(study.store.set_aside()).unwrap();
        assert_eq!(
            Vec::from_iter(aside.iter().map(|event| event.key().as_str())),
            ["3"]
        );
        study.sim.advance(Duration::from_secs(60));
        assert_eq!(study.lines(2), [1]);
    });
}

#[test]
fn after_a_shutdown_no_file_of_the_store_has_its_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::sqlite(folder.path().join("test.db")).unwrap();
    let engine = Engine::builder().start().unwrap();
    let books = logbooks(&engine, &store);
    let (mut rng, keys) = (fastrand::Rng::with_seed(0), 0..1500_u64);
    let is_forgotten = |key: &u64| !key.is_multiple_of(3);
    // States that grow make SQLite move rows from page to page.
    for _ in 0..4 {
        let note = |key| {
            let (word, len) = (
                if is_forgotten(&key) {
                    "secret "
                } else {
                    "public "
                },
                if rng.u8(..50) == 0 {
                    900
                } else {
                    rng.usize(1..20)
                },
            );
            books
                .get(key)
                .note_later("tea".into(), DAY, word.repeat(3))
                .and_ask({
                    let book = books.get(key);
                    move |()| book.note(word.repeat(len))
                })
        };
        ask::all(keys.clone().map(note)).wait().unwrap();
    }
    ask::all(keys.filter(is_forgotten).map(|key| books.get(key).forget()))
        .wait()
        .unwrap();
    engine.shutdown().into_result().unwrap();
    let count = |word: &[u8]| {
        let files = std::fs::read_dir(folder.path())
            .unwrap()
            .map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files
            .map(|bytes| {
                bytes
                    .windows(word.len())
                    .filter(|window| *window == word)
                    .count()
            })
            .sum::<usize>()
    };
    assert!(count(b"public") > 10_000);
    assert_eq!(count(b"secret"), 0);
}
