//! Orders with a checkout, and with a workflow whose body each test gives.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, EngineHandle, Entities, EntitiesBuilder, Store};
use serde::{Deserialize, Serialize};

pub const DAY: Duration = Duration::from_secs(86_400);
pub const STOCK: u32 = 10;

#[event(wire = "refuse", reply = bool)]
#[derive(Serialize, Deserialize)]
pub struct Refuse;

#[actor]
pub struct Sku(u32, Outside);

#[actor(durable = self.0)]
impl Sku {
    #[call(wire)]
    pub fn reserve(&mut self, count: u32) -> Result<u32, String> {
        assert!(!self.1.0.lock().is_sku_broken, "the shelf is broken");
        self.0 = self.0.checked_sub(count).ok_or("out of stock")?;
        Ok(self.0)
    }

    #[call(wire)]
    pub fn unreserve(&mut self, count: u32) -> u32 {
        self.0 += count;
        self.0
    }

    #[on]
    fn refuse(&mut self, _: Refuse, reply: Reply<bool>) {
        reply.fail("not for sale");
    }

    #[call(wire)]
    pub fn left(&self) -> u32 {
        self.0
    }
}

/// What is outside the program.
#[derive(Clone, Default)]
pub struct Outside(pub Arc<Mutex<World>>);

#[derive(Default)]
pub struct World {
    /// What was charged for each id, and not refunded.
    pub charges: BTreeMap<String, u64>,
    pub calls: Vec<String>,
    /// So many more calls fail.
    pub outages: u32,
    pub is_sku_broken: bool,
}

impl Outside {
    /// It takes effect after half a second, and answers after another half.
    pub fn call<T: Send + 'static, F: FnOnce(&mut World) -> T + Send + 'static>(
        &self,
        what: &str,
        effect: F,
    ) -> impl Ask<Reply = T> + use<T, F> {
        let (world, what, half) = (self.0.clone(), what.to_owned(), Duration::from_millis(500));
        ask::sleep(half).and_ask(move |()| {
            let mut world = world.lock();
            world.calls.push(what);
            let outage = world
                .outages
                .checked_sub(1)
                .map(|left| world.outages = left);
            let result =
                outage.map_or_else(|| Ok(effect(&mut world)), |()| Err("the bank is down"));
            ask::sleep(half).and_ask(|()| ask::try_future(async { result }))
        })
    }

    pub fn calls(&self) -> Vec<String> {
        self.0.lock().calls.clone()
    }

    pub fn charged(&self) -> u64 {
        self.0.lock().charges.values().sum()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sheet {
    pub is_approved: bool,
    pub is_paid: bool,
    pub notes: Vec<String>,
}

#[actor]
pub struct Order {
    pub sheet: Sheet,
    pub skus: Entities<Sku>,
    pub orders: Entities<Order>,
    pub outside: Outside,
}

pub type Outcome = Result<String, BoxError>;
type Script = Arc<dyn Fn(Flow<Order>) -> Pin<Box<dyn Future<Output = Outcome>>>>;

thread_local!(static SCRIPT: std::cell::RefCell<Option<Script>> = const { std::cell::RefCell::new(None) });

/// Deploys this as the body of `custom`. A simulator's cores are on the test's thread.
pub fn deploy(body: impl AsyncFn(Flow<Order>) -> Outcome + Copy + 'static) {
    SCRIPT.set(Some(Arc::new(move |flow| {
        Box::pin(async move { body(flow).await })
    })));
}

#[actor(durable = self.sheet)]
impl Order {
    #[call(wire)]
    pub fn approve(&mut self, is_approved: bool) {
        self.sheet.is_approved = is_approved;
    }

    #[call(wire)]
    pub fn cancel(&mut self, workflow: String, #[ctx] ctx: &mut Ctx<Self>) -> bool {
        ctx.cancel_workflow(&workflow);
        true
    }

    #[call(wire)]
    pub fn erase(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.forget();
    }

    #[call(wire)]
    pub fn crash(&mut self) -> bool {
        panic!("on request")
    }

    #[call(wire)]
    pub fn sheet(&self) -> Sheet {
        self.sheet.clone()
    }

    #[workflow]
    pub async fn checkout(flow: Flow<Self>, sku: u64, cents: u64) -> Result<String, BoxError> {
        flow.step("reserve", move |order, _| order.skus.get(sku).reserve(1))
            .undo("release", move |order, _, held| {
                held.is_ok().then(|| order.skus.get(sku).unreserve(1))
            })
            .await??;
        flow.undo("refund", |order, id| {
            order
                .outside
                .call("refund", move |world| _ = world.charges.remove(&id.run()))
        });
        let charge = move |order: &Self, id: qb_runtime::workflow::StepId| {
            order.outside.call("charge", move |world| {
                *world.charges.entry(id.run()).or_insert(cents)
            })
        };
        let charged = flow.step("charge", charge).await?;
        if cents >= 1000 {
            flow.until("approval", |order| order.sheet.is_approved)
                .timeout(DAY)
                .await?;
        }
        flow.update("paid", |order, _| order.sheet.is_paid = true)
            .await?;
        Ok(format!("paid {charged}"))
    }

    #[workflow]
    pub async fn custom(flow: Flow<Self>) -> Result<String, BoxError> {
        SCRIPT.with_borrow(Clone::clone).unwrap()(flow).await
    }
}

#[derive(Clone)]
pub struct Shop {
    pub orders: Entities<Order>,
    pub skus: Entities<Sku>,
}

pub fn shop(engine: &EngineHandle, store: &Store, outside: &Outside) -> Shop {
    start(
        engine.entities("skus").store(store),
        engine.entities("orders").store(store),
        outside,
    )
}

pub fn start(
    skus: EntitiesBuilder<Sku>,
    orders: EntitiesBuilder<Order>,
    outside: &Outside,
) -> Shop {
    let (of_skus, outside) = (outside.clone(), outside.clone());
    let skus = skus.start(move |_| Sku(STOCK, of_skus.clone())).unwrap();
    let own = skus.clone();
    let orders = orders.start(move |me| Order {
        sheet: Sheet::default(),
        skus: own.clone(),
        orders: me.entities(),
        outside: outside.clone(),
    });
    Shop {
        orders: orders.unwrap(),
        skus,
    }
}

pub fn note(flow: Flow<Order>, text: &'static str) -> qb_runtime::workflow::Checkpoint<()> {
    flow.update(text, move |order, _| {
        order.sheet.notes.push(text.to_owned())
    })
}
