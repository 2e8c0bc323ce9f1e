//! The account of the manual, with a standing order.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{EngineHandle, Entities, Store};
use serde::{Deserialize, Serialize};

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
pub struct Credit(pub u64);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Declined;

#[actor]
pub struct Account {
    balance: u64,
    accounts: Entities<Account>,
}

#[actor(durable = self.balance)]
impl Account {
    #[on]
    fn credit(&mut self, Credit(amount): Credit) {
        self.balance += amount;
    }

    #[call(wire)]
    pub fn pay(
        &mut self,
        to: u64,
        amount: u64,
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> Result<u64, Declined> {
        self.balance = self.balance.checked_sub(amount).ok_or(Declined)?;
        ctx.send_durably(&self.accounts.get(to), Credit(amount));
        Ok(self.balance)
    }

    #[call(wire = "get")]
    pub fn balance(&self) -> u64 {
        self.balance
    }

    #[call]
    pub fn credit_later(
        &self,
        name: &'static str,
        delay: Duration,
        amount: u64,
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> () {
        ctx.remind(name, delay, Credit(amount));
    }

    #[call]
    pub fn cancel(&self, name: &'static str, #[ctx] ctx: &mut Ctx<Self>) -> () {
        ctx.cancel_reminder(name);
    }

    #[call]
    pub fn close(&self, #[ctx] ctx: &mut Ctx<Self>) -> () {
        ctx.forget();
    }
}

/// Each opens with 100.
pub fn accounts(engine: &EngineHandle, store: &Store) -> Entities<Account> {
    let open = |me: qb_runtime::Entity<Account>| Account {
        balance: 100,
        accounts: me.entities(),
    };
    engine
        .entities("accounts")
        .store(store)
        .start(open)
        .unwrap()
}
