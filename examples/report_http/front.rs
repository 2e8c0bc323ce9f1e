//! The actor that takes the requests, and keeps a slow or broken plotter from taking the service with it.

use std::time::Duration;

use qb::forecast::{Calculate, GenerateReport, Plot, Render, Report, ReportParts};
use qb_runtime::Breaker;
use qb_runtime::prelude::*;

#[actor]
pub struct Front {
    pub calculator: Recipient<Calculate>,
    pub plotter: Recipient<Plot>,
    pub renderer: Recipient<Render>,
    pub plotter_breaker: Breaker,
    pub deadline: Duration,
}

#[actor]
impl Front {
    /// The deadline goes with each part, so nobody works on a report that has been given up.
    #[on]
    fn generate(&self, GenerateReport(series): GenerateReport) -> impl Ask<Reply = Report> {
        let renderer = self.renderer;
        let name = series.name().to_owned();
        ReportParts::gather()
            .parameters(self.calculator.ask(Calculate(series.clone())))
            .trajectory(
                self.plotter
                    .ask(Plot(series))
                    .through(&self.plotter_breaker),
            )
            .and_ask(move |parts| renderer.ask(Render { name, parts }))
            .deadline(self.deadline)
    }
}
