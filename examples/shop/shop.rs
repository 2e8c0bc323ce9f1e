//! The shop's entities, which know each other.

use std::sync::Arc;

use qb_runtime::prelude::*;
use qb_runtime::{BoxError, Cluster, EngineHandle, Entities, EntitiesBuilder, Store};

use crate::customer::Customer;
use crate::office::{Office, OfficeCalls};
use crate::order::Order;
use crate::provider::Provider;
use crate::stock::Stock;

pub enum Home {
    Store(Store),
    Cluster(Cluster),
}

impl Home {
    fn entities<A: Actor>(&self, engine: &EngineHandle, name: &str) -> EntitiesBuilder<A> {
        match self {
            Self::Store(store) => engine.entities(name).store(store),
            Self::Cluster(cluster) => engine.entities(name).cluster(cluster),
        }
    }
}

#[derive(Clone)]
pub struct Shop {
    pub stock: Entities<Stock>,
    pub orders: Entities<Order>,
    pub customers: Entities<Customer>,
    pub offices: Entities<Office>,
    pub provider: Arc<dyn Provider>,
}

impl Shop {
    pub fn start(
        engine: &EngineHandle,
        home: &Home,
        provider: Arc<dyn Provider>,
    ) -> Result<Self, BoxError> {
        let stock = home.entities(engine, "stock").start(|_| Stock::default())?;
        let orders = home.entities(engine, "orders").reserve()?;
        let customers = home.entities(engine, "customers").reserve()?;
        let offices = home.entities(engine, "offices").reserve()?;
        let shop = Self {
            stock,
            orders: orders.entities(),
            customers: customers.entities(),
            offices: offices.entities(),
            provider,
        };
        let [for_orders, for_customers, for_offices] = [(); 3].map(|()| shop.clone());
        orders.start(move |me| Order::new(me.key(), &for_orders))?;
        customers.start(move |me| Customer::new(me.key(), &for_customers))?;
        offices.start(move |_| Office::new(&for_offices))?;
        shop.offices.get("main").open();
        Ok(shop)
    }
}
