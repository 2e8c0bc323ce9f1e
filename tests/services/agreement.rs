//! Clients repeat their requests through faults. Each has one effect, and the state, its rows and its indexes agree.

use std::env;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, Entities, Store};

use crate::customer::{Customer, CustomerCalls, CustomerIndexes, customers};
use crate::rig::Rig;
use crate::size::size;
use crate::watches::start;

const KEYS: u64 = 3;
const REQUESTS: u64 = 18;

/// `QB_SEEDS` says how many, and `QB_SEED` replays one.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    number("QB_SEED").map_or(0..number("QB_SEEDS").unwrap_or(usual), |seed| {
        seed..seed + 1
    })
}

fn request(all: &Entities<Customer>, number: u64) -> impl Ask<Reply = u64> + use<> {
    all.get(number % KEYS)
        .buy(number.to_string(), 1)
        .once(&number.to_string())
}

fn assert_agreement(
    all: &Entities<Customer>,
    get: &dyn Fn(qb_runtime::BoxAsk<Vec<String>>) -> Vec<String>,
    replies: &[Option<u64>],
    seed: u64,
) {
    for key in 0..KEYS {
        let customer = all.get(key);
        let history = get(customer.page(0..999).boxed());
        let mut sorted = history.clone();
        sorted.sort();
        assert_eq!(
            get(customer
                .wishes()
                .map(|all| all
                    .into_iter()
                    .flat_map(|(sku, count)| vec![sku; count as usize])
                    .collect())
                .boxed()),
            sorted,
            "seed {seed}"
        );
        assert_eq!(
            get(customer
                .spent()
                .map(|spent| vec![spent.to_string()])
                .boxed()),
            [history.len().to_string()],
            "seed {seed}"
        );
        let listed = get(all
            .by_total(history.len() as i64)
            .keys()
            .map(|page| page.keys().iter().map(ToString::to_string).collect())
            .boxed());
        assert_eq!(
            listed.contains(&key.to_string()),
            !history.is_empty(),
            "seed {seed}"
        );
        sorted.dedup();
        assert_eq!(
            sorted.len(),
            history.len(),
            "seed {seed}: a request has had two effects"
        );
        for (number, reply) in replies
            .iter()
            .enumerate()
            .filter(|(number, _)| *number as u64 % KEYS == key)
        {
            assert!(
                reply.is_none_or(|count| history[count as usize - 1] == number.to_string()),
                "seed {seed}"
            );
        }
    }
}

fn note(
    replies: &mut [Option<u64>],
    number: u64,
    result: Option<Result<u64, AskError>>,
    seed: u64,
) {
    if let Some(Ok(reply)) = result {
        assert_eq!(
            *replies[number as usize].get_or_insert(reply),
            reply,
            "seed {seed}"
        );
    }
}

#[test]
fn through_crashes_and_failing_commits() {
    for seed in seeds(size(20, 150)) {
        let (mut rng, mut replies) = (fastrand::Rng::with_seed(seed), [None; REQUESTS as usize]);
        let mut rig = Rig::new(seed, &Store::memory());
        for round in 0..5 {
            let all = customers(&rig, &rig.store);
            assert_agreement(&all, &|ask| rig.get(ask), &replies, seed);
            rig.fail_commits([0.0, 0.3, 0.7][rng.usize(..3)]);
            let numbers = Vec::from_iter((0..REQUESTS).map(|number| {
                if round == 4 {
                    number
                } else {
                    rng.u64(..REQUESTS)
                }
            }));
            let mut outcomes = Vec::new();
            for number in numbers {
                outcomes.push((number, start(&rig, request(&all, number))));
                rig.advance(Duration::from_micros(rng.u64(..400)));
            }
            rig.advance(if round == 4 {
                Duration::from_secs(60)
            } else {
                Duration::from_micros(rng.u64(..6000))
            });
            outcomes.into_iter().for_each(|(number, outcome)| {
                note(&mut replies, number, outcome.lock().take(), seed)
            });
            rig = rig.restart();
        }
        assert!(replies.iter().all(Option::is_some), "seed {seed}");
        assert_agreement(
            &customers(&rig, &rig.store),
            &|ask| rig.get(ask),
            &replies,
            seed,
        );
    }
}

#[cfg(feature = "ecosystem")]
#[test]
fn in_a_cluster_whose_hosts_die_and_leave_no_ask_fails_and_a_watch_goes_on() {
    use qb_runtime::Cluster;
    use qb_runtime::testkit::SimCluster;

    for seed in seeds(size(3, 12)) {
        let (mut rng, mut replies) = (fastrand::Rng::with_seed(seed), [None; REQUESTS as usize]);
        let sim = SimCluster::new(
            seed,
            Cluster::builder("shop")
                .shards(4)
                .lease(Duration::from_secs(2)),
        );
        let add_host = || {
            let host = sim.add_host();
            host.entities("customers")
                .cluster(host.cluster())
                .start(Customer::new)
                .unwrap();
            host.fail_commits(0.1);
            host
        };
        let (mut hosts, client) = (vec![add_host(), add_host()], sim.add_host());
        let all = client.cluster().entities::<Customer>("customers").unwrap();
        let (seen, mut outcomes) = (
            crate::watches::follow(&client, all.get(0).watch_spent()),
            Vec::new(),
        );
        sim.advance(Duration::from_secs(3));
        sim.lose_messages(0.02);
        for round in 0..3 {
            for number in (round * 6..round * 6 + 6).chain((0..6).map(|_| rng.u64(..REQUESTS))) {
                outcomes.push((number, start(&client, request(&all, number))));
            }
            sim.advance(Duration::from_micros(rng.u64(..12_000)));
            let host = hosts.swap_remove(rng.usize(..2));
            if rng.bool() {
                host.crash()
            } else {
                _ = sim.shut_down(&host)
            }
            hosts.push(add_host());
            sim.advance(Duration::from_secs(8));
        }
        sim.advance(Duration::from_secs(20));
        for (number, outcome) in outcomes {
            let reply = outcome
                .lock()
                .take()
                .unwrap_or_else(|| panic!("seed {seed}: no answer"))
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            note(&mut replies, number, Some(Ok(reply)), seed);
        }
        assert_agreement(&all, &|ask| sim.run(ask).unwrap(), &replies, seed);
        let seen = seen.lock();
        assert!(
            seen.is_sorted_by(|one, next| one < next) && seen.last() == Some(&Some(6)),
            "seed {seed}: {seen:?}"
        );
    }
}
