use qb_runtime::AskErrorKind::{Cancelled, Refused, TimedOut};
use qb_runtime::Backoff;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;

use super::order::{
    DAY, Order, OrderCalls, OrderCheckout, Outside, Refuse, STOCK, SkuCalls, deploy, note, shop,
};
use crate::rig::{HOUR, MINUTE, Rig, SECOND, assert_contains, on_each_store};
use crate::watches::start;

#[test]
fn a_run_waits_asleep_through_a_crash_and_a_repeat_joins_it() {
    on_each_store(|rig| {
        let outside = Outside::default();
        let first = shop(&rig, &rig.store, &outside);
        let asked = start(&rig, first.orders.get(41).checkout(7, 1999).once("click"));
        rig.advance(HOUR);
        assert_eq!((first.orders.awake(), asked.lock().is_none()), (0, true));
        let rig = rig.restart();
        let shop = shop(&rig, &rig.store, &outside);
        rig.advance(MINUTE);
        assert_eq!(shop.orders.awake(), 0, "a run that only waits is not woken");
        let order = shop.orders.get(41);
        let joined = start(&rig, order.checkout(7, 1999).once("click"));
        rig.advance(HOUR);
        order.approve(true);
        order.approve(false);
        rig.advance(SECOND);
        assert_eq!(joined.lock().take().unwrap().unwrap(), "paid 1999");
        assert_eq!(rig.get(order.checkout(7, 1999).once("click")), "paid 1999");
        assert_eq!(
            (
                rig.get(shop.skus.get(7).left()),
                outside.calls(),
                rig.get(order.sheet()).is_paid
            ),
            (STOCK - 1, vec!["charge".to_owned()], true)
        );
        assert_eq!(rig.take_failures(), [""; 0]);
    });
}

#[test]
fn an_error_undoes_in_reverse_order_and_then_refuses() {
    on_each_store(|rig| {
        let outside = Outside::default();
        let shop = shop(&rig, &rig.store, &outside);
        let error = rig.fails(
            shop.orders.get(1).checkout(7, 5000),
            Refused,
            "timed out after 86400s",
        );
        assert_contains(error, "the step \"approval\"");
        assert!(rig.elapsed() > DAY);
        assert_eq!(
            (
                rig.get(shop.skus.get(7).left()),
                outside.charged(),
                outside.calls()
            ),
            (STOCK, 0, vec!["charge".to_owned(), "refund".to_owned()])
        );
        let diagram = rig.sequence_diagram();
        assert!(
            diagram.find("checkout has done refund").unwrap()
                < diagram.find("checkout begins release").unwrap(),
            "{diagram}"
        );
    });
}

#[test]
fn a_send_starts_a_run_and_one_goes_on_when_its_asker_leaves() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    let shop = shop(&rig, &rig.store, &outside);
    shop.orders.get(1).send(OrderCheckout { sku: 7, cents: 1 });
    rig.fails(
        shop.orders.get(1).checkout(7, 2).timeout(SECOND / 10),
        TimedOut,
        "OrderCheckout",
    );
    rig.advance(MINUTE);
    assert_eq!(
        (outside.charged(), rig.get(shop.skus.get(7).left())),
        (3, STOCK - 2)
    );
}

#[test]
fn an_answer_shares_a_commit_with_the_next_start_and_updates_share_one_too() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    rig.get(
        shop(&rig, &rig.store, &outside)
            .orders
            .get(1)
            .checkout(7, 1),
    );
    assert_eq!(
        rig.store.stats().commits(),
        4,
        "the request, the reservation, its answer, and the rest"
    );
}

#[test]
fn a_failing_step_is_tried_on_with_one_id_and_is_reported_from_the_fifth() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        let tried = flow.step("ship", |order, id| {
            order.outside.call(&id.to_string(), |_| 1)
        });
        let other = flow.step("ship", |order, id| {
            order.outside.call(&id.to_string(), |_| 2)
        });
        Ok((tried.await? + other.await?).to_string())
    });
    outside.0.lock().outages = 5;
    assert_eq!(
        rig.get(shop(&rig, &rig.store, &outside).orders.get(1).custom()),
        "3"
    );
    rig.assert_reported(&[
        "the step \"ship\"",
        "has failed 5 times",
        "the bank is down",
        "orders/1",
    ]);
    let calls = outside.calls();
    assert!(
        calls.len() == 7 && calls[..6].iter().all(|id| *id == calls[0]) && calls[6] != calls[0],
        "{calls:?}"
    );
}

