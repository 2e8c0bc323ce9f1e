//! Random programs on both drivers, checked against the guarantees.
//!
//! `QB_CHAOS_SEEDS` says how many seeds each driver runs, and `QB_SEED` replays one.

#[path = "../size/mod.rs"]
mod size;

mod asks;
#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
mod closing;
mod driver;
#[cfg(feature = "durable")]
mod entities;
mod ledger;
mod node;
mod producers;
mod scenario;
mod sockets;
#[cfg(feature = "durable")]
#[allow(dead_code)]
#[path = "../behaviour/support/log.rs"]
mod support;
mod world;

use std::env;
use std::ops::Range;

use driver::Driver;
use size::size;

fn seeds(default_count: u64) -> Range<u64> {
    let number = |name| {
        let text = env::var(name).ok()?;
        let parsed = text.trim().parse::<u64>();
        Some(parsed.unwrap_or_else(|_| panic!("{name} is {text:?}: set it to a whole number")))
    };
    match number("QB_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("QB_CHAOS_SEEDS").unwrap_or(default_count),
    }
}

fn run_all(seeds: Range<u64>, start: driver::Start) {
    let mut tally = ledger::Tally::default();
    for seed in seeds.clone() {
        tally += scenario::run(seed, start).tally;
    }
    println!("seeds {seeds:?}: {tally:?}");
    assert!(
        seeds.count() < 100 || tally.has_some_of_each(),
        "the chaos is too tame: {tally:?}"
    );
}

#[test]
fn guarantees_hold_on_the_simulator() {
    run_all(seeds(size(100, 500)), Driver::simulator);
}

#[test]
fn guarantees_hold_on_threads() {
    run_all(seeds(size(40, 200)), Driver::threads);
}

#[test]
fn guarantees_hold_on_the_simulated_network() {
    let (seeds, mut incidents) = (seeds(size(30, 150)), sockets::Incidents::new());
    for seed in seeds.clone() {
        incidents.extend(scenario::run_with_sockets(seed).1);
    }
    let mut wanted = vec![
        "clean end",
        "idle",
        "no connection",
        "owner ended first",
        "reset",
        "slow peer",
    ];
    wanted.extend(cfg!(feature = "tls").then_some("clean end with TLS"));
    wanted.retain(|incident| !incidents.contains(incident));
    assert!(
        seeds.count() < 100 || wanted.is_empty(),
        "the chaos is too tame: no {wanted:?}"
    );
}

#[test]
fn one_seed_gives_one_run_on_the_simulated_network() {
    for seed in seeds(size(5, 20)).take(1000) {
        let history = || scenario::run_with_sockets(seed).0.history;
        assert!(history() == history(), "seed {seed} gave two runs");
    }
}

#[test]
fn one_seed_gives_one_simulated_run() {
    for seed in seeds(size(10, 50)).take(1000) {
        let history = || scenario::run(seed, Driver::simulator).history;
        assert!(history() == history(), "seed {seed} gave two runs");
    }
}

#[cfg(feature = "durable")]
#[test]
fn every_key_is_served_and_every_stored_event_takes_effect_or_is_listed() {
    let (seeds, mut tally) = (seeds(size(5, 100)), entities::Tally::default());
    for seed in seeds.clone() {
        entities::run(seed, &mut tally);
    }
    println!("seeds {seeds:?}: {tally:?}");
    let counts = [
        tally.credits,
        tally.rings,
        tally.bonuses,
        tally.inputs as usize,
        tally.listed,
        tally.children,
    ];
    assert!(
        seeds.count() < 100 || !counts.contains(&0),
        "the chaos is too tame: {tally:?}"
    );
}
