use std::sync::Arc;

use anyhow::Result;
use qb_runtime::prelude::*;

use super::{settle, spawn_guarded};
use crate::work::bank::{self, ACCOUNTS, Ledger};
use crate::work::report::IN_FLIGHT;
use crate::work::{Job, Requests, Workload};

#[event]
struct Open {
    in_flight: u64,
}

#[event]
struct Transfer(bank::Transfer);

#[event]
struct AwaitedTransfer(bank::Transfer);

#[event(reply = u64)]
struct Credit(u64);

#[event]
struct Settled(u64);

#[actor]
struct Teller {
    transfers: Requests,
    accounts: Arc<[Addr<Account>]>,
    awaited: bool,
}

#[actor]
impl Teller {
    #[on]
    fn open(&mut self, Open { in_flight }: Open) {
        for number in self.transfers.start(in_flight) {
            self.order(number);
        }
    }

    #[on]
    fn settled(&mut self, Settled(receipt): Settled) {
        if let Some(number) = self.transfers.answered(receipt) {
            self.order(number);
        }
    }

    fn order(&self, number: u64) {
        let (from, transfer) = bank::transfer(number);
        if self.awaited {
            self.accounts[from].send(AwaitedTransfer(transfer));
        } else {
            self.accounts[from].send(Transfer(transfer));
        }
    }
}

#[actor]
struct Account {
    ledger: Ledger,
    accounts: Arc<[Addr<Account>]>,
    teller: Addr<Teller>,
}

#[actor]
impl Account {
    #[on]
    fn transfer(&mut self, Transfer(transfer): Transfer, ctx: &mut Ctx<Self>) {
        self.ledger.debit(transfer.amount);
        let credit = self.accounts[transfer.to].ask(Credit(transfer.amount));
        credit.on_reply(ctx, |account, receipt, _| {
            account
                .teller
                .send(Settled(receipt.expect("the account answers")));
        });
    }

    #[on]
    async fn awaited_transfer(&mut self, AwaitedTransfer(transfer): AwaitedTransfer) {
        self.ledger.debit(transfer.amount);
        let receipt = self.accounts[transfer.to]
            .ask(Credit(transfer.amount))
            .await;
        self.teller
            .send(Settled(receipt.expect("the account answers")));
    }

    #[on]
    fn credit(&mut self, Credit(amount): Credit) -> u64 {
        self.ledger.credit(amount)
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let slots: Vec<_> = (0..ACCOUNTS)
        .map(|index| engine.reserve_on::<Account>(job.core(index)))
        .collect();
    let accounts: Arc<[_]> = slots.iter().map(|slot| slot.addr()).collect();
    let (own_job, own_accounts) = (job.clone(), accounts.clone());
    let teller = spawn_guarded(engine.reserve_on(0), job, move || Teller {
        transfers: Requests::new(own_job.units, &own_job.race),
        accounts: own_accounts.clone(),
        awaited: own_job.workload == Workload::BankAsync,
    });
    for (index, slot) in slots.into_iter().enumerate() {
        let accounts = accounts.clone();
        spawn_guarded(slot, job, move || Account {
            ledger: Ledger::new(index),
            accounts: accounts.clone(),
            teller,
        });
    }
    settle(&accounts)?;
    let in_flight = if job.workload == Workload::BankSteady {
        IN_FLIGHT
    } else {
        job.units
    };
    teller.send(Open { in_flight });
    Ok(())
}
