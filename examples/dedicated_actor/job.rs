//! The actor that lives for one request: what `#[actor(aggregate)]` saves you from writing.

use std::mem;
use std::time::Duration;

use qb::forecast::{Calculate, Parameters, Plot, Render, Report, ReportParts, Series, Trajectory};
use qb_runtime::prelude::*;
use qb_runtime::{AskError, Unhandled};

/// Whom a job asks, and how long it waits for them.
#[derive(Clone, Copy)]
pub struct Team {
    pub calculator: Recipient<Calculate>,
    pub plotter: Recipient<Plot>,
    pub renderer: Recipient<Render>,
    pub timeout: Duration,
}

#[event]
#[derive(Clone)]
pub struct Calculated(pub Result<Parameters, AskError>);

#[event]
struct Plotted(Result<Trajectory, AskError>);

#[event]
struct Rendered(Result<Report, AskError>);

#[event]
struct Deadline;

/// What the job still waits for. Each state holds the part that has come.
enum Missing {
    Both,
    Parameters { have: Trajectory },
    Trajectory { have: Parameters },
    Report,
}

impl Missing {
    fn name(&self) -> &'static str {
        match self {
            Self::Both => "the parameters and the trajectory",
            Self::Parameters { .. } => "the parameters",
            Self::Trajectory { .. } => "the trajectory",
            Self::Report => "the rendered report",
        }
    }
}

#[actor]
pub struct ReportJob {
    team: Team,
    series: Series,
    reply: Option<Reply<Report>>,
    missing: Missing,
}

#[actor(state = self.missing)]
impl ReportJob {
    pub fn new(team: Team, series: Series, reply: Reply<Report>) -> Self {
        Self {
            team,
            series,
            reply: Some(reply),
            missing: Missing::Both,
        }
    }

    /// `send_to` turns each answer into an event for this actor.
    #[on_start]
    fn ask_for_parts(&mut self, ctx: &mut Ctx<Self>) {
        self.team
            .calculator
            .ask(Calculate(self.series.clone()))
            .send_to(ctx.addr(), Calculated);
        self.team
            .plotter
            .ask(Plot(self.series.clone()))
            .send_to(ctx.addr(), Plotted);
        ctx.after(self.team.timeout, Deadline);
    }

    #[on(Missing::Both | Missing::Parameters { .. })]
    fn calculated(&mut self, Calculated(answer): Calculated, ctx: &mut Ctx<Self>) {
        match (answer, mem::replace(&mut self.missing, Missing::Report)) {
            (Ok(parameters), Missing::Parameters { have }) => self.render(parameters, have, ctx),
            (Ok(have), _) => self.missing = Missing::Trajectory { have },
            (Err(error), _) => self.finish(Err(format!("no parameters: {error}")), ctx),
        }
    }

    #[on(Missing::Both | Missing::Trajectory { .. })]
    fn plotted(&mut self, Plotted(answer): Plotted, ctx: &mut Ctx<Self>) {
        match (answer, mem::replace(&mut self.missing, Missing::Report)) {
            (Ok(trajectory), Missing::Trajectory { have }) => self.render(have, trajectory, ctx),
            (Ok(have), _) => self.missing = Missing::Parameters { have },
            (Err(error), _) => self.finish(Err(format!("no trajectory: {error}")), ctx),
        }
    }

    #[on(Missing::Report)]
    fn rendered(&mut self, Rendered(answer): Rendered, ctx: &mut Ctx<Self>) {
        self.finish(answer.map_err(|error| format!("no report: {error}")), ctx);
    }

    #[on]
    fn give_up(&mut self, _: Deadline, ctx: &mut Ctx<Self>) {
        self.finish(
            Err(format!("timed out waiting for {}", self.missing.name())),
            ctx,
        );
    }

    /// The default case: an event that this state has no use for, such as a part given twice.
    #[on_unhandled]
    fn unexpected(&mut self, event: Unhandled, ctx: &mut Ctx<Self>) {
        let problem = format!(
            "got {} while waiting for {}",
            event.name(),
            self.missing.name()
        );
        self.finish(Err(problem), ctx);
    }

    fn render(&self, parameters: Parameters, trajectory: Trajectory, ctx: &mut Ctx<Self>) {
        let name = self.series.name().to_owned();
        let parts = ReportParts {
            parameters,
            trajectory,
        };
        self.team
            .renderer
            .ask(Render { name, parts })
            .send_to(ctx.addr(), Rendered);
    }

    /// Stopping also ends the deadline and any ask that is still open.
    fn finish(&mut self, outcome: Result<Report, String>, ctx: &mut Ctx<Self>) {
        if let Some(reply) = self.reply.take() {
            match outcome {
                Ok(report) => reply.send(report),
                Err(problem) => reply.fail(problem),
            }
        }
        ctx.stop();
    }
}