#[test]
fn a_bounded_step_gives_its_error_and_an_entitys_refusal_is_not_tried_again() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        let twice = Backoff::fixed(HOUR).attempts(2);
        let results = [
            flow.step("ship", |order, _| order.outside.call("ship", |_| ()))
                .retry(twice)
                .await,
            flow.step("reserve", |order, _| order.skus.get(1).reserve(1).map(drop))
                .retry(twice)
                .await,
            flow.step("refuse", |order, _| order.skus.get(1).ask(Refuse).map(drop))
                .await,
            flow.step("panic", |_, _| -> qb_runtime::ask::Immediate<()> {
                panic!("no ask")
            })
            .retry(twice)
            .await,
        ];
        Ok(results
            .map(|result| format!("{:?}", result.unwrap_err()))
            .join("\n"))
    });
    (outside.0.lock().outages) = 9;
    outside.0.lock().is_sku_broken = true;
    let errors = rig.get(shop(&rig, &rig.store, &outside).orders.get(1).custom());
    let expected = [
        ("Failed", "the bank is down"),
        ("Failed", "the shelf is broken"),
        ("Refused", "not for sale"),
        ("Failed", "no ask"),
    ];
    for (line, (kind, cause)) in errors.lines().zip(expected) {
        assert!(
            line.starts_with(&format!("AskError({kind}: the step")) && line.contains(cause),
            "{line}"
        );
    }
    assert_eq!(
        (outside.calls().len(), rig.elapsed().as_secs() / 3600),
        (2, 3)
    );
}

#[actor(aggregate)]
struct Quote {
    stock: u32,
    price: u64,
}

#[test]
fn steps_combine_as_asks_do_and_a_replay_takes_the_same_branch() {
    on_each_store(|rig| {
        deploy(async |flow| {
            let reserve = |sku: u64| {
                flow.step("reserve", move |order, _| {
                    order.skus.get(sku).reserve(sku as u32).map(Result::unwrap)
                })
            };
            let left = ask::all([1, 2, 3].map(reserve)).await?;
            let nap = |name: &'static str, minutes| {
                flow.sleep(name, minutes * MINUTE).map(move |()| name)
            };
            let (first, two) = (
                ask::any([nap("long", 9), nap("short", 5)]).await?,
                ask::quorum(2, [nap("c", 3), nap("a", 1), nap("b", 2)]).await?,
            );
            let price = flow.step("price", |order, _| order.outside.call("price", |_| 5));
            let quote = Quote::gather()
                .stock(flow.step("stock", |order, _| order.skus.get(1).left()))
                .price(price)
                .timeout(HOUR)
                .await?;
            flow.sleep("replay", HOUR).await?;
            Ok(format!(
                "{left:?} {first} {two:?} {} {}",
                quote.stock, quote.price
            ))
        });
        let outside = Outside::default();
        assert_eq!(
            rig.get(shop(&rig, &rig.store, &outside).orders.get(1).custom()),
            "[9, 8, 7] short [\"a\", \"b\"] 9 5"
        );
        assert_eq!(outside.calls(), ["price"]);
    });
}

#[test]
fn a_step_that_outlives_its_timeout_ends_and_is_undone_in_a_run_that_succeeds() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        let reserve = flow
            .step("reserve", |order, _| order.skus.get(1).reserve(4))
            .undo("release", |order, _, _| {
                Some(order.skus.get(1).unreserve(4))
            });
        flow.undo("never", |order, _| order.outside.call("never", |_| ()));
        Ok(format!(
            "{:?}",
            reserve.timeout(SECOND).await.unwrap_err().kind()
        ))
    });
    outside.0.lock().is_sku_broken = true;
    let shop = shop(&rig, &rig.store, &outside);
    assert_eq!(rig.get(shop.orders.get(1).custom()), "TimedOut");
    outside.0.lock().is_sku_broken = false;
    rig.advance(HOUR);
    assert_contains(rig.sequence_diagram(), "has done release");
    assert_eq!(
        (rig.get(shop.skus.get(1).left()), outside.calls().len()),
        (STOCK, 0)
    );
}

