//! Many siblings that fail at about the same time.

use qb_runtime::prelude::*;
use qb_runtime::{Backoff, RestartScope};

use crate::support::{Fail, HOUR, Log, World, ms, on_sim};

/// Fails each of `size` siblings once, and returns how often each started again on average.
fn restarts_each(world: &World, policy: Restart, size: usize) -> f64 {
    let (parent, role) = (world.puppet("parent", 0), world.role("s"));
    let siblings = world.inside(parent, move |_, ctx| {
        let spawn = |index: usize| ctx.supervise_on(index % 2, policy, role.clone().factory());
        (0..size).map(spawn).collect::<Vec<_>>()
    });
    world.get(ask::all(siblings.iter().map(|sibling| sibling.started())));
    let failures = ask::all(
        siblings
            .iter()
            .map(|sibling| sibling.ask(Fail("planted")).settled()),
    );
    let errors = world.outcome(&world.start_in(parent, failures)).unwrap();
    assert!(errors.iter().all(Result::is_err));
    world.get(ask::all(siblings.iter().map(|sibling| sibling.started())));
    world.stats().restarts() as f64 / size as f64
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn failures_that_come_together_share_the_restart_of_their_group() {
    let restart = Restart::on_failure().limit(1, HOUR);
    for policy in [
        restart.scope(RestartScope::OneForAll),
        restart.scope(RestartScope::RestForOne),
        restart
            .scope(RestartScope::OneForAll)
            .backoff(Backoff::fixed(ms(1))),
    ] {
        let [small, large] = [300, 3000].map(|size| {
            let by_seed = Log::default();
            let log = by_seed.clone();
            on_sim(move |world| log.push(restarts_each(&world, policy, size)));
            by_seed.entries().iter().sum::<f64>() / by_seed.len() as f64
        });
        println!("300 siblings restarted {small:.2} times each, and 3,000 {large:.2} times");
        assert!((1.0..5.0).contains(&small) && large <= 1.5 * small);
    }
}
