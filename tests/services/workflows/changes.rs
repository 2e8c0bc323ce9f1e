//! Deploys while runs are under way.

use qb_runtime::prelude::*;

use super::order::{OrderCalls, Outside, deploy, note, shop};
use crate::rig::{HOUR, MINUTE, Rig, SECOND, on_each_store};
use crate::watches::start;

fn first_version() {
    deploy(async |flow| {
        note(flow, "one").await?;
        flow.until("approval", |order| order.sheet.is_approved)
            .await?;
        note(flow, "two").await?;
        Ok(String::new())
    });
}

#[test]
fn added_is_false_only_for_a_run_that_had_passed_its_place() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    first_version();
    start(
        &rig,
        shop(&rig, &rig.store, &outside).orders.get("old").custom(),
    );
    rig.advance(SECOND);
    let rig = rig.restart();
    deploy(async |flow| {
        note(flow, "one").await?;
        if flow.added("early") {
            note(flow, "early").await?;
        }
        flow.until("approval", |order| order.sheet.is_approved)
            .await?;
        if flow.added("late") {
            flow.sleep("replay", HOUR).await?;
            note(flow, "late").await?;
        }
        note(flow, "two").await?;
        Ok(String::new())
    });
    let orders = shop(&rig, &rig.store, &outside).orders;
    start(&rig, orders.get("new").custom());
    for (key, notes) in [("old", "one late two"), ("new", "one early late two")] {
        rig.advance(HOUR);
        orders.get(key).approve(true);
        rig.advance(2 * HOUR);
        assert_eq!(rig.get(orders.get(key).sheet()).notes.join(" "), notes);
    }
}

#[test]
fn a_run_that_does_not_fit_is_paused_and_goes_on_with_its_cancel_at_the_next_start() {
    on_each_store(|rig| {
        let outside = Outside::default();
        first_version();
        start(
            &rig,
            shop(&rig, &rig.store, &outside)
                .orders
                .get(1)
                .custom()
                .once("id"),
        );
        rig.advance(SECOND);
        let rig = rig.restart();
        deploy(async |flow| {
            note(flow, "one").await?;
            flow.step("new", |order, _| order.outside.call("new", |_| ()))
                .await?;
            flow.until("approval", |order| order.sheet.is_approved)
                .await?;
            Ok(String::new())
        });
        let order = shop(&rig, &rig.store, &outside).orders.get(1);
        rig.get(order.cancel("custom".to_owned()));
        for pause in [MINUTE, 5 * MINUTE] {
            rig.advance(pause);
            rig.assert_reported(&[
                "\"custom\" is paused at the step \"approval\"",
                "the code waits for \"new\"",
                "flow.added",
            ]);
        }
        let rig = rig.restart();
        first_version();
        let order = shop(&rig, &rig.store, &outside).orders.get(1);
        rig.advance(SECOND);
        crate::rig::assert_contains(rig.sequence_diagram(), "custom ends approval as Cancelled");
        assert_eq!(
            (rig.get(order.sheet()).notes, outside.calls()),
            (vec!["one".to_owned()], vec![])
        );
    });
}

#[test]
fn an_answer_that_comes_during_a_pause_is_kept() {
    let (rig, outside) = (Rig::in_memory(), Outside::default());
    outside.0.lock().is_sku_broken = true;
    let fitting = || {
        deploy(async |flow| {
            Ok(flow
                .step("reserve", |order, _| {
                    super::order::SkuCalls::reserve(&order.skus.get(1), 3)
                })
                .await??
                .to_string())
        })
    };
    fitting();
    start(
        &rig,
        shop(&rig, &rig.store, &outside)
            .orders
            .get(1)
            .custom()
            .once("id"),
    );
    rig.advance(SECOND);
    let rig = rig.restart();
    deploy(async |_| Ok(String::new()));
    outside.0.lock().is_sku_broken = false;
    shop(&rig, &rig.store, &outside);
    rig.advance(MINUTE);
    rig.assert_reported(&["the step \"reserve\" is stored, and the code returns"]);
    let rig = rig.restart();
    fitting();
    assert_eq!(
        rig.get(
            shop(&rig, &rig.store, &outside)
                .orders
                .get(1)
                .custom()
                .once("id")
        ),
        "7"
    );
}
