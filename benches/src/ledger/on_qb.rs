//! The ledger as durable entities. A payment is done when its credit, too, is on disk.

use std::time::Duration;
use std::vec;

use anyhow::Result;
use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity, Store};
use serde::{Deserialize, Serialize};

use super::payments::{ENTITIES, IN_FLIGHT, OPENING, Payment, Payments};
use crate::work::{Race, Total};

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

#[actor]
struct Account {
    balance: u64,
    accounts: Entities<Account>,
    teller: Addr<Teller>,
}

#[actor(durable = self.balance)]
impl Account {
    #[call]
    fn open(&mut self) -> () {
        self.balance = OPENING;
    }

    #[call]
    fn pay(&mut self, to: u64, amount: u64, #[ctx] ctx: &mut Ctx<Self>) -> () {
        self.balance -= amount;
        ctx.send_durably(&self.accounts.get(to), Credit(amount));
    }

    /// Like any output, the notice waits for the commit.
    #[on]
    fn credit(&mut self, Credit(amount): Credit) {
        self.balance += amount;
        self.teller.credited();
    }
}

#[actor]
struct Teller {
    accounts: Entities<Account>,
    unsent: vec::IntoIter<Payment>,
    /// Of answers and credits.
    done: Total,
}

#[actor]
impl Teller {
    #[call]
    fn pay_next(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        let Some(Payment { from, to, amount }) = self.unsent.next() else {
            return;
        };
        let payment = self.accounts.get(from as u64).pay(to as u64, amount);
        payment.on_reply(ctx, |teller, answer, ctx| {
            answer.expect("the payment is made");
            teller.done.add(1);
            teller.pay_next(ctx);
        });
    }

    #[call]
    fn credited(&mut self) {
        self.done.add(1);
    }
}

pub fn run(store: &Store, payments: &Payments, in_flight: usize) -> Result<Duration> {
    let race = Race::new(1);
    let on_failure = race.clone();
    // The other CPU is the store's.
    let engine = Engine::builder()
        .cores(1)
        .on_failure(move |failure| on_failure.abandon(failure))
        .start()?;
    let slot = engine.reserve();
    let teller = slot.addr();
    let account = move |me: Entity<Account>| Account {
        balance: 0,
        accounts: me.entities(),
        teller,
    };
    let accounts = engine.entities(ENTITIES).store(store).start(account)?;
    let keys: Vec<_> = (0..payments.accounts as u64).collect();
    for keys in keys.chunks(IN_FLIGHT) {
        ask::all(keys.iter().map(|&key| accounts.get(key).open())).wait()?;
    }
    let value = Teller {
        accounts,
        unsent: payments.list.clone().into_iter(),
        done: Total::new(2 * payments.list.len() as u64, &race),
    };
    slot.spawn(|| value).started().wait()?;

    race.start();
    (0..in_flight).for_each(|_| teller.pay_next());
    let elapsed = race.wait()?.elapsed;
    engine.shutdown().into_result()?;
    Ok(elapsed)
}
