use std::time::Duration;

use qb_runtime::prelude::*;

use super::{Calculate, Parameters, Plot, Render, Report, Series, Trajectory};

/// Asks for the report on a series.
#[event(reply = Report)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct GenerateReport(pub Series);

/// What a report is made from. An actor is spawned for each request to collect these.
#[actor(aggregate)]
pub struct ReportParts {
    /// From the calculator.
    pub parameters: Parameters,
    /// From the plotter.
    pub trajectory: Trajectory,
}

/// The front of the service.
///
/// It knows its collaborators only by what they handle, so each may be on any core, in another
/// process, or a test's probe.
#[actor]
#[derive(Clone)]
pub struct ReportGenerator {
    /// Fits the trend.
    pub calculator: Recipient<Calculate>,
    /// Draws the trajectory.
    pub plotter: Recipient<Plot>,
    /// Puts both together.
    pub renderer: Recipient<Render>,
    /// How long a whole report may take.
    pub timeout: Duration,
}

#[actor]
impl ReportGenerator {
    /// Returns at once: the generator is free for the next request while this one is under way.
    #[on]
    fn generate(&self, GenerateReport(series): GenerateReport) -> impl Ask<Reply = Report> {
        let renderer = self.renderer;
        let name = series.name().to_owned();
        ReportParts::gather()
            .parameters(self.calculator.ask(Calculate(series.clone())))
            .trajectory(self.plotter.ask(Plot(series)))
            .and_ask(move |parts| renderer.ask(Render { name, parts }))
            .timeout(self.timeout)
    }
}
