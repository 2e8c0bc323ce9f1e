//! An entity with a state, a map, a log, two indexes and a watch.

use std::collections::HashSet;
use std::ops::Range;

use qb_runtime::prelude::*;
use qb_runtime::store::{Log, Map};
use qb_runtime::{EngineHandle, Entities, Entity, Store};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Profile {
    pub country: Option<String>,
    pub spent: i64,
}

#[actor]
pub struct Customer {
    pub profile: Profile,
    pub history: Log<String>,
    pub wishes: Map<String, u32>,
    pub others: Entities<Customer>,
    kept: Vec<Reply<u32>>,
}

type Code = Box<dyn FnOnce(&mut Customer, &mut Ctx<Customer>) + Send>;

#[event(wire = "hold", reply = u32)]
#[derive(Serialize, Deserialize)]
pub struct Hold;

#[event(wire = "decline", reply = u32)]
#[derive(Serialize, Deserialize)]
pub struct Decline;

#[actor(durable = self.profile, rows = [self.history, self.wishes])]
impl Customer {
    pub fn new(me: Entity<Self>) -> Self {
        Self {
            profile: Profile::default(),
            history: Log::new("history"),
            wishes: Map::new("wishes"),
            others: me.entities(),
            kept: Vec::new(),
        }
    }

    /// Returns how many purchases there have been.
    #[call(wire)]
    pub fn buy(&mut self, sku: String, price: i64) -> u64 {
        self.profile.spent += price;
        *self.wishes.get_mut(&sku).unwrap_or(&mut 0) += 1;
        if !self.wishes.contains_key(&sku) {
            self.wishes.insert(sku.clone(), 1);
        }
        self.history.push(sku);
        assert!(price != 13, "unlucky");
        self.history.len()
    }

    #[call(wire)]
    pub async fn buy_slowly(&mut self, sku: String) -> u64 {
        ask::sleep(std::time::Duration::from_secs(1)).await.unwrap();
        self.buy(sku, 1)
    }

    #[call(wire)]
    pub fn buy_all(&mut self, list: Vec<u8>, set: HashSet<u8>) -> usize {
        self.profile.spent += 1;
        list.len() + set.len()
    }

    #[call(wire)]
    pub fn give(&mut self, to: String, id: String) -> impl Ask<Reply = u64> {
        self.others.get(to).buy("gift".to_owned(), 5).once(&id)
    }

    #[call(wire)]
    pub fn move_to(&mut self, country: Option<String>) -> bool {
        self.profile.country = country;
        true
    }

    #[call(wire)]
    pub fn erase(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> bool {
        ctx.forget();
        true
    }

    #[on]
    fn hold(&mut self, _: Hold, reply: Reply<u32>) {
        self.profile.spent += 1;
        self.kept.push(reply);
    }

    #[on]
    fn decline(&mut self, _: Decline, reply: Reply<u32>) {
        self.profile.spent += 1;
        reply.fail(format!("no credit at {}", self.profile.spent));
    }

    #[call]
    pub fn edit(&mut self, code: Code, #[ctx] ctx: &mut Ctx<Self>) -> bool {
        code(self, ctx);
        true
    }

    #[call]
    pub async fn push_and_read(&mut self, entry: String) -> Vec<String> {
        self.history.push(entry);
        self.history.read(..).await.unwrap()
    }

    #[call(wire)]
    pub fn page(&self, range: Range<u64>) -> impl Ask<Reply = Vec<String>> {
        self.history.read(range)
    }

    #[call(wire)]
    pub fn wishes(&self) -> Vec<(String, u32)> {
        self.wishes
            .iter()
            .map(|(sku, count)| (sku.clone(), *count))
            .collect()
    }

    #[call(wire, watch)]
    pub fn spent(&self) -> i64 {
        self.profile.spent
    }

    #[index]
    pub fn country(&self) -> Option<String> {
        self.profile.country.clone()
    }

    #[index]
    pub fn total(&self) -> Option<i64> {
        Some(self.profile.spent)
    }
}

pub fn customers(engine: &EngineHandle, store: &Store) -> Entities<Customer> {
    engine
        .entities("customers")
        .store(store)
        .start(Customer::new)
        .unwrap()
}

pub fn edit<F: FnOnce(&mut Customer) + Send + 'static>(
    customer: &Entity<Customer>,
    code: F,
) -> impl Ask<Reply = bool> + use<F> {
    customer.edit(Box::new(|customer, _| code(customer)))
}

pub fn tea(customer: &Entity<Customer>) -> impl Ask<Reply = u64> + use<> {
    customer.buy("tea".to_owned(), 1)
}