#[test]
fn a_workflow_asks_another_as_a_step_and_both_sleep_meanwhile() {
    on_each_store(|rig| {
        deploy(async |flow| {
            let child = |key: u64, sku| {
                flow.step("child", move |order, _| {
                    order.orders.get(key).checkout(sku, 1000)
                })
                .at_most(1)
            };
            let results = ask::all([child(2, 1).settled(), child(3, 1).settled()]).await?;
            Ok(format!(
                "{:?}",
                Vec::from_iter(
                    results
                        .into_iter()
                        .map(|result| result.map_err(|error| error.kind()))
                )
            ))
        });
        let shop = shop(&rig, &rig.store, &Outside::default());
        let asked = start(&rig, shop.orders.get(1).custom());
        rig.advance(HOUR);
        assert_eq!(
            (shop.orders.awake(), rig.get(shop.skus.get(1).left())),
            (0, STOCK - 2)
        );
        shop.orders.get(3).approve(true);
        rig.advance(DAY);
        assert_eq!(
            asked.lock().take().unwrap().unwrap(),
            "[Err(Refused), Ok(\"paid 1000\")]"
        );
    });
}

#[test]
fn a_host_runs_at_most_so_many_steps_of_one_name() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        Ok(flow
            .step("mail", |order, _| {
                order.outside.call("mail", |_| String::new())
            })
            .at_most(2)
            .await?)
    });
    let shop = shop(&rig, &rig.store, &outside);
    rig.get(ask::all((0..10).map(|key| shop.orders.get(key).custom())));
    assert_eq!((rig.elapsed().as_secs(), outside.calls().len()), (5, 10));
}

#[test]
fn a_request_that_is_discarded_ends_its_step() {
    on_each_store(|rig| {
        let outside = Outside::default();
        outside.0.lock().is_sku_broken = true;
        deploy(async |flow| {
            Ok(format!(
                "{:?}",
                flow.step("reserve", |order, _| order.skus.get(1).reserve(1))
                    .await
                    .unwrap_err()
                    .kind()
            ))
        });
        let asked = start(
            &rig,
            shop(&rig, &rig.store, &outside).orders.get(1).custom(),
        );
        rig.advance(MINUTE);
        let listed = rig.get(rig.store.set_aside());
        assert_eq!(
            (listed[0].sender(), rig.get(listed[0].discard())),
            (Some("orders/1"), true)
        );
        rig.advance(SECOND);
        assert_eq!(
            asked.lock().take().unwrap().unwrap(),
            format!("{Cancelled:?}")
        );
    });
}

#[test]
fn a_long_run_lets_its_entity_answer_and_leaves_no_journal() {
    async fn count(flow: Flow<Order>) -> super::order::Outcome {
        for _ in 0..300 {
            note(flow, "n").await?;
        }
        ask::all((0..3000).map(|_| flow.step("left", |order, _| order.skus.get(1).unreserve(1))))
            .await?;
        Ok(String::new())
    }
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::new(
        1,
        &qb_runtime::Store::sqlite(folder.path().join("test.db")).unwrap(),
    );
    deploy(count);
    let shop = shop(&rig, &rig.store, &Outside::default());
    let notes = shop.orders.get(1).sheet().map(|sheet| sheet.notes.len());
    assert!(
        rig.get(ask::all([
            shop.orders.get(1).custom().map(|_| 0).boxed(),
            notes.boxed()
        ]))[1]
            < 300
    );
    assert_eq!(rig.get(shop.skus.get(1).left()), STOCK + 3000);
    let sql = rusqlite::Connection::open(folder.path().join("test.db")).unwrap();
    assert_eq!(
        sql.query_one(
            "SELECT (SELECT count(*) FROM qb_records) + (SELECT count(*) FROM qb_events)",
            [],
            |row| row.get(0)
        ),
        Ok(0)
    );
}
