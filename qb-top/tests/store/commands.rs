use std::sync::atomic::Ordering;

use qb_runtime::prelude::*;
use serde_json::json;

use crate::rig::*;

#[test]
fn list_and_show_give_all_that_is_stored() {
    on_each_database(|store| {
        let program = Program::start(store);
        ask::all((0..150).map(|key| program.tills.get(key).take(5)))
            .wait()
            .unwrap();
        let till = program.tills.get("7");
        till.take(6).once("sale").wait().unwrap();
        till.send(TillLend);
        till.pass("8".to_owned(), 1).wait().unwrap();
        eventually(|| json(&[store, "list"])[0]["waiting_runs"] == 1);
        expect(0, &[store, "list"], &["ENTITIES", "tills"]);
        assert_eq!(
            expect(0, &[store, "LIST", "tills"], &["\n149\n"])
                .lines()
                .count(),
            150
        );
        let parts = [
            "state, version 1: 1011",
            "map prices: 2 rows",
            "log sales: 2 entries",
            "request ids: 1",
            "close",
            "in 24.0h",
            "is waiting at \"term\"",
            "done: null",
        ];
        expect(0, &[store, "show", "tills/7"], &parts);
        assert_eq!(
            json(&[store, "show", "tills/7"])["logs"],
            json!({"sales": 2})
        );
        expect(0, &[store, "stuck"], &["Nothing is stuck."]);
    });
}

#[test]
fn a_retry_and_a_discard_take_effect_in_a_running_program() {
    on_each_database(|store| {
        let (program, key) = (Program::start(store), "b/\n\u{9b}");
        let (entity, stuck) = (format!("tills/{key}"), || {
            json(&[store, "stuck"])["set_aside"]
                .as_array()
                .unwrap()
                .clone()
        });
        program.is_jammed.store(true, Ordering::SeqCst);
        ask::all([1, 2, 4].map(|cents| program.tills.get("a").pass(key.to_owned(), cents)))
            .wait()
            .unwrap();
        eventually(|| stuck().len() == 3);
        expect(
            0,
            &[store, "stuck", "tills"],
            &[
                r"ASIDE    take for tills/b/\n\u{9b} (1 of 3)",
                r"jammed\u{1b}[2J",
                "tills/a",
            ],
        );
        expect(0, &[store, "show", &entity], &["no state", "given_up"]);
        program.is_jammed.store(false, Ordering::SeqCst);
        assert_eq!(program.cents(key), 0);

        let first = stuck()[0]["id"].to_string();
        let discard = [store, "discard", &entity, &first];
        expect(4, &discard, &["Delete 1 of", "nothing was changed"]);
        assert_eq!((run_with("n\n", &discard).0, stuck().len()), (4, 3));
        assert_eq!((run_with(" Yes\r\n", &discard).0, stuck().len()), (0, 2));
        expect(3, &discard, &["no event"]);
        assert_eq!(json(&[store, "retry", "tills"]), json!({"retried": 2}));
        eventually(|| program.cents(key) == 6);
    });
}

#[test]
fn a_cancel_undoes_a_run_and_an_erase_forgets_the_key() {
    on_each_database(|store| {
        let program = Program::start(store);
        for key in ["a", "b"] {
            program.tills.get(key).send(TillLend);
            program.tills.get(key).take(5).wait().unwrap();
            eventually(|| program.cents(key) == 1005);
        }
        expect(4, &[store, "cancel", "tills/a"], &[]);
        expect(
            3,
            &[store, "cancel", "tills/a", "1", "--yes"],
            &["no such run"],
        );
        expect(0, &[store, "cancel", "tills/a", "--yes"], &["undone: 1"]);
        eventually(|| program.cents("a") == 5);

        expect(4, &[store, "erase", "tills/b"], &[]);
        expect(
            1,
            &[store, "erase", "tills/b", "--yes", "--offline"],
            &["it has runs"],
        );
        expect(
            0,
            &[store, "erase", "tills/b", "--yes"],
            &["is to be erased"],
        );
        eventually(|| run_with("", &[store, "show", "tills/b"]).0 == 3);
        assert_eq!(program.cents("b"), 0);

        program.engine.shutdown();
        expect(0, &[store, "erase", "tills/a", "--yes"], &[]);
        expect(
            0,
            &[store, "erase", "tills/a", "--yes", "--offline"],
            &["is erased"],
        );
        expect(3, &[store, "show", "tills/a"], &["nothing of tills/a"]);
    });
}

#[test]
fn a_backup_of_a_running_program_is_a_store_that_goes_on() {
    on_each_database(|store| {
        let (program, folder) = (Program::start(store), tempfile::tempdir().unwrap());
        ask::all((0..300).map(|key| program.tills.get(key).take(key)))
            .wait()
            .unwrap();
        program.tills.get("7").send(TillLend);
        eventually(|| program.cents("7") == 1007);
        program.is_jammed.store(true, Ordering::SeqCst);
        program
            .tills
            .get("7")
            .pass("8".to_owned(), 1)
            .wait()
            .unwrap();
        eventually(|| json(&[store, "list"])[0]["set_aside"] == 1);

        let file = folder.path().join("copy.db");
        let copy = file.to_str().unwrap();
        expect(0, &[store, "backup", copy], &["has the backup"]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        expect(1, &[store, "backup", copy], &["there is a file"]);
        expect(
            0,
            &[copy, "show", "tills/7"],
            &["log sales: 1 entries", "close", "\"term\""],
        );
        let restored = Program::start(copy);
        expect(0, &[copy, "retry", "tills"], &[]);
        expect(0, &[copy, "cancel", "tills/7", "--yes"], &[]);
        eventually(|| ["7", "8", "299"].map(|key| restored.cents(key)) == [7, 9, 299]);
    });
}
