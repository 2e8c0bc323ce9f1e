//! Every service answers in order. So one task can await the parts of all requests in turn, and
//! another all the reports, which saves a task for each request.

use std::collections::VecDeque;

use anyhow::Result;
use tokio::sync::oneshot::{Receiver, Sender};

use super::guarded::{Address, mailbox, spawn};
use super::{Cores, answer, answered};
use crate::work::race::Outcome;
use crate::work::report::{IN_FLIGHT, calculate, plot, render};
use crate::work::{Job, Requests};

/// A request and its asker.
type Asked<Request> = (Request, Sender<u64>);

/// The parts of a report, on their way.
type Parts = (Receiver<u64>, Receiver<u64>);

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let calculator = service(cores, job.core(1), job, calculate);
    let plotter = service(cores, job.core(1), job, plot);
    let renderer = service(cores, 0, job, |(parameters, trajectory)| {
        render(parameters, trajectory)
    });

    let (joiner, mut joins) = mailbox::<Asked<Parts>>(job);
    spawn(cores, 0, job, async move {
        let mut batch = Vec::new();
        while joins.recv_many(&mut batch).await > 0 {
            for ((parameters, trajectory), asker) in batch.drain(..) {
                let parts = (answered(parameters).await, answered(trajectory).await);
                renderer.tell((parts, asker));
            }
        }
    });

    let (generator, requests) = mailbox::<Asked<u64>>(job);
    let generate = move |(request, asker)| {
        let parameters = calculator.ask(|asker| (request, asker));
        let trajectory = plotter.ask(|asker| (request, asker));
        joiner.tell(((parameters, trajectory), asker));
    };
    spawn(cores, 0, job, requests.for_each(generate));
    cores.settle();

    spawn(
        cores,
        0,
        job,
        client(Requests::new(job.units, &job.race), generator),
    );
    job.race.wait()
}

fn service<Request: Send + 'static>(
    cores: &Cores,
    core: usize,
    job: &Job,
    serve: impl Fn(Request) -> u64 + Send + 'static,
) -> Address<Asked<Request>> {
    let (address, requests) = mailbox(job);
    let handle = move |(request, asker)| answer(asker, serve(request));
    spawn(cores, core, job, requests.for_each(handle));
    address
}

async fn client(mut requests: Requests, generator: Address<Asked<u64>>) {
    let ask = |request| generator.ask(|asker| (request, asker));
    let mut reports: VecDeque<_> = requests.start(IN_FLIGHT).map(ask).collect();
    while let Some(report) = reports.pop_front() {
        if let Some(next) = requests.answered(answered(report).await) {
            reports.push_back(ask(next));
        }
    }
}
