use qb_runtime::AskErrorKind::{Failed, Refused};
use qb_runtime::prelude::*;

use super::order::{OrderCalls, Outside, STOCK, Sheet, SkuCalls, deploy, note, shop};
use crate::rig::{HOUR, MINUTE, Rig, SECOND, assert_contains, on_each_store};
use crate::watches::start;

#[test]
fn a_cancel_ends_a_wait_and_the_steps_that_have_not_begun_but_updates_run() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    deploy(async |flow| {
        flow.undo_update("undone", |order, _| {
            order.sheet.notes.push("undone".to_owned())
        });
        let slept = flow.sleep("nap", 9 * HOUR).await.unwrap_err().kind();
        note(flow, "after").await?;
        let stepped = flow
            .step("late", |order, _| order.outside.call("late", |_| ()))
            .await
            .unwrap_err()
            .kind();
        Err(format!("{slept:?} {stepped:?}").into())
    });
    let order = shop(&rig, &rig.store, &outside).orders.get(1);
    let asked = start(&rig, order.custom());
    rig.advance(HOUR);
    rig.fails(
        order.cancel("costum".to_owned()),
        Failed,
        "no `#[workflow]` of that name",
    );
    rig.get(order.cancel("custom".to_owned()));
    rig.advance(SECOND);
    assert_contains(
        asked.lock().take().unwrap().unwrap_err(),
        "Cancelled Cancelled",
    );
    assert_eq!(
        (rig.get(order.sheet()).notes, outside.calls()),
        (vec!["after".to_owned(), "undone".to_owned()], vec![])
    );
}

#[test]
fn a_request_that_has_begun_goes_on_through_a_cancel_and_a_crash_and_is_undone() {
    on_each_store(|rig| {
        let outside = Outside::default();
        outside.0.lock().is_sku_broken = true;
        let order = shop(&rig, &rig.store, &outside).orders.get(1);
        start(&rig, order.checkout(7, 1).once("id"));
        rig.advance(SECOND);
        rig.get(order.cancel("checkout".to_owned()));
        let rig = rig.restart();
        outside.0.lock().is_sku_broken = false;
        let shop = shop(&rig, &rig.store, &outside);
        rig.fails(
            shop.orders.get(1).checkout(7, 1).once("id"),
            Refused,
            "the step \"charge\": the ask was cancelled",
        );
        assert_contains(rig.sequence_diagram(), "has done release");
        assert_eq!(
            (rig.get(shop.skus.get(7).left()), outside.calls()),
            (STOCK, vec!["refund".to_owned()])
        );
    });
}

#[test]
fn any_other_step_ends_after_its_current_try() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    outside.0.lock().outages = 1;
    let order = shop(&rig, &rig.store, &outside).orders.get(1);
    let asked = start(&rig, order.checkout(7, 1));
    rig.advance(SECOND / 4);
    rig.get(order.cancel("checkout".to_owned()));
    rig.advance(MINUTE);
    assert_eq!(
        (
            asked.lock().take().unwrap().unwrap_err().kind(),
            outside.calls()
        ),
        (Refused, vec!["charge".to_owned(), "refund".to_owned()])
    );
}

#[test]
fn forget_waits_for_the_undos_through_a_crash_and_other_events_wait_for_it() {
    on_each_store(|rig| {
        let outside = Outside::default();
        let order = shop(&rig, &rig.store, &outside).orders.get(1);
        rig.get(ask::all([
            order.checkout(7, 1).boxed(),
            order
                .checkout(7, 1000)
                .timeout(HOUR)
                .settled()
                .map(|_| String::new())
                .boxed(),
        ]));
        outside.0.lock().outages = 4;
        order.erase();
        rig.advance(2 * SECOND);
        let rig = rig.restart();
        let shop = shop(&rig, &rig.store, &outside);
        assert_eq!(rig.get(shop.orders.get(1).sheet()), Sheet::default());
        assert_eq!(
            (
                rig.get(shop.skus.get(7).left()),
                outside.charged(),
                rig.get(shop.orders.all().count())
            ),
            (STOCK - 1, 1, 0)
        );
    });
}
