use std::time::Duration;

use qb_runtime::Cluster;
use qb_runtime::prelude::*;
use qb_runtime::testkit::SimCluster;

use super::order::{self, Order, OrderCalls, Outside, STOCK, Sku, SkuCalls};
use crate::rig::{MINUTE, SECOND};
use crate::size::size;
use crate::watches::start;

#[test]
fn runs_and_their_askers_follow_their_keys_as_hosts_die_and_leave() {
    for seed in crate::agreement::seeds(size(2, 12)) {
        let (mut rng, outside) = (fastrand::Rng::with_seed(seed), Outside::default());
        let sim = SimCluster::new(seed, Cluster::builder("shop").shards(4).lease(2 * SECOND));
        let add_host = || {
            let host = sim.add_host();
            order::start(
                host.entities("skus").cluster(host.cluster()),
                host.entities("orders").cluster(host.cluster()),
                &outside,
            );
            host.fail_commits(0.1);
            host
        };
        let (mut hosts, client) = (vec![add_host(), add_host()], sim.add_host());
        let (orders, skus) = (
            client.cluster().entities::<Order>("orders").unwrap(),
            client.cluster().entities::<Sku>("skus").unwrap(),
        );
        sim.advance(3 * SECOND);
        sim.lose_messages(0.02);
        let mut asked = Vec::new();
        for round in 0..3 {
            outside.0.lock().outages = rng.u32(..3);
            asked.extend((4 * round..4 * round + 4).map(|key| {
                start(
                    &client,
                    orders
                        .get(key)
                        .checkout(key % 2, [1, 1000][key as usize / 2 % 2]),
                )
            }));
            sim.advance(Duration::from_millis(
                rng.u64(..[20, 1500][round as usize % 2]),
            ));
            let host = hosts.swap_remove(rng.usize(..2));
            if rng.bool() {
                host.crash()
            } else {
                _ = sim.shut_down(&host)
            }
            hosts.push(add_host());
            sim.advance(20 * SECOND);
        }
        for key in (0..12).filter(|key| key % 4 >= 2) {
            match key % 2 {
                0 => orders.get(key).approve(true),
                _ => {
                    _ = sim
                        .run(orders.get(key).cancel("checkout".to_owned()).once("cancel"))
                        .unwrap()
                }
            }
        }
        sim.advance(MINUTE);
        let results = asked.iter().map(|asked| {
            asked
                .lock()
                .take()
                .unwrap_or_else(|| panic!("seed {seed}: no answer"))
                .map_err(|error| error.kind())
        });
        let expected = [
            Ok("paid 1"),
            Ok("paid 1"),
            Ok("paid 1000"),
            Err(qb_runtime::AskErrorKind::Refused),
        ]
        .map(|result| result.map(String::from));
        assert_eq!(
            Vec::from_iter(results),
            [expected.clone(), expected.clone(), expected].concat(),
            "seed {seed}"
        );
        let left = sim
            .run(ask::all([0, 1].map(|sku| skus.get(sku).left())))
            .unwrap();
        assert_eq!(
            (left, outside.charged()),
            (vec![STOCK - 6, STOCK - 3], 3006),
            "seed {seed}"
        );
    }
}
