//! One core, or many names, must not take the service of the others away.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use qb_runtime::prelude::*;

use crate::account::{Account, AccountCalls};
use crate::postgres_fixture::Postgres;
use crate::rig::{Node, Rig, SHARDS, SHORT_LEASE, Settings};
use crate::support::eventually;

#[test]
fn while_one_core_is_blocked_during_a_join_the_keys_of_the_other_are_served() {
    #[actor]
    struct Blocker;

    #[actor]
    impl Blocker {
        #[call]
        fn block(&self, barrier: Arc<Barrier>) {
            barrier.wait();
            barrier.wait();
        }
    }

    let Some(rig) = Rig::start() else { return };
    let (first, accounts) = Node::host(&rig.direct);
    let keys =
        Vec::from_iter((0..200).filter(|&key| accounts.get(key).core().wait().unwrap() == 1));
    let barrier = Arc::new(Barrier::new(2));
    first.engine.spawn_on(0, || Blocker).block(barrier.clone());
    barrier.wait();
    let (_second, through_second) = Node::host(&rig.direct);
    eventually("the first host knows of the second", || {
        first.cluster.members().len() == 2
    });
    for accounts in [&accounts, &through_second].repeat(3) {
        ask::all(keys.iter().map(|&key| accounts.get(key).read()))
            .wait()
            .unwrap();
    }
    barrier.wait();
    first.await_even_shares(2);
}

#[test]
fn upkeep_takes_the_same_statements_for_any_number_of_names() {
    let Some(postgres) =
        Postgres::start_with(&["log_statement = all", "log_parameter_max_length = 0"])
    else {
        return;
    };
    let Some(rig) = Rig::on(&postgres) else {
        return;
    };
    let statements_per_renewal = |names: usize| {
        let node = Node::join(&Settings {
            lease: 5 * SHORT_LEASE,
            ..rig.direct.clone()
        });
        let start = |number| {
            node.engine
                .entities(&format!("name {number}"))
                .cluster(&node.cluster)
                .start(|me| Account::new(&me, ""))
        };
        let all = Vec::from_iter((0..names).map(|number| start(number).unwrap()));
        eventually("it has every shard", || {
            node.cluster
                .members()
                .iter()
                .any(|member| member.shards() == names * SHARDS)
        });
        let count = |text: &str| postgres.log().matches(text).count();
        let await_renewals = |more| {
            let goal = count("INSERT INTO qb_hosts") + more;
            eventually("it has renewed its lease", || {
                count("INSERT INTO qb_hosts") >= goal
            });
            count("LOG: ")
        };
        let (before, after) = (await_renewals(2), await_renewals(4));
        all[0]
            .get(1)
            .pay(1, "2".to_owned())
            .timeout(Duration::from_secs(30))
            .wait()
            .unwrap();
        node.shut_down();
        assert_eq!(rig.sql("SELECT count(*) FROM qb_hosts"), "0");
        (after - before) / 4
    };
    let (one, many) = (statements_per_renewal(1), statements_per_renewal(60));
    assert!(
        many <= one + 3,
        "{one} statements for one name, and {many} for 60"
    );
}
