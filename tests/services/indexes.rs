use std::time::{Duration, SystemTime};

use qb_runtime::AskErrorKind::{Failed, Refused};
use qb_runtime::prelude::*;
use qb_runtime::store::{Cursor, Log, Map, Query};

use crate::customer::{CustomerCalls, CustomerIndexes, Profile, customers};
use crate::rig::{HOUR, Rig, SECOND, assert_contains, on_each_store};

fn keys(rig: &Rig, query: Query) -> Vec<String> {
    rig.get(query.keys())
        .keys()
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn a_query_is_in_order_of_value_and_key_and_wakes_nobody() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        for (key, spent, country) in [
            ("d", -300, "CH"),
            ("c", 2, "CH\0"),
            ("b", 2, "C"),
            ("a", 1000, "CH"),
            ("gone", 2, "CH"),
            ("moved", 7, "CH"),
        ] {
            rig.get(all.get(key).buy("tea".to_owned(), spent));
            rig.get(all.get(key).move_to(Some(country.to_owned())));
        }
        rig.get(ask::all([
            all.get("gone").erase().boxed(),
            all.get("moved").move_to(None).boxed(),
        ]));
        rig.get(all.get("only read").spent());
        rig.advance(HOUR);
        assert_eq!(keys(&rig, all.by_country("CH".to_owned())), ["a", "d"]);
        assert_eq!(keys(&rig, all.by_country_in(..)), ["b", "a", "d", "c"]);
        assert_eq!(
            keys(&rig, all.by_total_in(..)),
            ["d", "b", "c", "moved", "a"]
        );
        assert_eq!(keys(&rig, all.by_total_in(-300..7)), ["d", "b", "c"]);
        assert_eq!(keys(&rig, all.all()), ["a", "b", "c", "d", "moved"]);
        assert_eq!(
            [
                all.by_total_in(2..=7),
                all.by_total_in(5..5),
                all.all().limit(1)
            ]
            .map(|query| rig.get(query.count())),
            [3, 0, 5]
        );
        assert_eq!(all.awake(), 0);
    });
}

#[test]
fn pages_follow_each_other_by_a_cursor_that_is_text() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        rig.get(ask::all((100..350).map(|key| {
            all.get(key).buy("tea".to_owned(), 100 + key as i64 / 150)
        })));
        for query in [all.all(), all.by_total_in(..)] {
            let (mut seen, mut cursor) = (Vec::new(), None::<Cursor>);
            for len in [100, 100, 50] {
                let page = rig.get(query.clone().after(cursor).keys());
                assert_eq!(
                    (page.keys().len(), page.next().is_some()),
                    (len, len == 100)
                );
                seen.extend(
                    page.keys()
                        .iter()
                        .map(|key| key.as_str().parse::<u64>().unwrap()),
                );
                cursor = page.next().map(|cursor| {
                    format!(" {}\n", cursor.to_string().to_uppercase())
                        .parse()
                        .unwrap()
                });
            }
            assert_eq!(seen, Vec::from_iter(100..350));
        }
    });
}

#[test]
fn a_prefix_is_plain_text_and_a_wrong_query_says_why() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        rig.get(ask::all(
            ["a%b", "a_b", "axb", "a%", "é"].map(|key| all.get(key).move_to(Some("CH".to_owned()))),
        ));
        assert_eq!(
            [
                keys(&rig, all.all().prefix("a%")),
                keys(&rig, all.all().prefix("a_"))
            ],
            [vec!["a%", "a%b"], vec!["a_b"]]
        );
        assert!(keys(&rig, all.by_country("x".repeat(5000))).is_empty());
        let cursor = rig.get(all.all().limit(1).keys()).next().unwrap();
        rig.fails(
            all.by_total(0).after(cursor.clone()).keys(),
            Refused,
            "from another query",
        );
        let text = cursor.to_string();
        for damaged in [
            &text[1..],
            &text[..text.len() - 2],
            "",
            "é",
            &text.replace('6', "7"),
        ] {
            assert_contains(damaged.parse::<Cursor>().unwrap_err(), "damaged");
        }
        rig.fails(
            all.by_total_in(std::ops::Range { start: 2, end: 1 })
                .count(),
            Refused,
            "reversed",
        );
        rig.fails(all.all().limit(0).keys(), Refused, "give 1 to 10000");
        rig.fails(
            all.by_total(0).prefix("a").keys(),
            Refused,
            "narrows only `all()`",
        );
        rig.fails(
            all.get("é").move_to(Some("x".repeat(1025))),
            Failed,
            "the index `country:1` has 1025 bytes",
        );
        assert_eq!(rig.get(all.by_country("CH".to_owned()).count()), 5);
    });
}

