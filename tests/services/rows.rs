use qb_runtime::AskErrorKind::{Failed, Refused};
use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::store::{Log, Map};

use crate::customer::{Customer, CustomerCalls, customers, edit, tea};
use crate::rig::{HOUR, Rig, on_each_store};

fn pairs<const N: usize>(pairs: [(&str, u32); N]) -> Vec<(String, u32)> {
    pairs.map(|(sku, count)| (sku.to_owned(), count)).into()
}

#[test]
fn a_map_keeps_its_rows_in_order_through_a_crash_and_a_failed_turn() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        rig.get(edit(&ada, |ada| {
            for (sku, count) in [("b", 1), ("\0'%", 2), ("", 3), ("gone", 4)] {
                assert_eq!(ada.wishes.insert(sku.to_owned(), count), None);
            }
        }));
        rig.get(edit(&ada, |ada| {
            *ada.wishes.get_mut("b").unwrap() += 10;
            assert_eq!(
                (
                    ada.wishes.remove("gone"),
                    ada.wishes.get("b"),
                    ada.wishes.len()
                ),
                (Some(4), Some(&11), 3)
            );
        }));
        rig.fails(ada.buy("b".to_owned(), 13), Failed, "unlucky");
        let rig = rig.restart();
        let ada = customers(&rig, &rig.store).get("ada");
        assert_eq!(
            (rig.get(ada.wishes()), rig.get(ada.page(0..9))),
            (pairs([("", 3), ("\0'%", 2), ("b", 11)]), vec![])
        );
        rig.get(edit(&ada, |ada| {
            ada.wishes.clear();
            ada.wishes.insert("new".to_owned(), 1);
        }));
        rig.advance(HOUR);
        assert_eq!(rig.get(ada.wishes()), pairs([("new", 1)]));
    });
}

#[test]
fn a_map_of_several_pages_is_loaded_whole() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        rig.get(edit(&ada, |ada| {
            (0..9000).for_each(|n| _ = ada.wishes.insert(n.to_string(), n))
        }));
        rig.advance(HOUR);
        assert_eq!(
            rig.get(ada.wishes())
                .iter()
                .map(|(_, count)| count)
                .sum::<u32>(),
            9000 * 8999 / 2
        );
    });
}

#[test]
fn a_turn_writes_only_the_rows_that_it_touched_and_a_damaged_row_harms_no_other_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let rig = Rig::new(1, &Store::sqlite(&path).unwrap());
    let (all, sql) = (
        customers(&rig, &rig.store),
        rusqlite::Connection::open(&path).unwrap(),
    );
    let ada = all.get("ada");
    rig.get(ask::all(["a", "b"].map(|sku| ada.buy(sku.to_owned(), 1))));
    sql.execute_batch("UPDATE qb_records SET value = '{' WHERE value IN ('1', '\"a\"')")
        .unwrap();
    rig.get(ada.buy("b".to_owned(), 1));
    rig.fails(ada.page(0..3), Refused, "at its entry 0");
    assert_eq!(rig.get(ada.page(1..3)), ["b", "b"]);
    rig.advance(HOUR);
    rig.fails(
        ada.wishes(),
        Failed,
        "a row of \"wishes\" cannot be read, and is left as it is: at the key \"a\"",
    );
    assert_eq!(rig.get(tea(&all.get("bob"))), 1);
}

#[test]
fn a_log_reads_what_it_has_of_a_range_and_keeps_its_numbers() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        let bought =
            ask::all(["a", "b", "c"].map(|sku| ada.buy(sku.to_owned(), 1))).map(|_| Vec::new());
        assert_eq!(
            rig.get(ask::all([bought.boxed(), ada.page(1..99).boxed()]))[1],
            ["b", "c"]
        );
        assert_eq!(
            rig.get(ada.push_and_read("d".to_owned())),
            ["a", "b", "c", "d"]
        );
        rig.get(edit(&ada, |ada| ada.history.truncate_before(2)));
        let rig = rig.restart();
        let ada = customers(&rig, &rig.store).get("ada");
        assert_eq!(
            (rig.get(tea(&ada)), rig.get(ada.page(0..u64::MAX))),
            (5, ["c", "d", "tea"].map(String::from).into())
        );
        assert!(rig.get(ada.page(7..9)).is_empty());
        rig.fails(
            ada.page(std::ops::Range { start: 3, end: 2 }),
            Refused,
            "3..2 is reversed",
        );
    });
}

