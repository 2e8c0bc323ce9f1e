use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::on_tokio::reports::request_reports;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::report::{calculate, plot, render};

struct Generate(u64);
struct Calculate(u64);
struct Plot(u64);
struct Render(u64, u64);

struct Generator {
    calculator: Addr<Service>,
    plotter: Addr<Service>,
    renderer: Addr<Service>,
}

/// The calculator, the plotter or the renderer.
struct Service;

declare!(actors: Generator, Service; Generate => u64, Calculate => u64, Plot => u64, Render => u64);

impl Handler<Generate> for Generator {
    type Result = ResponseFuture<u64>;

    fn handle(&mut self, Generate(request): Generate, _: &mut Context<Self>) -> Self::Result {
        // Both are sent here, so awaiting them in turn is a join.
        let parameters = self.calculator.send(Calculate(request));
        let trajectory = self.plotter.send(Plot(request));
        let renderer = self.renderer.clone();
        Box::pin(async move {
            let parameters = parameters.await.expect("the calculator answers");
            let trajectory = trajectory.await.expect("the plotter answers");
            renderer
                .send(Render(parameters, trajectory))
                .await
                .expect("the renderer answers")
        })
    }
}

impl Handler<Calculate> for Service {
    type Result = u64;

    fn handle(&mut self, Calculate(request): Calculate, _: &mut Context<Self>) -> u64 {
        calculate(request)
    }
}

impl Handler<Plot> for Service {
    type Result = u64;

    fn handle(&mut self, Plot(request): Plot, _: &mut Context<Self>) -> u64 {
        plot(request)
    }
}

impl Handler<Render> for Service {
    type Result = u64;

    fn handle(&mut self, Render(parameters, trajectory): Render, _: &mut Context<Self>) -> u64 {
        render(parameters, trajectory)
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let [calculator, plotter, renderer] =
        [1, 1, 0].map(|core| arbiters.spawn(job.core(core), Service));
    let generator = arbiters.spawn(
        0,
        Generator {
            calculator,
            plotter,
            renderer,
        },
    );
    arbiters.settle();
    arbiters
        .handle(0)
        .spawn(request_reports(job.clone(), move |request| {
            let report = generator.send(Generate(request));
            async { report.await.expect("the generator answers") }
        }));
    job.race.wait()
}