/// The customers of a program that has no index.
#[actor]
struct Older(serde_json::Value);

#[actor(durable = self.0)]
impl Older {
    #[call]
    fn set(&mut self, state: serde_json::Value) -> bool {
        self.0 = state;
        true
    }
}

/// Those of one that has others, and a second version of one.
#[actor]
struct Newer(Profile, Map<String, u32>, Log<String>);

#[actor(durable = self.0, rows = [self.1, self.2])]
impl Newer {
    #[on_start]
    fn start(&mut self) {
        panic!("filling runs no hook");
    }

    #[index(version = 2)]
    fn country(&self) -> Option<String> {
        Some(self.0.country.as_ref()?.to_lowercase())
    }

    #[index]
    fn has_wishes(&self) -> Option<bool> {
        Some(!self.1.is_empty())
    }

    #[index]
    fn since(&self) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH - Duration::from_secs(self.0.spent.unsigned_abs()))
    }
}

fn write_older(rig: &Rig, states: impl IntoIterator<Item = (u64, serde_json::Value)>) {
    let older = rig
        .entities("customers")
        .store(&rig.store)
        .start(|_| Older(serde_json::Value::Null))
        .unwrap();
    rig.get(ask::all(
        states
            .into_iter()
            .map(|(key, state)| older.get(key).set(state)),
    ));
}

fn in_country(country: &str) -> serde_json::Value {
    serde_json::json!({ "country": country, "spent": 0 })
}

#[test]
fn a_new_index_is_filled_through_a_crash_and_refreshed_after_a_rollback() {
    on_each_store(|rig| {
        write_older(&rig, (0..700).map(|key| (key, in_country("CH"))));
        let rig = rig.restart();
        customers(&rig, &rig.store);
        (0..6).for_each(|_| _ = rig.step());
        let rig = rig.restart();
        let all = customers(&rig, &rig.store);
        assert_eq!(
            (
                rig.get(all.by_country("CH".to_owned()).count()),
                all.awake()
            ),
            (700, 0)
        );
        let rig = rig.restart();
        write_older(&rig, [(5, in_country("FR"))]);
        let rig = rig.restart();
        let all = customers(&rig, &rig.store);
        assert_eq!(
            (
                keys(&rig, all.by_country("FR".to_owned())),
                rig.get(all.by_country("CH".to_owned()).count())
            ),
            (vec!["5".to_owned()], 699)
        );
    });
}

#[test]
fn a_new_version_is_filled_from_the_state_and_its_rows_without_hooks() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        rig.get(ask::all(
            ["ada", "bob"].map(|key| all.get(key).move_to(Some("CH".to_owned()))),
        ));
        rig.get(all.get("bob").buy("tea".to_owned(), 9));
        let rig = rig.restart();
        let newer = rig
            .entities("customers")
            .store(&rig.store)
            .start(|_| Newer(Profile::default(), Map::new("wishes"), Log::new("history")))
            .unwrap();
        assert_eq!(
            keys(&rig, NewerIndexes::by_country(&newer, "ch".to_owned())),
            ["ada", "bob"]
        );
        assert_eq!(
            [
                keys(&rig, newer.by_has_wishes(true)),
                keys(&rig, newer.by_since_in(..))
            ],
            [vec!["bob"], vec!["bob", "ada"]]
        );
        assert_eq!(rig.take_failures(), [""; 0]);
    });
}

#[test]
fn a_state_that_cannot_be_read_is_left_out_and_reported_at_each_start() {
    on_each_store(|mut rig| {
        write_older(&rig, [(1, in_country("CH")), (2, "nonsense".into())]);
        for _ in 0..2 {
            rig = rig.restart();
            let all = customers(&rig, &rig.store);
            rig.advance(SECOND);
            rig.assert_reported(&["customers/2 is left out of its indexes", "nonsense"]);
            assert_eq!(
                (keys(&rig, all.by_total(0)), rig.take_failures()),
                (vec!["1".to_owned()], vec![])
            );
        }
    });
}
