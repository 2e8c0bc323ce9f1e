use std::rc::Rc;

use stakker::{Actor, CX, Ret, Stakker, actor, actor_new, call, ret, ret_nop, ret_some_to};

use super::drain;
use crate::work::bank::{ACCOUNTS, Ledger, Transfer, transfer};
use crate::work::{Job, Total};

type Accounts = Rc<[Actor<Account>]>;

struct Teller {
    receipts: Total,
    accounts: Accounts,
}

impl Teller {
    fn init(_: CX![], receipts: Total, accounts: Accounts) -> Option<Self> {
        Some(Self { receipts, accounts })
    }

    fn open(&mut self, _: CX![], job: Job) {
        job.race.start();
        for (from, transfer) in (1..=job.units).map(transfer) {
            call!([self.accounts[from]], transfer(transfer));
        }
    }

    fn settled(&mut self, _: CX![], receipt: u64) {
        self.receipts.add(receipt);
    }
}

struct Account {
    ledger: Ledger,
    accounts: Accounts,
    teller: Actor<Teller>,
}

impl Account {
    fn init(_: CX![], ledger: Ledger, accounts: Accounts, teller: Actor<Teller>) -> Option<Self> {
        Some(Self {
            ledger,
            accounts,
            teller,
        })
    }

    fn transfer(&mut self, cx: CX![], Transfer { to, amount }: Transfer) {
        self.ledger.debit(amount);
        let reply = ret_some_to!([cx], credited() as (u64));
        call!([self.accounts[to]], credit(amount, reply));
    }

    fn credit(&mut self, _: CX![], amount: u64, reply: Ret<u64>) {
        ret!([reply], self.ledger.credit(amount));
    }

    fn credited(&mut self, _: CX![], receipt: u64) {
        call!([self.teller], settled(receipt));
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let owners: Vec<_> = (0..ACCOUNTS)
        .map(|_| actor_new!(stakker, Account, ret_nop!()))
        .collect();
    let accounts: Accounts = owners.iter().map(|owner| Actor::clone(owner)).collect();
    let receipts = Total::new(job.units, &job.race);
    let teller = actor!(
        stakker,
        Teller::init(receipts, accounts.clone()),
        ret_nop!()
    );
    for (index, account) in accounts.iter().enumerate() {
        call!(
            [account],
            Account::init(Ledger::new(index), accounts.clone(), teller.clone())
        );
    }
    call!([teller], open(job.clone()));
    drain(stakker);
}
