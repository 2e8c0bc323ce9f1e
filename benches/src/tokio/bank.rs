use std::sync::Arc;

use anyhow::Result;
use tokio::sync::oneshot;

use super::guarded::{Address, Mailbox, mailbox, spawn};
use super::{Cores, Scheduler, answer, answered};
use crate::work::bank::{ACCOUNTS, Ledger, Transfer, transfer};
use crate::work::race::Outcome;
use crate::work::{Job, Total, Workload};

enum Message {
    Transfer(Transfer),
    Credit(u64, oneshot::Sender<u64>),
}

struct Account {
    ledger: Ledger,
    accounts: Arc<[Address<Message>]>,
    teller: Address<u64>,
    awaits: bool,
    scheduler: Scheduler,
}

impl Account {
    async fn live(mut self, mut mailbox: Mailbox<Message>) {
        let mut batch = Vec::new();
        while mailbox.recv_many(&mut batch).await > 0 {
            for message in batch.drain(..) {
                match message {
                    Message::Transfer(transfer) => self.transfer(transfer).await,
                    Message::Credit(amount, asker) => answer(asker, self.ledger.credit(amount)),
                }
            }
        }
    }

    async fn transfer(&mut self, Transfer { to, amount }: Transfer) {
        self.ledger.debit(amount);
        let receipt = self.accounts[to].ask(|asker| Message::Credit(amount, asker));
        if self.awaits {
            self.teller.tell(answered(receipt).await);
        } else {
            let teller = self.teller.clone();
            self.scheduler
                .spawn(async move { teller.tell(answered(receipt).await) });
        }
    }
}

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (accounts, mailboxes): (Vec<_>, Vec<_>) = (0..ACCOUNTS).map(|_| mailbox(job)).unzip();
    let accounts: Arc<[_]> = accounts.into();
    let (teller, receipts) = mailbox(job);
    for (index, mailbox) in mailboxes.into_iter().enumerate() {
        let account = Account {
            ledger: Ledger::new(index),
            accounts: accounts.clone(),
            teller: teller.clone(),
            awaits: job.workload == Workload::BankAsync,
            scheduler: cores.scheduler,
        };
        spawn(cores, job.core(index), job, account.live(mailbox));
    }
    cores.settle();
    let Job { units, race, .. } = job.clone();
    spawn(cores, 0, job, async move {
        race.start();
        for (from, transfer) in (1..=units).map(transfer) {
            accounts[from].tell(Message::Transfer(transfer));
        }
        let mut total = Total::new(units, &race);
        receipts.for_each(|receipt| total.add(receipt)).await;
    });
    job.race.wait()
}
