use std::sync::Arc;

use ractor::{ActorRef, RpcReplyPort};

use super::wiring::{Behaviour, answer, ask, reserve, spawn, spawn_reserved, tell};
use crate::work::bank::{ACCOUNTS, Ledger, Transfer, transfer};
use crate::work::{Job, Total, Workload};

enum ToTeller {
    Open(Job),
    Settled(u64),
}

enum ToAccount {
    Transfer(Transfer),
    Credit(u64, RpcReplyPort<u64>),
}

struct Teller {
    receipts: Total,
    accounts: Arc<[ActorRef<ToAccount>]>,
}

impl Behaviour for Teller {
    type Message = ToTeller;

    async fn handle(&mut self, message: ToTeller, _: ActorRef<ToTeller>) {
        match message {
            ToTeller::Open(job) => {
                job.race.start();
                for (from, transfer) in (1..=job.units).map(transfer) {
                    tell(&self.accounts[from], ToAccount::Transfer(transfer));
                }
            }
            ToTeller::Settled(receipt) => self.receipts.add(receipt),
        }
    }
}

struct Account {
    ledger: Ledger,
    accounts: Arc<[ActorRef<ToAccount>]>,
    teller: ActorRef<ToTeller>,
    awaits: bool,
}

impl Behaviour for Account {
    type Message = ToAccount;

    async fn handle(&mut self, message: ToAccount, _: ActorRef<ToAccount>) {
        match message {
            ToAccount::Transfer(Transfer { to, amount }) => {
                self.ledger.debit(amount);
                let receipt = ask(&self.accounts[to], move |port| {
                    ToAccount::Credit(amount, port)
                });
                if self.awaits {
                    tell(&self.teller, ToTeller::Settled(receipt.await));
                } else {
                    let teller = self.teller.clone();
                    tokio::spawn(async move { tell(&teller, ToTeller::Settled(receipt.await)) });
                }
            }
            ToAccount::Credit(amount, port) => answer(port, self.ledger.credit(amount)),
        }
    }
}

pub async fn start(job: &Job) {
    let (accounts, reserved): (Vec<_>, Vec<_>) =
        (0..ACCOUNTS).map(|_| reserve::<Account>()).unzip();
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
    tell(&teller, ToTeller::Open(job.clone()));
}
