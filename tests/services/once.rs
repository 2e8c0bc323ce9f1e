use std::collections::HashSet;

use qb_runtime::AskErrorKind::{Failed, Refused, Unhandled};
use qb_runtime::Store;
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::customer::{Customer, CustomerCalls, Decline, Hold, customers, tea};
use crate::rig::{HOUR, MINUTE, Rig, SECOND, on_each_store};

#[test]
fn a_repeat_gets_the_first_reply_without_a_second_effect_after_a_sleep_or_a_crash() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        let ada = all.get("ada");
        assert_eq!(
            rig.get(ask::all(
                ["a", "b", "a", "c", "b"].map(|id| tea(&ada).once(id))
            )),
            [1, 2, 1, 3, 2]
        );
        assert_eq!(
            rig.get(tea(&all.get("bob")).once("c")),
            1,
            "ids are per key"
        );
        rig.advance(HOUR);
        assert_eq!(
            (
                all.awake(),
                rig.get(tea(&ada).map(|count| count * 10).once("c"))
            ),
            (0, 30)
        );
        let rig = rig.restart();
        let ada = customers(&rig, &rig.store).get("ada");
        assert_eq!((rig.get(tea(&ada).once("b")), rig.get(ada.spent())), (2, 3));
    });
}

#[test]
fn a_repeat_waits_for_the_first_and_later_events_wait_for_both() {
    let rig = Rig::in_memory();
    rig.set_store_latency(SECOND / 10);
    let ada = customers(&rig, &rig.store).get("ada");
    let slow = || ada.buy_slowly("tea".to_owned()).once("id").boxed();
    assert_eq!(
        rig.get(ask::all([slow(), slow(), tea(&ada).boxed()])),
        [1, 1, 2]
    );
}

#[test]
fn an_entity_with_many_ids_looks_them_up_together() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        let burst = |ids: std::ops::Range<u64>| {
            rig.get(ask::all(ids.map(|id| tea(&ada).once(&id.to_string()))))
        };
        assert_eq!(burst(0..1500), Vec::from_iter(1..=1500));
        rig.set_store_latency(SECOND);
        let began = rig.elapsed();
        assert_eq!(burst(1400..1600), Vec::from_iter(1401..=1600));
        assert!(
            rig.elapsed() - began < 15 * SECOND,
            "{:?}",
            rig.elapsed() - began
        );
    });
}

#[test]
fn another_request_is_refused_and_requests_are_compared_as_values() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    let buy = |list: [u8; 2]| {
        ada.buy_all(list.into(), HashSet::from_iter(0..100))
            .once("id")
    };
    assert_eq!([rig.get(buy([1, 2])), rig.get(buy([1, 2]))], [102; 2]);
    for error in [
        rig.fails(buy([2, 1]), Refused, "another request"),
        rig.fails(tea(&ada).once("id"), Refused, "another request"),
    ] {
        assert!(!error.may_have_had_effect());
    }
    assert_eq!(rig.get(ada.spent()), 1);
}

#[test]
fn a_refusal_is_remembered_and_a_turn_that_fails_stores_no_id() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        for _ in 0..2 {
            rig.fails(ada.ask(Decline).once("d"), Refused, "no credit at 1");
        }
        rig.fails(ada.buy("tea".to_owned(), 13).once("id"), Failed, "unlucky");
        assert_eq!(
            (rig.get(tea(&ada).once("id")), rig.get(ada.spent())),
            (1, 2)
        );
    });
}

#[test]
fn what_cannot_be_answered_once_is_refused_with_its_cure() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    rig.fails(
        ask::ready(1).once("id"),
        Refused,
        "one request with a wire name",
    );
    rig.fails(
        tea(&ada).timeout(SECOND).once("id"),
        Refused,
        "before a timeout",
    );
    rig.fails(
        ada.edit(Box::new(|_, _| ())).once("id"),
        Refused,
        "wire name",
    );
    rig.fails(
        ada.give("bob".to_owned(), "g".to_owned()).once("id"),
        Refused,
        "returns an ask",
    );
    rig.fails(
        ada.ask(Hold).once("id"),
        Refused,
        "kept or dropped its `Reply`",
    );
    rig.fails(tea(&ada).once(""), Refused, "is empty");
    rig.fails(tea(&ada).once(&"x".repeat(1025)), Refused, "1025 bytes");
    assert_eq!(
        (rig.get(ada.spent()), rig.get(ada.page(0..9).once("a read"))),
        (0, vec![])
    );
}

