//! The tools that crash, cancel and upgrade a scenario at every point, and what they find.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Sim, Trial};

use super::order::{OrderCalls, Outside, STOCK, SkuCalls, deploy, note, shop};
use crate::rig::{HOUR, assert_contains};

fn panic_of(test: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(test))
        .unwrap_err()
        .downcast()
        .unwrap()
}

/// Either all has been done once, or nothing.
fn checkout_is_whole(trial: &Trial, is_custom: bool) {
    let outside = Outside::default();
    let (sim, (shop, is_paid)) = trial.run(|sim, store| {
        let shop = shop(sim, store, &outside);
        let order = shop.orders.get(1);
        order.approve(true);
        let result = sim.run(if is_custom {
            order.custom().once("id").boxed()
        } else {
            order.checkout(7, 1000).once("id").boxed()
        });
        (shop, result.is_ok())
    });
    sim.advance(HOUR);
    let taken = STOCK - sim.run(shop.skus.get(7).left()).unwrap();
    assert_eq!(
        (taken, outside.charged()),
        if is_paid { (1, 1000) } else { (0, 0) },
        "{trial}"
    );
}

#[test]
fn a_sound_workflow_passes_every_crash_and_every_cancel() {
    let mut trials = Vec::new();
    let mut test = |trial: &Trial| {
        trials.push(trial.to_string());
        checkout_is_whole(trial, false);
    };
    Sim::crash_everywhere(3, &mut test);
    Sim::cancel_everywhere(3, &mut test);
    for expected in [
        "no fault",
        "a power cut just before the commit 1",
        "a power cut just after the commit 4",
        "a cancel at the point 7 of its steps",
    ] {
        assert!(
            trials.iter().any(|trial| trial == expected),
            "{expected}: {trials:?}"
        );
    }
}

#[test]
fn a_charge_without_its_id_is_found_by_a_crash() {
    deploy(async |flow| {
        flow.step("reserve", |order, _| order.skus.get(7).reserve(1))
            .await??;
        flow.step("charge", |order, _| {
            order.outside.call("charge", |world| {
                _ = world.charges.insert(world.calls.len().to_string(), 1000)
            })
        })
        .await?;
        Ok(String::new())
    });
    assert_contains(
        panic_of(|| Sim::crash_everywhere(1, |trial| checkout_is_whole(trial, true))),
        "a power cut just before the commit",
    );
}

#[test]
fn an_undo_that_is_registered_too_late_is_found_by_a_cancel() {
    deploy(async |flow| {
        flow.step("reserve", |order, _| order.skus.get(7).reserve(1))
            .await??;
        flow.step("charge", |order, id| {
            order.outside.call("charge", move |world| {
                _ = world.charges.insert(id.run(), 1000)
            })
        })
        .await?;
        flow.undo("release", |order, _| order.skus.get(7).unreserve(1));
        Ok(String::new())
    });
    Sim::crash_everywhere(1, |trial| checkout_is_whole(trial, true));
    assert_contains(
        panic_of(|| Sim::cancel_everywhere(1, |trial| checkout_is_whole(trial, true))),
        "a cancel at the point",
    );
}

#[test]
fn a_step_that_is_added_without_asking_is_found_by_an_upgrade() {
    let test = |deploy_new: fn()| {
        Sim::crash_everywhere(1, |trial| {
            let run = |sim: &Sim, store: &Store| {
                sim.run(
                    shop(sim, store, &Outside::default())
                        .orders
                        .get(1)
                        .custom()
                        .once("id")
                        .timeout(9 * HOUR),
                )
            };
            let old = |sim: &Sim, store: &Store| {
                deploy(async |flow| Ok(flow.sleep("nap", HOUR).map(|()| String::new()).await?));
                run(sim, store).unwrap();
            };
            let (_, result) =
                trial.run_and_upgrade(old, |sim, store| (deploy_new(), run(sim, store)).1);
            assert!(result.is_ok(), "{trial}");
        });
    };
    test(|| {
        deploy(async |flow| {
            if flow.added("new") {
                note(flow, "new").await?;
            }
            Ok(flow.sleep("nap", HOUR).map(|()| String::new()).await?)
        });
    });
    let careless = || {
        deploy(async |flow| {
            Ok(note(flow, "new")
                .and_ask(move |()| flow.sleep("nap", HOUR))
                .map(|()| String::new())
                .await?)
        })
    };
    assert_contains(panic_of(|| test(careless)), "flow.added");
}

#[test]
fn the_simulator_catches_a_body_that_reads_the_clock_or_the_order_of_a_hash_map() {
    let run = || {
        let sim = Sim::new(1);
        _ = sim.run(
            shop(&sim, &Store::memory(), &Outside::default())
                .orders
                .get(1)
                .custom(),
        );
    };
    deploy(async |flow| {
        let left = std::time::UNIX_EPOCH.elapsed()?;
        Ok(flow.sleep("nap", left).map(|()| String::new()).await?)
    });
    assert_contains(
        panic_of(run),
        "\"custom\" of orders/1 does not do the same when it is replayed: its step \"nap\" was a wait of",
    );
    deploy(async |flow| {
        for (sku, count) in HashMap::<u64, u32>::from_iter((0..20).map(|sku| (sku, 1))) {
            flow.step("reserve", move |order, _| {
                order.skus.get(sku).reserve(count)
            })
            .await??;
        }
        Ok(String::new())
    });
    assert_contains(
        panic_of(run),
        "its step \"reserve\" was \"reserve\" to the key",
    );
}
