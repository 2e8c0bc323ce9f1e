//! A value is stored only if it can be read back as it is.

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::assert_contains;

trait Value: Serialize + DeserializeOwned + Send + 'static {}
impl<T: Serialize + DeserializeOwned + Send + 'static> Value for T {}

#[actor]
struct Holder<T: Value> {
    held: Vec<T>,
    me: qb_runtime::Entity<Holder<T>>,
}

#[actor(durable = self.held)]
impl<T: Value> Holder<T> {
    #[call(wire)]
    fn hold(&mut self, value: T) -> usize {
        self.held.push(value);
        self.held.len()
    }

    #[call]
    fn send_it(&mut self, value: T, #[ctx] ctx: &mut Ctx<Self>) -> () {
        ctx.send_durably(&self.me, HolderHold { value });
    }

    #[call]
    fn remind(&mut self, value: T, #[ctx] ctx: &mut Ctx<Self>) -> () {
        ctx.remind("it", std::time::Duration::ZERO, HolderHold { value });
    }
}

/// What comes of storing `second` in a state and in both kinds of event, after `first` has been stored.
fn store_both<T: Value + Clone>(first: T, second: T) -> [Result<(), AskError>; 3] {
    let sim = Sim::new(0);
    let holders = sim
        .entities("holders")
        .store(&Store::memory())
        .start(|me| Holder::<T> {
            held: Vec::new(),
            me,
        });
    let holder = holders.unwrap().get(1);
    sim.run(holder.hold(first.clone())).unwrap();
    let asks = [
        holder.hold(second.clone()).map(drop).boxed(),
        holder.send_it(second.clone()).boxed(),
        holder.remind(second).boxed(),
    ];
    let outcomes = asks.map(|ask| sim.run(ask));
    // It can still be loaded.
    sim.advance(std::time::Duration::from_secs(3600));
    sim.run(holder.hold(first)).unwrap();
    outcomes
}

#[track_caller]
fn assert_refused<T: Value + Clone>(good: T, bad: T, why: &str) {
    for outcome in store_both(good, bad) {
        assert_contains(outcome.unwrap_err(), why);
    }
}

#[test]
fn a_value_that_could_never_be_loaded_fails_its_turn() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Skipping {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    assert_refused(
        Skipping { tags: vec![1] },
        Skipping { tags: vec![] },
        "missing field `tags`",
    );

    #[derive(Clone, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Stock { by_id: BTreeMap<u32, u8> },
    }
    let stock = |by_id| Tagged::Stock { by_id };
    assert_refused(
        stock(BTreeMap::new()),
        stock([(1, 1)].into()),
        "could not be read back",
    );

    // The two values have one shape.
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(try_from = "u8")]
    struct Percent(u8);
    impl TryFrom<u8> for Percent {
        type Error = &'static str;
        fn try_from(number: u8) -> Result<Self, Self::Error> {
            (number <= 100).then_some(Self(number)).ok_or("over 100")
        }
    }
    assert_refused(Percent(100), Percent(101), "over 100");
}

#[test]
fn a_value_that_would_come_back_as_another_fails_its_turn() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Patch {
        note: Option<Option<String>>,
    }
    assert_refused(
        Patch { note: None },
        Patch { note: Some(None) },
        "note` would be read back as another value",
    );

    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Id {
        Short(u8),
        Long(u64),
    }
    assert_refused(
        Id::Long(1000),
        Id::Long(7),
        "would be read back as another value",
    );
}

#[test]
fn collections_that_keep_no_order_are_stored() {
    let value = (
        HashSet::<u32>::from_iter(0..100),
        HashMap::<u32, f32>::from_iter((0..100).map(|key| (key, 0.1))),
        BinaryHeap::from([1, 5, 3, 9]),
    );
    assert!(store_both(value.clone(), value).iter().all(Result::is_ok));
}

#[actor]
struct Lottery(AtomicU64);

#[actor(durable = self.0)]
impl Lottery {
    #[call]
    fn draw(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }

    #[call]
    fn draw_properly(&mut self) -> u64 {
        self.draw()
    }
}

#[test]
fn a_change_through_a_shared_reference_fails_its_turn() {
    let sim = Sim::new(0);
    let lottery = sim
        .entities("lotteries")
        .store(&Store::memory())
        .start(|_| Lottery(0.into()))
        .unwrap()
        .get(1);
    assert_contains(sim.run(lottery.draw()).unwrap_err(), "take `&mut self`");
    assert_eq!(sim.run(lottery.draw_properly()).unwrap(), 0);
}

#[test]
fn so_does_one_whose_json_has_not_changed() {
    #[actor]
    struct Patch(Option<Option<u8>>);

    #[actor(durable = self.0)]
    impl Patch {
        #[call]
        fn clear(&mut self) -> () {
            self.0 = Some(None);
        }
    }

    let sim = qb_runtime::testkit::Sim::new(0);
    let patches = sim
        .entities("patches")
        .store(&qb_runtime::Store::memory())
        .start(|_| Patch(None))
        .unwrap();
    crate::support::assert_contains(
        sim.run(patches.get(1).clear()).unwrap_err(),
        "would be read back as another value",
    );
}
