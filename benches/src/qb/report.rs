use anyhow::Result;
use qb_runtime::prelude::*;

use super::{settle, spawn_guarded};
use crate::work::report::{IN_FLIGHT, calculate, plot, render};
use crate::work::{Job, Requests};

#[event(reply = u64)]
struct Generate(u64);

#[event(reply = u64)]
struct Calculate(u64);

#[event(reply = u64)]
struct Plot(u64);

#[event(reply = u64)]
struct Render(u64, u64);

#[actor]
struct Client {
    requests: Requests,
    generator: Addr<Generator>,
}

#[actor]
impl Client {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        for request in self.requests.start(IN_FLIGHT) {
            self.request(request, ctx);
        }
    }

    fn request(&self, request: u64, ctx: &mut Ctx<Self>) {
        self.generator
            .ask(Generate(request))
            .on_reply(ctx, |client, report, ctx| {
                if let Some(next) = client
                    .requests
                    .answered(report.expect("the generator answers"))
                {
                    client.request(next, ctx);
                }
            });
    }
}

#[actor(aggregate)]
struct Parts {
    parameters: u64,
    trajectory: u64,
}

#[actor]
struct Generator {
    calculator: Addr<Service>,
    plotter: Addr<Service>,
    renderer: Addr<Service>,
}

#[actor]
impl Generator {
    #[on]
    fn generate(&self, Generate(request): Generate) -> impl Ask<Reply = u64> {
        let renderer = self.renderer;
        Parts::gather()
            .parameters(self.calculator.ask(Calculate(request)))
            .trajectory(self.plotter.ask(Plot(request)))
            .and_ask(move |parts| renderer.ask(Render(parts.parameters, parts.trajectory)))
    }
}

/// The calculator, the plotter or the renderer.
#[actor]
struct Service;

#[actor]
impl Service {
    #[on]
    fn calculate(&self, Calculate(request): Calculate) -> u64 {
        calculate(request)
    }

    #[on]
    fn plot(&self, Plot(request): Plot) -> u64 {
        plot(request)
    }

    #[on]
    fn render(&self, Render(parameters, trajectory): Render) -> u64 {
        render(parameters, trajectory)
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let services =
        [1, 1, 0].map(|core| spawn_guarded(engine.reserve_on(job.core(core)), job, || Service));
    settle(&services)?;
    let [calculator, plotter, renderer] = services;
    let generator = spawn_guarded(engine.reserve_on(0), job, move || Generator {
        calculator,
        plotter,
        renderer,
    });
    generator.started().wait()?;
    let (units, race) = (job.units, job.race.clone());
    spawn_guarded(engine.reserve_on(0), job, move || Client {
        requests: Requests::new(units, &race),
        generator,
    });
    Ok(())
}
