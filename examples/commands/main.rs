//! The four ways in which one actor deals with an error, from the mildest to the worst.

use qb_runtime::prelude::*;
use qb_runtime::{AskError, BoxError};

/// An outcome that callers expect and act on belongs in the reply's type.
#[event(reply = Result<u64, Shortfall>)]
struct Withdraw(u64);

struct Shortfall(u64);

/// A request that makes no sense is refused.
#[event(reply = u64)]
struct Deposit(u64);

/// An account that someone tampers with stops itself.
#[event(reply = u64)]
struct Reveal {
    pin: u16,
}

/// Its handler has a bug: it divides by zero.
#[event(reply = u64)]
struct ShareAmong(u64);

#[actor]
struct Account {
    balance: u64,
    pin: u16,
}

#[actor]
impl Account {
    fn open() -> Self {
        Self {
            balance: 100,
            pin: 1234,
        }
    }

    #[on]
    fn withdraw(&mut self, Withdraw(amount): Withdraw) -> Result<u64, Shortfall> {
        if amount > self.balance {
            return Err(Shortfall(amount - self.balance));
        }
        self.balance -= amount;
        Ok(self.balance)
    }

    #[on]
    fn deposit(&mut self, Deposit(amount): Deposit, reply: Reply<u64>) {
        let Some(balance) = self.balance.checked_add(amount) else {
            return reply.fail("no account holds that much");
        };
        self.balance = balance;
        reply.send(balance);
    }

    #[on]
    fn reveal(&mut self, Reveal { pin }: Reveal, reply: Reply<u64>, ctx: &mut Ctx<Self>) {
        if pin == self.pin {
            reply.send(self.balance);
        } else {
            reply.fail("wrong PIN; the account is closed");
            ctx.stop();
        }
    }

    #[on]
    fn share(&self, ShareAmong(people): ShareAmong) -> u64 {
        self.balance / people
    }
}

fn show(command: &str, answer: Result<u64, AskError>) {
    match answer {
        Ok(amount) => println!("  {command}: {amount}"),
        Err(error) => println!("  {command}: [{:?}] {error}", error.kind()),
    }
}

fn main() -> Result<(), BoxError> {
    let engine = Engine::builder().cores(2).start()?;
    let account = engine.spawn_on(0, Account::open);

    println!("A status in the reply");
    for amount in [30, 500] {
        match account.ask(Withdraw(amount)).wait()? {
            Ok(balance) => println!("  withdraw {amount}: {balance} left"),
            Err(Shortfall(missing)) => println!("  withdraw {amount}: {missing} short"),
        }
    }

    println!("A refusal, after which the actor lives on");
    show("deposit too much", account.ask(Deposit(u64::MAX)).wait());
    show("deposit 5", account.ask(Deposit(5)).wait());

    println!("An actor that stops itself");
    show("guess the PIN", account.ask(Reveal { pin: 0 }).wait());
    println!("  exit: {}", account.stopped().wait()?);
    show("deposit 5", account.ask(Deposit(5)).wait());

    println!("A panic, which stops core 1 while core 0 goes on");
    let elsewhere = engine.spawn_on(0, Account::open);
    let neighbour = engine.spawn_on(1, Account::open);
    let buggy = engine.spawn_on(1, Account::open);
    show("share among 0", buggy.ask(ShareAmong(0)).wait());
    show("deposit 5 on core 1", neighbour.ask(Deposit(5)).wait());
    show("deposit 5 on core 0", elsewhere.ask(Deposit(5)).wait());

    let report = engine.shutdown();
    println!("has_error: {}", report.has_error());
    for failure in report.failures() {
        println!("  {failure}");
    }
    Ok(())
}
