use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, DeadLetterReason, Entities, Entity, Key};
use static_assertions::assert_impl_all;

use crate::cart::*;
use crate::support::*;

assert_impl_all!(Entities<Cart>: Clone, Send, Sync);
assert_impl_all!(Entity<Cart>: Clone, Send, Sync);

#[test]
fn a_key_is_its_text_however_it_was_given() {
    let (text, key) = ("7".to_owned(), Key::from(7));
    for same in [
        Key::from("7"),
        Key::from(&text),
        Key::from(text.clone()),
        Key::from(&key),
    ] {
        assert_eq!(
            (&same, same.as_str(), same.to_string()),
            (&key, "7", text.clone())
        );
    }
    let edges = |zeros| [10_u64.pow(zeros) - 1, 10_u64.pow(zeros), u64::MAX >> zeros];
    for number in (0..20).flat_map(edges).chain([1_234_567]) {
        assert_eq!(Key::from(number).as_str(), number.to_string());
        assert_eq!(Key::from(number), Key::from(number.to_string()));
    }
}

#[test]
fn each_key_has_its_own_value() {
    on_both(|world| {
        let carts = carts(&world);
        let long = "é".repeat(512);
        let keys = [
            "",
            "7",
            "07",
            " 7",
            "a\0",
            "a",
            "'\"; --",
            "購物車",
            &"x".repeat(22),
            &"x".repeat(23),
            &"x".repeat(24),
            &long,
        ];
        for (item, key) in (0..).zip(keys) {
            carts.get(key).add(item);
        }
        for (item, key) in (0..).zip(keys) {
            assert_eq!(world.get(carts.get(key).items()), [item]);
            assert_eq!(carts.get(key).key().as_str(), key);
        }
        assert_eq!(world.get(carts.get(7).items()), [1]);
        assert_eq!(carts.awake(), keys.len());
    });
}

#[test]
fn a_key_over_one_kib_is_refused_and_wakes_nothing() {
    on_both(|world| {
        let carts = carts(&world);
        let cart = carts.get("k".repeat(1025));
        for error in [
            world.error(cart.items()),
            world.error(cart.recipient().ask(CartItems)),
        ] {
            assert_eq!(error.kind(), AskErrorKind::Refused);
            assert_contains(&error, "its key has 1025 bytes, and the limit is 1024");
            assert!(error.to_string().len() < 200);
        }
        cart.add(1);
        assert_eq!(
            world.take_dead_letters(3)[2],
            ("CartAdd", DeadLetterReason::KeyTooLong)
        );
        assert_eq!(carts.awake(), 0);
    });
}

/// The hash also gives the stored shard, so it never changes.
#[test]
fn a_key_has_the_same_core_in_every_run() {
    let sim = Sim::with_cores(0, 7);
    let scouts = sim.entities("scouts").start(|_| Scout).unwrap();
    let cores = ["", "7", "guest-41", "購物車"].map(|key| sim.run(scouts.get(key).core()).unwrap());
    assert_eq!(cores, [2, 2, 2, 4]);
}

#[actor]
struct Scout;

#[actor]
impl Scout {
    #[call]
    fn core(&self, #[ctx] ctx: &Ctx<Self>) -> usize {
        ctx.core()
    }
}

#[test]
fn keys_are_spread_evenly() {
    let sim = Sim::with_cores(0, 4);
    let scouts = sim.entities("scouts").start(|_| Scout).unwrap();
    for step in [1, 4, 1000] {
        let mut counts = [0; 4];
        for number in 0..1000 {
            counts[sim.run(scouts.get(number * step).core()).unwrap()] += 1;
        }
        assert!(
            counts.iter().all(|count| (190..310).contains(count)),
            "{counts:?}"
        );
    }
}

#[test]
fn a_name_is_started_once_and_only_while_the_engine_runs() {
    let sim = Sim::new(0);
    let start = |name| sim.entities(name).start(|_| Scout);
    start("scouts").unwrap();
    assert_contains(
        start("scouts").unwrap_err(),
        "has entities of that name already",
    );
    assert_contains(start("").unwrap_err(), "give a name of 1 to 1024 bytes");
    sim.begin_shutdown();
    assert_contains(start("late").unwrap_err(), "shutting down");
}
