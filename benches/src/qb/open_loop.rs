use anyhow::Result;
use qb_runtime::prelude::*;

use crate::work::Job;
use crate::work::open_loop::{load, serve};

#[event(reply = u64)]
struct Serve(u64);

#[actor]
struct Service;

#[actor]
impl Service {
    #[on]
    fn serve(&self, Serve(number): Serve) -> u64 {
        serve(number)
    }
}

pub fn run(engine: &Engine, job: &Job) -> Result<()> {
    let service = engine.spawn(Service);
    service.started().wait()?;
    load(job, move |number| async move {
        let answer = service.ask(Serve(number)).await;
        answer.expect("the service answers")
    })
}
