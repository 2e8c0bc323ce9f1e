//! Both ends as actors, each in an engine of its own with one core.

use std::ops::RangeInclusive;

use anyhow::Result;
use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;

use super::{Double, EXPORTED_SUBJECT, Load};

#[actor]
struct Doubler;

#[actor]
impl Doubler {
    #[on]
    fn double(&self, Double(n): Double) -> u64 {
        2 * n
    }
}

/// Answers until these are dropped.
pub fn export(url: &str) -> Result<(Bridge, Engine)> {
    // Two engines in one process would pin their cores to the same CPU.
    let engine = Engine::builder()
        .cores(1)
        .pinning(qb_runtime::Pinning::Off)
        .start()?;
    let bridge = Bridge::connect(&engine, url)?;
    bridge.export::<Double>(EXPORTED_SUBJECT, engine.spawn(Doubler).recipient())?;
    Ok((bridge, engine))
}

pub struct Asker {
    bridge: Bridge,
    engine: Engine,
}

impl Asker {
    pub fn connect(url: &str) -> Result<Self> {
        let engine = Engine::builder().cores(1).start()?;
        Ok(Self {
            bridge: Bridge::connect(&engine, url)?,
            engine,
        })
    }

    /// The sum of the answers.
    pub fn run(&self, load: Load) -> Result<u64> {
        drive(&self.engine, self.bridge.import(load.subject), load)
    }
}

/// Has an actor ask `doubler`, and gives the sum of the answers.
pub fn drive(engine: &Engine, doubler: Recipient<Double>, load: Load) -> Result<u64> {
    let driver = engine.spawn(Driver {
        doubler,
        unasked: 1..=load.requests,
        unanswered: load.requests,
        sum: 0,
        done: None,
    });
    Ok(driver
        .ask(Start {
            in_flight: load.in_flight,
        })
        .wait()?)
}

#[event(reply = u64)]
struct Start {
    in_flight: u64,
}

#[actor]
struct Driver {
    doubler: Recipient<Double>,
    unasked: RangeInclusive<u64>,
    unanswered: u64,
    sum: u64,
    done: Option<Reply<u64>>,
}

#[actor]
impl Driver {
    #[on]
    fn start(&mut self, start: Start, done: Reply<u64>, ctx: &mut Ctx<Self>) {
        self.done = Some(done);
        for _ in 0..start.in_flight {
            self.ask_next(ctx);
        }
    }

    fn ask_next(&mut self, ctx: &mut Ctx<Self>) {
        let Some(n) = self.unasked.next() else { return };
        self.doubler
            .ask(Double(n))
            .on_reply(ctx, |driver, answer, ctx| {
                match answer {
                    Ok(double) => driver.sum += double,
                    Err(error) => return ctx.fail(error),
                }
                driver.unanswered -= 1;
                driver.ask_next(ctx);
                if let Some(done) = driver.done.take_if(|_| driver.unanswered == 0) {
                    done.send(driver.sum);
                    ctx.stop();
                }
            });
    }
}
