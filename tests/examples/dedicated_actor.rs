#[path = "../../examples/dedicated_actor/generator.rs"]
mod generator;
#[path = "../../examples/dedicated_actor/job.rs"]
mod job;

use std::sync::mpsc;
use std::time::Duration;

use generator::Generator;
use job::{Calculated, ReportJob, Team};
use qb::forecast::{
    Calculate, GenerateReport, Parameters, Plot, Renderer, Report, Series, Trajectory,
};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::support::{assert_in_order, run};

const PARAMETERS: Parameters = Parameters {
    slope: 1.0,
    forecast: 3.0,
};
const TIMEOUT: Duration = Duration::from_secs(2);

#[test]
fn prints_a_report_and_then_names_the_missing_part() {
    let example = run("dedicated_actor", &[]);
    assert!(example.status.success(), "{example:?}");
    assert_in_order(
        &example.stdout,
        &[
            "orders: slope +10.00 per step, forecast 60.00\n  50.00 |         *\n",
            "  10.00 | *\n",
            "without a plotter: ",
            "no trajectory: Plot to Plotter (core 1)",
        ],
    );
}

fn request() -> GenerateReport {
    GenerateReport(Series::new("orders", vec![1.0, 2.0]).unwrap())
}

/// A job that has asked for both of its parts.
struct Waiting {
    parameters: Reply<Parameters>,
    trajectory: Reply<Trajectory>,
    outcome: mpsc::Receiver<Result<Report, String>>,
}

fn start_job(sim: &Sim) -> Waiting {
    let (calculator, plotter) = (sim.probe::<Calculate>(), sim.probe::<Plot>());
    let team = Team {
        calculator: calculator.recipient(),
        plotter: plotter.recipient(),
        renderer: sim.spawn(Renderer).recipient(),
        timeout: TIMEOUT,
    };
    let generator = sim.spawn(Generator::new(move |series, reply| {
        ReportJob::new(team, series, reply)
    }));
    let (sender, outcome) = mpsc::channel();
    sim.spawn(Customer(generator.recipient(), sender));
    sim.run_until_idle();
    Waiting {
        parameters: calculator.take_request().unwrap().1,
        trajectory: plotter.take_request().unwrap().1,
        outcome,
    }
}

#[actor]
struct Customer(
    Recipient<GenerateReport>,
    mpsc::Sender<Result<Report, String>>,
);

#[actor]
impl Customer {
    #[on_start]
    fn order(&mut self, ctx: &mut Ctx<Self>) {
        self.0.ask(request()).on_reply(ctx, |customer, report, _| {
            customer
                .1
                .send(report.map_err(|error| error.to_string()))
                .unwrap();
        });
    }
}

#[test]
fn the_parts_may_come_in_either_order_and_the_job_then_ends() {
    for parameters_first in [true, false] {
        let sim = Sim::new(1);
        let job = start_job(&sim);
        let actors = sim.stats().actors();
        let trajectory = Trajectory {
            high: 2.0,
            low: 1.0,
            rows: vec![" *".into()],
        };
        if parameters_first {
            job.parameters.send(PARAMETERS);
            sim.run_until_idle();
            job.trajectory.send(trajectory);
        } else {
            job.trajectory.send(trajectory);
            sim.run_until_idle();
            job.parameters.send(PARAMETERS);
        }
        sim.run_until_idle();
        let report = job.outcome.try_recv().unwrap().unwrap();
        assert_eq!(
            report.to_string(),
            "orders: slope +1.00 per step, forecast 3.00\n  2.00 | *"
        );
        assert_eq!(sim.stats().actors(), actors - 1);
    }
}

#[test]
fn the_deadline_names_the_part_that_is_missing() {
    let sim = Sim::new(1);
    let job = start_job(&sim);
    job.parameters.send(PARAMETERS);
    sim.advance(2 * TIMEOUT);
    let error = job.outcome.try_recv().unwrap().unwrap_err();
    assert!(
        error.ends_with("timed out waiting for the trajectory"),
        "{error}"
    );
}

#[test]
fn a_part_given_twice_reaches_the_default_case() {
    let sim = Sim::new(1);
    let job = start_job(&sim);
    job.parameters.send(PARAMETERS);
    sim.run_until_idle();
    sim.broadcast(Calculated(Ok(PARAMETERS)));
    sim.run_until_idle();
    let error = job.outcome.try_recv().unwrap().unwrap_err();
    assert!(
        error.ends_with("got Calculated while waiting for the trajectory"),
        "{error}"
    );
}

#[actor]
struct StandIn;

#[actor]
impl StandIn {}

#[test]
fn a_test_can_replace_the_dedicated_actor() {
    let sim = Sim::new(1);
    let generator = sim.spawn(Generator::new(|series: Series, reply: Reply<Report>| {
        reply.fail(format!("a stand-in saw {}", series.name()));
        StandIn
    }));
    let error = sim.run(generator.ask(request())).unwrap_err();
    assert!(
        error.to_string().ends_with("a stand-in saw orders"),
        "{error}"
    );
}