#[test]
fn a_read_past_a_limit_is_refused() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    rig.get(edit(&ada, |ada| {
        (0..10_001).for_each(|n| {
            ada.history.push(if n < 2 {
                "x".repeat(9 << 20)
            } else {
                String::new()
            })
        })
    }));
    rig.fails(ada.page(0..10_001), Refused, "the limit is 10000");
    rig.fails(ada.page(0..2), Refused, "more than 16 MiB");
    assert_eq!(rig.get(ada.page(1..10_001)).len(), 10_000);
}

#[test]
fn forget_deletes_the_rows_and_a_new_collection_replaces_the_old() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        for erase in [
            ada.erase().boxed(),
            edit(&ada, |ada| {
                (ada.wishes, ada.history) = (Map::new("wishes"), Log::new("history"))
            })
            .boxed(),
        ] {
            rig.get(ask::all(["a", "b"].map(|sku| ada.buy(sku.to_owned(), 1))));
            rig.get(erase);
            assert_eq!(rig.get(tea(&ada)), 1);
            rig.advance(HOUR);
            assert_eq!(
                (rig.get(ada.wishes()), rig.get(ada.page(0..9))),
                (pairs([("tea", 1)]), vec!["tea".to_owned()])
            );
        }
    });
}

#[test]
fn misuse_fails_with_its_cure() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    rig.fails(
        edit(&ada, |ada| _ = ada.wishes.insert("k".repeat(1023), 1)),
        Failed,
        "1025 bytes as JSON, and the limit is 1024",
    );
    rig.fails(
        edit(&ada, |ada| ada.wishes = Map::new("other")),
        Failed,
        "replaced by one with the name \"other\"",
    );
    let start = |name, factory: fn(_) -> Customer| {
        rig.entities(name)
            .store(&rig.store)
            .start(factory)
            .unwrap()
            .get(1)
            .spent()
    };
    let twins = start("twins", |me| {
        let mut customer = Customer::new(me);
        customer.wishes = Map::new("history");
        customer
    });
    rig.fails(
        twins,
        Failed,
        "two of its collections have the name \"history\"",
    );
    let unlisted = start("unlisted", |me| {
        (Map::<u8, u8>::new("notes"), Customer::new(me)).1
    });
    rig.fails(
        unlisted,
        Failed,
        "\"notes\" would not be stored: add its field to `rows = [..]`",
    );
}

#[test]
fn the_factorys_rows_are_stored_with_the_first_change_and_not_before() {
    let rig = Rig::in_memory();
    let factory = |me| {
        let mut customer = Customer::new(me);
        customer.wishes.insert("welcome".to_owned(), 1);
        customer
    };
    let ada = rig
        .entities("customers")
        .store(&rig.store)
        .start(factory)
        .unwrap()
        .get("ada");
    rig.get(edit(&ada, |_| ()));
    assert_eq!(rig.store.stats().commits(), 0);
    rig.get(tea(&ada));
    rig.advance(HOUR);
    assert_eq!(rig.get(ada.wishes()), pairs([("tea", 1), ("welcome", 1)]));
    rig.get(edit(&ada, |ada| _ = ada.wishes.remove("welcome")));
    rig.advance(HOUR);
    assert_eq!(rig.get(ada.wishes()), pairs([("tea", 1)]));
}

#[test]
fn rows_ids_and_indexes_move_to_postgres() {
    use crate::customer::CustomerIndexes;
    let Some(server) = crate::postgres_fixture::Postgres::shared() else {
        return;
    };
    let (folder, url) = (tempfile::tempdir().unwrap(), server.new_url());
    let path = folder.path().join("test.db");
    let rig = Rig::new(1, &Store::sqlite(&path).unwrap());
    rig.get(tea(&customers(&rig, &rig.store).get("ada")).once("id"));
    drop(rig);
    Store::copy_sqlite_to_postgres(&path, &url).unwrap();
    let rig = Rig::new(1, &Store::postgres(&url).unwrap());
    let all = customers(&rig, &rig.store);
    assert_eq!(
        (
            rig.get(all.by_total(1).count()),
            rig.get(tea(&all.get("ada")).once("id"))
        ),
        (1, 1)
    );
    assert_eq!(
        (
            rig.get(all.get("ada").wishes()),
            rig.get(all.get("ada").page(0..9))
        ),
        (pairs([("tea", 1)]), vec!["tea".to_owned()])
    );
}
