use std::sync::Arc;

use actix::prelude::*;
use anyhow::Result;

use super::arbiters::{Arbiters, reserve};
use super::declare;
use crate::work::bank::{ACCOUNTS, Ledger, Transfer, transfer};
use crate::work::race::Outcome;
use crate::work::{Job, Total, Workload};

struct Open(Job);
struct Credit(u64);
struct Settled(u64);

struct Teller {
    receipts: Total,
    accounts: Arc<[Addr<Account>]>,
}

struct Account {
    ledger: Ledger,
    accounts: Arc<[Addr<Account>]>,
    teller: Addr<Teller>,
    awaits: bool,
}

declare!(actors: Teller, Account; Open => (), Transfer => (), Credit => u64, Settled => ());

impl Handler<Open> for Teller {
    type Result = ();

    fn handle(&mut self, Open(job): Open, _: &mut Context<Self>) {
        job.race.start();
        for (from, transfer) in (1..=job.units).map(transfer) {
            self.accounts[from].do_send(transfer);
        }
    }
}

impl Handler<Settled> for Teller {
    type Result = ();

    fn handle(&mut self, Settled(receipt): Settled, _: &mut Context<Self>) {
        self.receipts.add(receipt);
    }
}

impl Handler<Transfer> for Account {
    type Result = ();

    fn handle(&mut self, Transfer { to, amount }: Transfer, ctx: &mut Context<Self>) {
        self.ledger.debit(amount);
        let settle =
            self.accounts[to]
                .send(Credit(amount))
                .into_actor(self)
                .map(|receipt, account, _| {
                    account
                        .teller
                        .do_send(Settled(receipt.expect("the account answers")));
                });
        if self.awaits {
            ctx.wait(settle);
        } else {
            ctx.spawn(settle);
        }
    }
}

impl Handler<Credit> for Account {
    type Result = u64;

    fn handle(&mut self, Credit(amount): Credit, _: &mut Context<Self>) -> u64 {
        self.ledger.credit(amount)
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let (accounts, mailboxes): (Vec<_>, Vec<_>) = (0..ACCOUNTS).map(|_| reserve()).unzip();
    let accounts: Arc<[_]> = accounts.into();
    let receipts = Total::new(job.units, &job.race);
    let teller = arbiters.spawn(
        0,
        Teller {
            receipts,
            accounts: accounts.clone(),
        },
    );
    for (index, mailbox) in mailboxes.into_iter().enumerate() {
        let account = Account {
            ledger: Ledger::new(index),
            accounts: accounts.clone(),
            teller: teller.clone(),
            awaits: job.workload == Workload::BankAsync,
        };
        arbiters.spawn_reserved(job.core(index), mailbox, account);
    }
    arbiters.settle();
    teller.do_send(Open(job.clone()));
    job.race.wait()
}
