//! Two versions of a program that take turns on one store.

use std::collections::{BTreeMap, HashSet};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, BoxError, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stores::on_every_store;
use crate::support::assert_contains;

trait State: Serialize + DeserializeOwned + Default + Clone + Send + 'static {}
impl<T: Serialize + DeserializeOwned + Default + Clone + Send + 'static> State for T {}

#[actor]
struct Program<T: State>(T);

#[actor(durable = self.0)]
impl<T: State> Program<T> {
    #[call]
    fn change(&mut self, change: fn(&mut T)) -> T {
        change(&mut self.0);
        self.0.clone()
    }
}

/// Starts the program whose state is a `T`, and makes each change in a turn of its own.
fn run<T: State>(store: &Store, changes: &[fn(&mut T)]) -> Result<T, AskError> {
    let sim = Sim::new(0);
    let entity = sim
        .entities("shops")
        .store(store)
        .start(|_| Program(T::default()))
        .unwrap()
        .get(1);
    changes
        .iter()
        .try_fold(T::default(), |_, &change| sim.run(entity.change(change)))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct OldOrder {
    id: u32,
    cents: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct NewOrder {
    id: u32,
    cents: u64,
    #[serde(default)]
    refunded: u128,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged<O> {
    Paid { order: O },
}

impl<O: Default> Default for Tagged<O> {
    fn default() -> Self {
        Self::Paid {
            order: O::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Shop<O: Eq + std::hash::Hash> {
    visits: u32,
    current: Option<O>,
    previous: Option<O>,
    by_name: BTreeMap<String, O>,
    open: Vec<O>,
    closed: Vec<O>,
    set: HashSet<O>,
}

fn refunded(id: u32) -> NewOrder {
    NewOrder {
        id,
        cents: 500,
        refunded: u128::MAX - u128::from(id),
    }
}

/// The newer program's state after the older has made these changes.
fn after_a_rollback(changes: &[fn(&mut Shop<OldOrder>)]) -> Result<Shop<NewOrder>, AskError> {
    let store = Store::memory();
    let fill = |shop: &mut Shop<NewOrder>| {
        shop.current = Some(refunded(1));
        shop.by_name = [("a".into(), refunded(2)), ("b".into(), refunded(3))].into();
        shop.open = (4..7).map(refunded).collect();
        shop.set = (10..30).map(refunded).collect();
    };
    run(&store, &[fill]).unwrap();
    let outcome = run(&store, changes);
    let shop = run::<Shop<NewOrder>>(&store, &[|_| ()]).unwrap();
    assert_eq!(shop.set, (10..30).map(refunded).collect());
    outcome.map(|_| shop)
}

#[test]
fn a_write_by_the_older_program_keeps_the_field_that_it_does_not_know() {
    on_every_store(|store| {
        run::<NewOrder>(store, &[|order| *order = refunded(1)]).unwrap();
        for _ in 0..2 {
            run::<OldOrder>(store, &[|order| order.cents += 1, |order| order.cents += 1]).unwrap();
        }
        assert_eq!(
            run::<NewOrder>(store, &[|_| ()]).unwrap(),
            NewOrder {
                cents: 504,
                ..refunded(1)
            }
        );
    });
}

#[test]
fn so_it_does_inside_a_tagged_enum() {
    type New = Tagged<BTreeMap<String, u32>>;
    let store = Store::memory();
    let fill = |Tagged::Paid { order }: &mut New| {
        order.extend(["id", "cents", "refunded"].map(|field| (field.into(), 1)))
    };
    run::<New>(&store, &[fill]).unwrap();
    run::<Tagged<OldOrder>>(&store, &[|Tagged::Paid { order }| order.cents += 1]).unwrap();
    let Tagged::Paid { order } = run::<New>(&store, &[|_| ()]).unwrap();
    assert_eq!((order["cents"], order["refunded"]), (2, 1));
}

#[test]
fn unknown_fields_stay_with_their_objects_and_go_with_them() {
    let shop = after_a_rollback(&[
        |shop| shop.open.reverse(),
        |shop| shop.open.insert(0, OldOrder { id: 9, cents: 1 }),
        |shop| shop.closed.push(shop.open.remove(2)),
        |shop| _ = shop.open.pop(),
        |shop| shop.by_name.get_mut("a").unwrap().cents = 7,
        |shop| _ = shop.by_name.remove("b"),
        |shop| {
            _ = shop
                .by_name
                .insert("b".into(), OldOrder { id: 3, cents: 500 })
        },
        |shop| shop.previous = shop.current.take(),
    ]);
    let (shop, fresh) = (shop.unwrap(), |id, cents| NewOrder {
        id,
        cents,
        refunded: 0,
    });
    assert_eq!(
        (shop.open, shop.closed),
        (vec![fresh(9, 1), refunded(6)], vec![refunded(5)])
    );
    assert_eq!(
        Vec::from_iter(shop.by_name.into_values()),
        [
            NewOrder {
                cents: 7,
                ..refunded(2)
            },
            fresh(3, 500)
        ]
    );
    assert_eq!((shop.current, shop.previous), (None, Some(refunded(1))));
}

#[test]
fn a_write_fails_where_it_is_not_clear_which_object_is_which() {
    let changes: [fn(&mut Shop<OldOrder>); 3] = [
        |shop| shop.open[1].cents += 1,
        |shop| {
            shop.closed.push(OldOrder {
                cents: 0,
                ..shop.by_name.remove("a").unwrap()
            })
        },
        |shop| shop.previous = shop.current.replace(OldOrder::default()),
    ];
    for change in changes {
        let error = after_a_rollback(&[change]).unwrap_err();
        assert_contains(
            error,
            "the field \"refunded\", which this program does not know",
        );
    }
}

#[test]
fn a_field_under_an_older_name_or_with_its_default_is_not_unknown() {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Renamed {
        #[serde(alias = "id", default, skip_serializing_if = "is_zero")]
        number: u32,
        #[serde(alias = "cents")]
        price: u64,
    }
    fn is_zero(number: &u32) -> bool {
        *number == 0
    }
    let store = Store::memory();
    run::<NewOrder>(&store, &[|order| *order = refunded(0)]).unwrap();
    run::<Renamed>(
        &store,
        &[|order| order.price += 1, |order| order.number = 4],
    )
    .unwrap();
    let stored = run::<BTreeMap<String, u128>>(&store, &[|_| ()]).unwrap();
    assert!(stored.iter().map(|(name, &value)| (&**name, value)).eq([
        ("number", 4),
        ("price", 501),
        ("refunded", u128::MAX)
    ]));
}

type Numbers = (u128, i128, f64, String, BTreeMap<u128, u64>);

#[actor]
#[derive(Default)]
struct Upgraded {
    state: (Numbers, bool),
    fails_to_start: bool,
}

#[actor(durable = self.state, version = 2, upgrade = add_flag)]
impl Upgraded {
    #[on_start]
    fn start(&mut self) {
        assert!(!self.fails_to_start);
    }

    #[call]
    fn numbers(&self) -> Numbers {
        self.state.0.clone()
    }
}

fn add_flag(_: u32, numbers: Value) -> Result<Value, BoxError> {
    Ok(serde_json::json!([numbers, true]))
}

#[test]
fn an_upgrade_is_exact_and_a_canary_that_changes_nothing_leaves_the_state_to_the_older_program() {
    fn numbers() -> Numbers {
        (
            u128::MAX,
            i128::MIN,
            1e300,
            "integer:1 \" 99999999999999999999999".into(),
            [(u128::MAX, u64::MAX)].into(),
        )
    }
    on_every_store(|store| {
        run::<Numbers>(store, &[|state| *state = numbers()]).unwrap();
        for fails_to_start in [false, true] {
            let sim = Sim::new(0);
            let canary = sim.entities("shops").store(store).start(move |_| Upgraded {
                fails_to_start,
                ..Upgraded::default()
            });
            assert_eq!(
                sim.run(canary.unwrap().get(1).numbers()).ok(),
                (!fails_to_start).then(numbers)
            );
        }
        assert_eq!(run::<Numbers>(store, &[|_| ()]).unwrap(), numbers());
    });
}
