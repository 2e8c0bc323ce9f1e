use kameo::prelude::*;

use super::wiring::spawn;
use crate::on_tokio::reports::request_reports;
use crate::work::Job;
use crate::work::report::{calculate, plot, render};

struct Generate(u64);
struct Calculate(u64);
struct Plot(u64);
struct Render(u64, u64);

#[derive(Actor)]
struct Generator {
    calculator: ActorRef<Service>,
    plotter: ActorRef<Service>,
    renderer: ActorRef<Service>,
}

/// The calculator, the plotter or the renderer.
#[derive(Actor)]
struct Service;

impl Message<Generate> for Generator {
    type Reply = DelegatedReply<u64>;

    async fn handle(
        &mut self,
        Generate(request): Generate,
        ctx: &mut Context<Self, Self::Reply>,
    ) -> Self::Reply {
        // Both are sent here, so awaiting them in turn is a join.
        let parameters = self
            .calculator
            .ask(Calculate(request))
            .try_enqueue()
            .expect("it is alive");
        let trajectory = self
            .plotter
            .ask(Plot(request))
            .try_enqueue()
            .expect("it is alive");
        let renderer = self.renderer.clone();
        ctx.spawn(async move {
            let parameters = parameters.await.expect("the calculator answers");
            let trajectory = trajectory.await.expect("the plotter answers");
            let report = renderer.ask(Render(parameters, trajectory)).try_send();
            report.await.expect("the renderer answers")
        })
    }
}

impl Message<Calculate> for Service {
    type Reply = u64;

    async fn handle(&mut self, Calculate(request): Calculate, _: &mut Context<Self, u64>) -> u64 {
        calculate(request)
    }
}

impl Message<Plot> for Service {
    type Reply = u64;

    async fn handle(&mut self, Plot(request): Plot, _: &mut Context<Self, u64>) -> u64 {
        plot(request)
    }
}

impl Message<Render> for Service {
    type Reply = u64;

    async fn handle(&mut self, parts: Render, _: &mut Context<Self, u64>) -> u64 {
        render(parts.0, parts.1)
    }
}

pub async fn start(job: &Job) {
    let generator = spawn(Generator {
        calculator: spawn(Service).await,
        plotter: spawn(Service).await,
        renderer: spawn(Service).await,
    })
    .await;
    tokio::spawn(request_reports(job.clone(), move |request| {
        let report = generator
            .ask(Generate(request))
            .try_enqueue()
            .expect("it is alive");
        async { report.await.expect("the generator answers") }
    }));
}
