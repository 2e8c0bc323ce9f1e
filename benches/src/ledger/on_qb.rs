//! The ledger as durable entities. A payment is done when its credit, too, is on disk.

use std::time::Duration;
use std::vec;

use anyhow::Result;
use qb_runtime::prelude::*;
use qb_runtime::{AskError, Durable, Entities, Entity, Handles, Store};
use serde::{Deserialize, Serialize};

use super::payments::{ENTITIES, IN_FLIGHT, OPENING, Payment, Payments};
use crate::work::{Race, Total};

#[event(reply = ())]
pub struct Open;

#[event(wire = "pay", reply = ())]
#[derive(Serialize, Deserialize)]
pub struct Pay {
    to: u64,
    amount: u64,
}

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

pub trait Account: Durable + Handles<Open> + Handles<Pay> {
    fn new(me: Entity<Self>, teller: Addr<Teller<Self>>) -> Self;
}

macro_rules! account {
    ($name:ident, $($index:tt)*) => {
        #[actor]
        pub struct $name {
            balance: u64,
            accounts: Entities<Self>,
            teller: Addr<Teller<Self>>,
        }

        impl Account for $name {
            fn new(me: Entity<Self>, teller: Addr<Teller<Self>>) -> Self {
                Self { balance: 0, accounts: me.entities(), teller }
            }
        }

        #[actor(durable = self.balance)]
        impl $name {
            #[on]
            fn open(&mut self, _: Open) {
                self.balance = OPENING;
            }

            #[on]
            fn pay(&mut self, Pay { to, amount }: Pay, ctx: &mut Ctx<Self>) {
                self.balance -= amount;
                ctx.send_durably(&self.accounts.get(to), Credit(amount));
            }

            /// Like any output, the notice waits for the commit.
            #[on]
            fn credit(&mut self, Credit(amount): Credit) {
                self.balance += amount;
                self.teller.credited();
            }

            $($index)*
        }
    };
}

account!(Plain,);
account!(
    Indexed,
    #[index]
    fn balance(&self) -> Option<u64> {
        Some(self.balance)
    }
);

#[derive(Clone, Copy, PartialEq)]
pub enum Ids {
    None,
    OnEach,
}

#[actor]
pub struct Teller<A: Account> {
    accounts: Entities<A>,
    unsent: vec::IntoIter<Payment>,
    ids: Ids,
    /// Of answers and credits.
    done: Total,
}

#[actor]
impl<A: Account> Teller<A> {
    #[call]
    fn pay_next(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        let Some(Payment { from, to, amount }) = self.unsent.next() else {
            return;
        };
        let payment = self.accounts.get(from as u64).ask(Pay {
            to: to as u64,
            amount,
        });
        match self.ids {
            Ids::None => payment.on_reply(ctx, Self::paid),
            // Clients choose random ids.
            Ids::OnEach => payment
                .once(&format!("{:032x}", fastrand::u128(..)))
                .on_reply(ctx, Self::paid),
        }
    }

    fn paid(&mut self, answer: Result<(), AskError>, ctx: &mut Ctx<Self>) {
        answer.expect("the payment is made");
        self.done.add(1);
        self.pay_next(ctx);
    }

    #[call]
    fn credited(&mut self) {
        self.done.add(1);
    }
}

pub fn run<A: Account>(
    store: &Store,
    payments: &Payments,
    in_flight: usize,
    ids: Ids,
) -> Result<Duration> {
    let race = Race::new(1);
    let on_failure = race.clone();
    // The other CPU is the store's.
    let engine = Engine::builder()
        .cores(1)
        .on_failure(move |failure| on_failure.abandon(failure))
        .start()?;
    let slot = engine.reserve();
    let teller = slot.addr();
    let accounts = engine
        .entities(ENTITIES)
        .store(store)
        .start(move |me| A::new(me, teller))?;
    let keys: Vec<_> = (0..payments.accounts as u64).collect();
    for keys in keys.chunks(IN_FLIGHT) {
        ask::all(keys.iter().map(|&key| accounts.get(key).ask(Open))).wait()?;
    }
    let value = Teller {
        accounts,
        unsent: payments.list.clone().into_iter(),
        ids,
        done: Total::new(2 * payments.list.len() as u64, &race),
    };
    slot.spawn(|| value).started().wait()?;

    race.start();
    (0..in_flight).for_each(|_| teller.pay_next());
    let elapsed = race.wait()?.elapsed;
    engine.shutdown().into_result()?;
    Ok(elapsed)
}