#[test]
fn the_longest_id_and_key_may_hold_any_character() {
    on_each_store(|rig| {
        let noise = |salt: u32| {
            String::from_iter(
                (0..341)
                    .map(|n: u32| char::from_u32(0x800 + (n * n * 7919 + salt) % 0xc000).unwrap()),
            ) + "\0"
        };
        let customer = customers(&rig, &rig.store).get(noise(1));
        for (id, count) in [(noise(2), 1), ("'; --%_".to_owned(), 2), (noise(2), 1)] {
            assert_eq!(rig.get(tea(&customer).once(&id)), count);
        }
        assert!(rig.get(customer.move_to(Some(noise(3)))));
    });
}

#[test]
fn an_id_expires_and_its_row_goes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let rig = Rig::new(1, &Store::sqlite(&path).unwrap());
    let start = |rig: &Rig| {
        rig.entities("customers")
            .store(&rig.store)
            .remember(HOUR)
            .start(Customer::new)
            .unwrap()
    };
    let ada = start(&rig).get("ada");
    rig.get(ask::all(
        (0..5000).map(|id| ada.move_to(None).once(&id.to_string())),
    ));
    rig.advance(30 * MINUTE);
    rig.get(tea(&ada).once("later"));
    let ids = || -> i64 {
        rusqlite::Connection::open(&path)
            .unwrap()
            .query_one(
                "SELECT count(*) FROM qb_records WHERE CAST(path AS TEXT) LIKE 'id/%'",
                [],
                |row| row.get(0),
            )
            .unwrap()
    };
    assert_eq!(ids(), 5001);
    let rig = rig.restart();
    let ada = start(&rig).get("ada");
    rig.advance(31 * MINUTE);
    assert_eq!((ids(), rig.get(tea(&ada).once("later"))), (1, 1));
    rig.advance(30 * MINUTE);
    assert_eq!((ids(), rig.get(tea(&ada).once("later"))), (0, 2));
}

#[test]
fn forget_erases_the_replies_and_keeps_the_ids() {
    on_each_store(|rig| {
        let ada = customers(&rig, &rig.store).get("ada");
        rig.get(tea(&ada).once("stored"));
        rig.get(ask::all([
            tea(&ada).once("pending").map(drop).boxed(),
            ada.erase().map(drop).boxed(),
        ]));
        for id in ["stored", "pending"] {
            rig.fails(
                tea(&ada).once(id),
                Refused,
                "before the entity was forgotten",
            );
        }
        assert_eq!(rig.get(tea(&ada).once("new")), 1);
    });
}

#[test]
fn a_request_with_an_id_may_come_from_a_durable_turn() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        let give = |from: &str| all.get(from).give("bob".to_owned(), "g".to_owned());
        assert_eq!(
            rig.get(ask::all([give("ada"), give("eve"), give("ada")])),
            [1; 3]
        );
        assert_eq!(rig.get(all.get("bob").spent()), 5);
    });
}

#[test]
fn a_commit_in_doubt_is_repeated_by_qb() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    rig.fail_commits(1.0);
    let outcome = crate::watches::start(&rig, tea(&ada).once("id"));
    rig.advance(15 * SECOND);
    rig.fail_commits(0.0);
    rig.advance(15 * SECOND);
    assert_eq!(
        (
            outcome.lock().take().unwrap().unwrap(),
            rig.get(ada.spent())
        ),
        (1, 1)
    );
}

#[derive(Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    Closed,
    Open(u32),
}

#[actor]
struct Till(Stage);

#[actor(durable = self.0, state = self.0)]
impl Till {
    #[call(wire)]
    fn open(&mut self) {
        self.0 = Stage::Open(0);
    }

    #[call(wire, Stage::Open(_), else = postpone)]
    fn ring(&mut self) -> u32 {
        let Stage::Open(count) = &mut self.0 else {
            unreachable!()
        };
        *count += 1;
        *count
    }

    #[call(wire, Stage::Open(_))]
    fn peek(&mut self) -> bool {
        true
    }
}

#[test]
fn a_request_keeps_its_id_while_it_is_postponed() {
    let rig = Rig::in_memory();
    let till = rig
        .entities("tills")
        .store(&rig.store)
        .start(|_| Till(Stage::Closed))
        .unwrap()
        .get(1);
    rig.fails(till.peek().once("peek"), Unhandled, "no handler");
    let rung = crate::watches::start(
        &rig,
        ask::all(["a", "b", "a"].map(|id| till.ring().once(id))),
    );
    rig.advance(HOUR);
    till.open();
    assert!(rig.get(till.peek().once("peek")));
    rig.advance(SECOND);
    assert_eq!(rung.lock().take().unwrap().unwrap(), [1, 2, 1]);
}
