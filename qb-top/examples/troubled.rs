//! An engine with one of each kind of trouble, to try qb-top on.
//!
//! `cargo run -p qb-top --example troubled -- /tmp/qb.sock`, and beside it `cargo run -p qb-top -- /tmp/qb.sock`.

use std::time::{Duration, Instant};
use std::{env, thread};

use qb_runtime::BoxError;
use qb_runtime::prelude::*;

#[event]
#[derive(Clone)]
struct Tick;

#[event]
struct SendReceipt;

#[event]
struct Charge;

#[event]
struct Export;

#[event(reply = ())]
struct Transfer(Addr<Account>);

#[actor]
struct Mailer;

#[actor]
impl Mailer {
    #[on]
    async fn send(&mut self, _: SendReceipt) {
        _ = ask::sleep(Duration::from_secs(2)).await;
    }
}

#[actor]
struct Gateway;

#[actor]
impl Gateway {
    #[on]
    fn charge(&self, _: Charge) -> Result<(), &'static str> {
        Err("certificate expired")
    }
}

#[actor]
struct Exporter;

#[actor]
impl Exporter {
    #[on]
    fn export(&self, _: Export) {
        thread::sleep(Duration::from_secs(20));
    }
}

#[actor]
struct Account;

#[actor]
impl Account {
    #[on]
    async fn transfer(&mut self, Transfer(other): Transfer, ctx: &mut Ctx<Self>) {
        _ = other.ask(Transfer(ctx.addr())).await;
    }
}

#[actor]
struct Shop {
    staff: Option<(Addr<Mailer>, Addr<Gateway>)>,
    ticks: u32,
}

#[actor]
impl Shop {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        let policy = Restart::on_failure().limit(1000, Duration::from_secs(1));
        self.staff = Some((ctx.spawn(Mailer), ctx.supervise(policy, || Gateway)));
        let [alice, bob] =
            ["alice", "bob"].map(|name| ctx.reserve_on(0).name(name).spawn(|| Account));
        alice.send(Transfer(bob));
        ctx.every(Duration::from_millis(7), Tick);
    }

    #[on]
    fn tick(&mut self, _: Tick) {
        let Some((mailer, gateway)) = self.staff else {
            return;
        };
        self.ticks += 1;
        mailer.send(SendReceipt);
        if self.ticks.is_multiple_of(50) {
            gateway.send(Charge);
        }
        // Work that comes in waves.
        let done = Instant::now() + Duration::from_micros(u64::from(self.ticks % 1000) * 5);
        while Instant::now() < done {}
    }
}

fn main() -> Result<(), BoxError> {
    let path = env::args_os()
        .nth(1)
        .ok_or("give the path of the console's socket")?;
    let builder = Engine::builder().cores(2).on_failure(|_| ());
    let engine = builder.console(path).stop_on_signals().start()?;
    engine.spawn_on(0, || Shop {
        staff: None,
        ticks: 0,
    });
    let exporter = engine.spawn_on(1, || Exporter);
    ask::sleep(Duration::from_secs(15)).send_to(exporter, |_| Export);
    Ok(engine.join().into_result()?)
}
