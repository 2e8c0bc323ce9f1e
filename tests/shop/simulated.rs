//! `.ci/slow planted-bugs` checks that these fail for a wrong checkout.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Sim, Trial};
use qb_runtime::{BoxAsk, Store};

use crate::customer::CustomerCalls;
use crate::office::OfficeCalls;
use crate::order::{OrderCalls, Status};
use crate::provider::Provider;
use crate::shop::{Home, Shop};
use crate::stock::StockCalls;

const HOUR: Duration = Duration::from_secs(3600);

/// What it holds for each id.
#[derive(Clone, Default)]
struct Charges(Arc<Mutex<BTreeMap<String, u64>>>);

impl Provider for Charges {
    fn charge(&self, id: String, _: String, cents: u64) -> BoxAsk<bool> {
        let all = self.0.clone();
        // The first try of all charges the card, and its answer is lost.
        let charge = async move {
            let mut all = all.lock();
            let is_answered = !all.is_empty();
            let is_made = *all.entry(id).or_insert(cents) > 0;
            is_answered
                .then_some(is_made)
                .ok_or("the connection was reset")
        };
        ask::try_future(charge)
            .and_ask(|is_made| ask::sleep(Duration::from_secs(1)).map(move |()| is_made))
            .boxed()
    }

    fn refund(&self, id: String) -> BoxAsk<()> {
        let all = self.0.clone();
        ask::future(async move { _ = all.lock().insert(id, 0) }).boxed()
    }
}

fn open(sim: &Sim, store: &Store, charges: &Charges) -> Shop {
    let shop = Shop::start(sim, &Home::Store(store.clone()), Arc::new(charges.clone())).unwrap();
    sim.run(ask::all(["tea", "pot"].map(|article| {
        shop.stock.get(article).supply(10, 100).once("supply")
    })))
    .unwrap();
    shop
}

fn checkout(shop: &Shop, order: &str, teas: u16) -> impl Ask<Reply = u64> + use<> {
    let items = [("tea".to_owned(), teas), ("pot".to_owned(), 1)].into();
    shop.orders
        .get(order)
        .checkout("ada".to_owned(), "4242".to_owned(), items)
        .once("click")
}

fn all_or_nothing(trial: &Trial) {
    let charges = Charges::default();
    let (sim, (shop, result)) = trial.run(|sim, store| {
        let shop = open(sim, store, &charges);
        let result = sim.run(checkout(&shop, "1", 2));
        (shop, result)
    });
    sim.advance(Duration::from_secs(60));
    let (status, cents, teas) = if result.is_ok() {
        (Status::Shipped, 300, 2)
    } else {
        (Status::Undone, 0, 0)
    };
    let tea = sim.run(shop.stock.get("tea").shelf()).unwrap();
    assert_eq!(
        (tea.available, tea.reserved, tea.shipped),
        (10 - teas, 0, teas)
    );
    assert_eq!(
        (
            sim.run(shop.orders.get("1").status()).unwrap(),
            charges.0.lock().values().sum()
        ),
        (status, cents)
    );
    assert_eq!(
        sim.run(shop.customers.get("ada").history(0)).unwrap().len(),
        1
    );
}

#[test]
fn a_checkout_is_all_or_nothing_at_every_crash() {
    Sim::crash_everywhere(3, all_or_nothing);
}

#[test]
fn a_checkout_is_all_or_nothing_at_every_cancel() {
    Sim::cancel_everywhere(3, all_or_nothing);
}

#[test]
fn the_job_runs_each_night_and_an_erasure_undoes_what_is_open_and_leaves_nothing() {
    let (sim, charges) = (Sim::new(1), Charges::default());
    let shop = open(&sim, &Store::memory(), &charges);
    sim.run(checkout(&shop, "shipped", 1)).unwrap();
    sim.advance(48 * HOUR);
    assert_eq!(
        Vec::from_iter(
            sim.run(shop.offices.get("main").reports())
                .unwrap()
                .into_iter()
                .map(|(_, count)| count)
        ),
        [1, 1]
    );
    sim.run(shop.stock.get("tea").supply(100, 100)).unwrap();
    sim.run(checkout(&shop, "large", 100).timeout(HOUR))
        .unwrap_err();
    assert_eq!(sim.run(shop.customers.get("ada").erase()).unwrap(), 2);
    sim.advance(HOUR);
    let left = sim
        .run(ask::all([
            shop.orders.all().count(),
            shop.customers.all().count(),
        ]))
        .unwrap();
    assert_eq!(
        (
            left,
            charges.0.lock().values().sum(),
            sim.run(shop.stock.get("tea").shelf()).unwrap().available
        ),
        (vec![0, 0], 200, 109)
    );
}
