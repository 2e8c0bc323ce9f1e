//! The flow of the `report` example written by hand, with an actor of our own for each request.
//!
//! Write one like it when a request needs more than an aggregator does, such as a dialogue in steps.

mod generator;
mod job;

use std::time::Duration;

use generator::Generator;
use job::{ReportJob, Team};
use qb::forecast::{Calculator, GenerateReport, Plotter, Renderer, Series};
use qb_runtime::BoxError;
use qb_runtime::prelude::*;

fn main() -> Result<(), BoxError> {
    let engine = Engine::builder().cores(2).start()?;
    let plotter = engine.spawn_on(1, Plotter::default);
    let team = Team {
        calculator: engine.spawn_on(0, || Calculator).recipient(),
        plotter: plotter.recipient(),
        renderer: engine.spawn_on(0, || Renderer).recipient(),
        timeout: Duration::from_secs(10),
    };
    let generator = engine.spawn(Generator::new(move |series, reply| {
        ReportJob::new(team, series, reply)
    }));

    let series = Series::new("orders", vec![10.0, 20.0, 30.0, 40.0, 50.0])?;
    println!(
        "{}\n",
        generator.ask(GenerateReport(series.clone())).wait()?
    );

    plotter.stop();
    plotter.stopped().wait()?;
    if let Err(error) = generator.ask(GenerateReport(series)).wait() {
        println!("without a plotter: {error}");
    }
    Ok(engine.shutdown().into_result()?)
}
