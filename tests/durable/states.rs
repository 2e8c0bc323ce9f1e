//! What can be stored, and versions of it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, BoxError, Store};
use serde_json::{Value, json};

use crate::stores::*;
use crate::support::*;

macro_rules! holder {
    ($name:ident, $state:ty $(, $($arguments:tt)*)?) => {
        #[actor]
        #[derive(Default)]
        struct $name($state);

        #[actor(durable = self.0 $(, $($arguments)*)?)]
        impl $name {
            #[on]
            fn set(&mut self, Set(state): Set<$state>) -> $state {
                std::mem::replace(&mut self.0, state)
            }
        }
    };
}

/// Is answered with the state before.
#[event(reply = T)]
struct Set<T>(T);

holder!(Cents, u64);
holder!(Priced, (u64, String), version = 3, upgrade = add_currency);
holder!(NoWayUp, (u64, String), version = 2);
holder!(Words, String);
holder!(Floats, Vec<Option<f64>>);
holder!(ByPair, HashMap<(u8, u8), u8>);
holder!(Tree, Value);

static UPGRADES: AtomicU32 = AtomicU32::new(0);

fn add_currency(stored: u32, cents: Value) -> Result<Value, BoxError> {
    if cents == 13 {
        return Err("unlucky".into());
    }
    UPGRADES.fetch_add(stored, Ordering::Relaxed);
    Ok(json!([cents, "EUR"]))
}

/// One run of a program whose `things` are of the type `A`.
fn set<A, T>(store: &Store, key: u64, state: T) -> Result<T, AskError>
where
    A: Actor + Default + qb_runtime::Handles<Set<T>>,
    T: Send + 'static,
{
    let sim = Sim::from_builder(0, Engine::builder().on_failure(|_| ()));
    let things = sim
        .entities("things")
        .store(store)
        .start(|_| A::default())
        .unwrap();
    sim.run(things.get(key).ask(Set(state)))
}

#[test]
fn an_upgrade_is_stored_with_the_first_change_and_newer_state_is_never_overwritten() {
    on_every_store(|store| {
        let priced = |cents| (cents, "EUR".to_owned());
        set::<Cents, u64>(store, 1, 250).unwrap();
        assert_contains(
            set::<NoWayUp, _>(store, 1, priced(0)).unwrap_err(),
            "it has version 1, and the actor has no `upgrade` to version 2",
        );
        UPGRADES.store(0, Ordering::Relaxed);
        assert_eq!(
            set::<Priced, _>(store, 1, priced(250)).unwrap(),
            priced(250)
        );
        // That changed nothing, so the older program can still have the key.
        assert_eq!(set::<Cents, u64>(store, 1, 251).unwrap(), 250);
        assert_eq!(set::<Priced, _>(store, 1, priced(7)).unwrap(), priced(251));
        assert_contains(
            set::<Cents, u64>(store, 1, 0).unwrap_err(),
            "it has version 3, and this program knows none after 1",
        );
        assert_eq!(set::<Priced, _>(store, 1, priced(0)).unwrap(), priced(7));
        assert_eq!(UPGRADES.load(Ordering::Relaxed), 2);

        set::<Cents, u64>(store, 2, 13).unwrap();
        assert_contains(
            set::<Priced, _>(store, 2, priced(0)).unwrap_err(),
            "unlucky",
        );
        assert_eq!(set::<Cents, u64>(store, 2, 0).unwrap(), 13);
    });
}

#[test]
fn state_that_cannot_be_read_fails_its_entity_alone_and_is_left_as_it_is() {
    on_every_store(|store| {
        set::<Words, _>(store, 1, "ten \0 €".to_owned()).unwrap();
        assert_contains(
            set::<Cents, u64>(store, 1, 5).unwrap_err(),
            "things/1 (core ",
        );
        assert_contains(
            set::<Cents, u64>(store, 1, 5).unwrap_err(),
            "its stored state cannot be read",
        );
        assert_eq!(set::<Cents, u64>(store, 2, 5).unwrap(), 0);
        assert_eq!(
            set::<Words, _>(store, 1, String::new()).unwrap(),
            "ten \0 €"
        );
    });
}

#[test]
fn state_that_could_not_be_read_back_fails_its_turn() {
    let store = &Store::memory();
    let exact = vec![Some(0.1 + 0.2), None, Some(f64::MIN_POSITIVE)];
    set::<Floats, _>(store, 1, exact.clone()).unwrap();
    assert_contains(
        set::<Floats, _>(store, 1, vec![Some(f64::NAN)]).unwrap_err(),
        "its state cannot be stored: NaN is not a finite number",
    );
    assert_eq!(set::<Floats, _>(store, 1, Vec::new()).unwrap(), exact);

    assert_contains(
        set::<ByPair, _>(store, 2, HashMap::from([((1, 2), 3)])).unwrap_err(),
        "key must be a string",
    );

    let nested = |depth| (0..depth).fold(json!("]]\"["), |inner, _| json!([inner]));
    set::<Tree, _>(store, 3, nested(127)).unwrap();
    assert_contains(
        set::<Tree, _>(store, 3, nested(128)).unwrap_err(),
        "nested more than 127 levels",
    );
    assert_eq!(set::<Tree, _>(store, 3, Value::Null).unwrap(), nested(127));
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_state_of_16_mib_is_stored_and_a_larger_one_is_not() {
    on_every_store(|store| {
        let words = |bytes: usize| "x".repeat(bytes - 2);
        set::<Words, _>(store, 1, words(16 << 20)).unwrap();
        let error = set::<Words, _>(store, 2, words((16 << 20) + 1)).unwrap_err();
        assert_contains(error, "the limit is 16 MiB");
        assert_eq!(
            set::<Words, _>(store, 1, String::new()).unwrap().len(),
            (16 << 20) - 2
        );
    });
}

#[test]
fn a_durable_actor_without_a_store_and_a_store_without_one_are_clear_errors() {
    #[actor]
    struct Plain;

    #[actor]
    impl Plain {}

    #[event(wire = "add")]
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Plus;

    #[actor]
    struct Ambiguous(u8);

    #[actor(durable = self.0)]
    impl Ambiguous {
        #[on]
        fn plus(&mut self, _: Plus) {
            self.0 += 1;
        }

        #[call(wire)]
        fn add(&mut self) {
            self.0 += 2;
        }
    }

    let (sim, store) = (
        Sim::from_builder(0, Engine::builder().on_failure(|_| ())),
        Store::memory(),
    );
    assert_contains(
        sim.entities("a").start(|_| Cents(0)).unwrap_err(),
        "`Cents` is durable, and needs a store",
    );
    assert_contains(
        sim.entities("a")
            .store(&store)
            .start(|_| Plain)
            .unwrap_err(),
        "`Plain` has nothing to store",
    );
    assert_contains(
        sim.entities("a")
            .store(&store)
            .start(|_| Ambiguous(0))
            .unwrap_err(),
        "have the wire name \"add\"",
    );
    sim.entities("a").store(&store).start(|_| Cents(0)).unwrap();
    for spawned in [
        sim.spawn(Cents(0)),
        sim.supervise(Restart::never(), || Cents(0)),
    ] {
        assert_contains(
            sim.run(spawned.ask(Set(1))).unwrap_err(),
            "it is durable, and cannot be spawned",
        );
    }
}
