//! Supervision: restarts that recover state, escalation, and a service that degrades.

mod foreman;
mod shop;
mod worker;

use std::time::Duration;

use foreman::Foreman;
use qb_runtime::prelude::*;
use qb_runtime::{BoxError, GiveUp};
use shop::{LoseDatabase, Recommend, Recommender, Shop};
use worker::Job;

fn main() -> Result<(), BoxError> {
    let engine = Engine::builder().cores(2).start()?;
    let foreman = engine.spawn(Foreman::default());

    println!("A worker crashes, hangs and reports a failure, and goes on counting");
    for job in [
        Job::Work,
        Job::Crash,
        Job::Work,
        Job::Hang,
        Job::Work,
        Job::Complain,
        Job::Work,
    ] {
        match foreman.ask(job).wait() {
            Ok(done) => println!("  {job:?}: {done} done"),
            Err(error) => println!("  {job:?}: {:?}", error.kind()),
        }
    }

    println!("A fourth failure is past the limit, and escalates");
    foreman.send(Job::Crash);
    println!("  exit: {}", foreman.stopped().wait()?);

    println!("A shop loses its recommender for good");
    let policy = Restart::on_failure()
        .limit(1, Duration::from_secs(60))
        .give_up(GiveUp::Stop);
    let recommender = engine.supervise(policy, || Recommender);
    let shop = engine.spawn(Shop::new(recommender));
    for outages in 0..3 {
        if outages > 0 {
            // No order holds between this thread and the shop, so it waits for the outage.
            let outage = recommender.ask(LoseDatabase).wait();
            outage.err().ok_or("the recommender did not fail")?;
        }
        println!(
            "  after {outages} outages: {}",
            shop.ask(Recommend("you")).wait()?
        );
    }

    println!("The run's report has only the failure that nobody dealt with");
    for failure in engine.shutdown().failures() {
        println!("  unhandled: {failure}");
    }
    Ok(())
}
