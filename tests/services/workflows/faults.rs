//! Each of these pauses its own run, is reported with the cure, and loses nothing.

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;

use super::order::{Order, OrderCalls, Outcome, Outside, STOCK, SkuCalls, deploy, note, shop};
use crate::rig::{HOUR, MINUTE, Rig, SECOND, assert_contains};
use crate::watches::start;

#[track_caller]
fn assert_pauses(body: impl AsyncFn(Flow<Order>) -> Outcome + Copy + 'static, parts: &[&str]) {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(body);
    let shop = shop(&rig, &rig.store, &outside);
    let asked = start(&rig, shop.orders.get(1).custom());
    rig.advance(MINUTE);
    assert!(!rig.step(), "a paused run keeps the engine busy");
    let report = rig.take_failures().pop().expect("nothing was reported");
    parts
        .iter()
        .chain(&["orders/1", "\"custom\" is paused"])
        .for_each(|part| assert_contains(&report, part));
    assert_eq!(
        (asked.lock().is_none(), rig.get(shop.skus.get(1).left())),
        (true, STOCK)
    );
    assert_eq!(
        rig.get(shop.orders.get(1).checkout(2, 5)),
        "paid 5",
        "another run of the entity goes on"
    );
}

#[test]
fn a_failed_turn_beside_a_sleeping_run_leaves_the_engine_idle_until_that_is_due() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        flow.sleep("nap", HOUR).await?;
        Ok("rested".to_owned())
    });
    let order = shop(&rig, &rig.store, &outside).orders.get(1);
    let asked = start(&rig, order.custom());
    rig.advance(SECOND);
    assert!(rig.run(order.crash()).is_err());
    rig.advance(SECOND);
    assert!(!rig.step(), "the entity is loaded again and again");
    rig.advance(HOUR);
    assert_eq!(asked.lock().take().unwrap().unwrap(), "rested");
}

#[test]
fn a_body_that_panics() {
    assert_pauses(
        async |flow| {
            note(flow, "first")
                .await
                .map(|()| panic!("oops"))
                .map_err(Into::into)
        },
        &["at the step \"first\"", "oops"],
    );
    assert_pauses(
        async |flow| Ok(note(flow, "first").map(|()| panic!("in a map")).await?),
        &["in a map"],
    );
}

#[test]
fn awaiting_what_is_no_step() {
    assert_pauses(
        async |_| std::future::pending().await,
        &["a future that is no step", "flow.sleep"],
    );
    assert_pauses(
        async |_| Ok(ask::blocking(String::new).await?),
        &["runs an ask that is no step"],
    );
    assert_pauses(
        async |flow| {
            let mut both = [
                flow.sleep("a", HOUR).into_future(),
                flow.sleep("b", HOUR).into_future(),
            ];
            std::future::poll_fn(|context| {
                both.iter_mut()
                    .for_each(|step| _ = std::pin::Pin::new(step).poll(context));
                std::task::Poll::Pending
            })
            .await
        },
        &["as `select!`", "`ask::any`"],
    );
}

#[test]
fn a_write_that_is_not_the_whole_step() {
    let parts = [
        "at the step \"both\"",
        "the write SkuReserve",
        "a step of its own",
    ];
    assert_pauses(
        async |flow| {
            Ok(flow
                .step("both", |order, _| {
                    ask::all([order.skus.get(1).reserve(1)]).map(|_| String::new())
                })
                .await?)
        },
        &parts,
    );
    assert_pauses(
        async |flow| {
            let later = |order: &Order, _| {
                let sku = order.skus.get(1);
                ask::sleep(SECOND)
                    .and_ask(move |()| sku.reserve(1))
                    .map(|_| String::new())
            };
            Ok(flow.step("both", later).await?)
        },
        &parts,
    );
}

#[test]
fn an_answer_or_an_update_that_cannot_be_stored() {
    assert_pauses(
        async |flow| {
            Ok(flow
                .step("rate", |_, _| ask::ready(f64::NAN))
                .await?
                .to_string())
        },
        &["at the step \"rate\"", "cannot be stored"],
    );
    assert_pauses(
        async |flow| Ok(flow.update("rate", |_, _| f64::NAN).await?.to_string()),
        &["at the step \"rate\"", "cannot be stored"],
    );
    assert_pauses(
        async |flow| Ok(flow.update("bad", |_, _| panic!("in an update")).await?),
        &["at the step \"bad\"", "in an update"],
    );
}

#[test]
fn a_run_past_its_limit() {
    let body = async |flow: Flow<Order>| {
        Ok(format!(
            "{:?}",
            ask::all((0..100_001).map(|_| flow.sleep("nap", HOUR))).await?
        ))
    };
    assert_pauses(body, &["the limit of 100000 steps"]);
}

#[test]
fn an_undo_that_keeps_failing_is_reported_and_tried_on() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    let order = shop(&rig, &rig.store, &outside).orders.get(1);
    let asked = start(&rig, order.checkout(7, 1000));
    rig.advance(MINUTE);
    outside.0.lock().outages = 5;
    rig.get(order.cancel("checkout".to_owned()));
    rig.advance(HOUR);
    rig.assert_reported(&["the step \"refund\"", "has failed 5 times"]);
    assert_eq!(
        (asked.lock().take().unwrap().is_err(), outside.charged()),
        (true, 0)
    );
}

#[test]
fn a_journal_that_cannot_be_read_is_left_as_it_is() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), Outside::default());
    let rig = Rig::new(1, &Store::sqlite(folder.path().join("test.db")).unwrap());
    let order = shop(&rig, &rig.store, &outside).orders.get(1);
    let asked = start(&rig, order.checkout(7, 1000));
    rig.advance(HOUR);
    let sql = rusqlite::Connection::open(folder.path().join("test.db")).unwrap();
    sql.execute_batch(
        "UPDATE qb_records SET value = '!' || value WHERE value LIKE '%answer%charge%'",
    )
    .unwrap();
    order.approve(true);
    rig.advance(4 * MINUTE);
    rig.assert_reported(&[
        "is paused",
        "of its journal cannot be read, and is left as it is",
    ]);
    sql.execute_batch("UPDATE qb_records SET value = ltrim(value, '!')")
        .unwrap();
    rig.advance(2 * MINUTE);
    assert_eq!(
        (asked.lock().take().unwrap().unwrap(), outside.calls().len()),
        ("paid 1000".to_owned(), 1)
    );
}
