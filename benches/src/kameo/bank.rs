use std::sync::Arc;

use kameo::prelude::*;

use super::wiring::{reserve, spawn, spawn_reserved, tell};
use crate::work::bank::{ACCOUNTS, Ledger, Transfer, transfer};
use crate::work::{Job, Total, Workload};

struct Open(Job);
struct Credit(u64);
struct Settled(u64);

#[derive(Actor)]
struct Teller {
    receipts: Total,
    accounts: Arc<[ActorRef<Account>]>,
}

#[derive(Actor)]
struct Account {
    ledger: Ledger,
    accounts: Arc<[ActorRef<Account>]>,
    teller: ActorRef<Teller>,
    awaits: bool,
}

impl Message<Open> for Teller {
    type Reply = ();

    async fn handle(&mut self, Open(job): Open, _: &mut Context<Self, ()>) {
        job.race.start();
        for (from, transfer) in (1..=job.units).map(transfer) {
            tell(&self.accounts[from], transfer);
        }
    }
}

impl Message<Settled> for Teller {
    type Reply = ();

    async fn handle(&mut self, Settled(receipt): Settled, _: &mut Context<Self, ()>) {
        self.receipts.add(receipt);
    }
}

impl Message<Transfer> for Account {
    type Reply = ();

    async fn handle(&mut self, Transfer { to, amount }: Transfer, _: &mut Context<Self, ()>) {
        self.ledger.debit(amount);
        let credit = self.accounts[to].ask(Credit(amount));
        if self.awaits {
            tell(
                &self.teller,
                Settled(credit.try_send().await.expect("the account answers")),
            );
        } else {
            let receipt = credit.try_enqueue().expect("the account is alive");
            let teller = self.teller.clone();
            tokio::spawn(async move {
                tell(
                    &teller,
                    Settled(receipt.await.expect("the account answers")),
                )
            });
        }
    }
}

impl Message<Credit> for Account {
    type Reply = u64;

    async fn handle(&mut self, Credit(amount): Credit, _: &mut Context<Self, u64>) -> u64 {
        self.ledger.credit(amount)
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let (accounts, reserved): (Vec<_>, Vec<_>) = (0..ACCOUNTS).map(|_| reserve()).unzip();
    let accounts: Arc<[_]> = accounts.into();
    let receipts = Total::new(job.units, &job.race);
    let teller = spawn(Teller {
        receipts,
        accounts: accounts.clone(),
    })
    .await;
    for (index, reserved) in reserved.into_iter().enumerate() {
        let account = Account {
            ledger: Ledger::new(index),
            accounts: accounts.clone(),
            teller: teller.clone(),
            awaits: job.workload == Workload::BankAsync,
        };
        spawn_reserved(reserved, account).await;
    }
    tell(&teller, Open(job.clone()));
    teller
}
