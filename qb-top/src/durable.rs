//! The tables and the alerts for stores and clusters, which both commands show.

use qb_runtime::{ClusterInfo, EntitiesInfo, RunInfo};

use crate::table::Column::{Number, Text as Words};
use crate::table::{Cell, Column, cut, time};
use crate::text::Text;

/// A store counts no further.
const MAX_COUNT: u64 = 10_000;
const OVERDUE_SECONDS: f64 = 5.0;
const NAME_WIDTH: usize = 28;

#[rustfmt::skip]
pub const ENTITIES: &[Column] = &[
    Words("ENTITIES"), Number("DUE"), Number("OLDEST"), Number("BLOCKED"), Number("SET ASIDE"),
    Number("ACTIVE"), Number("WAITING"), Number("FAILING"), Number("PAUSED"),
];
#[rustfmt::skip]
pub const RUNS: &[Column] = &[Words("RUN OF"), Words("WORKFLOW"), Number("AGE"), Words("STATUS"), Words("STEP"), Words("CAUSE")];
pub const HOSTS: &[Column] = &[
    Words("HOST"),
    Words("CLUSTER"),
    Number("SHARDS"),
    Words("STATE"),
];

fn count(count: u64) -> String {
    format!("{count}{}", if count == MAX_COUNT { "+" } else { "" })
}

pub fn entities_row(of: &EntitiesInfo<Text>) -> Vec<Cell> {
    let cell = |number: u64| Cell::number(number as f64, count(number));
    let oldest = Cell::time(of.oldest_due.as_ref().map(|(_, age)| *age));
    let counts = [
        of.blocked,
        of.set_aside,
        of.active_runs,
        of.waiting_runs,
        of.failing_runs,
        of.paused_runs,
    ];
    [Cell::text(&of.name), cell(of.due), oldest]
        .into_iter()
        .chain(counts.map(cell))
        .collect()
}

pub fn run_row(entities: &str, run: &RunInfo<Text>) -> Vec<Cell> {
    vec![
        Cell::text(format!("{entities}/{}", run.key)),
        Cell::text(&run.workflow),
        Cell::time(Some(run.age_seconds)),
        Cell::text(format!(
            "{}{}",
            run.status,
            if run.is_cancelled { ", cancelled" } else { "" }
        )),
        Cell::optional(run.step.as_ref()),
        Cell::optional(run.cause.as_ref()),
    ]
}

pub fn host_rows(cluster: &ClusterInfo<Text>) -> impl Iterator<Item = Vec<Cell>> {
    cluster.hosts.iter().map(|host| {
        let state = [
            host.is_this.then_some("this one"),
            host.is_leaving.then_some("leaving"),
        ];
        let state = Vec::from_iter(state.into_iter().flatten()).join(", ");
        vec![
            Cell::text(&host.id),
            Cell::text(&cluster.name),
            Cell::count(host.shards),
            Cell::text(state),
        ]
    })
}

/// One line for each kind of trouble that these entities have.
pub fn troubles(of: &EntitiesInfo<Text>) -> Vec<String> {
    let name = |key: &Text| cut(&format!("{}/{key}", of.name), NAME_WIDTH);
    let others = |all: u64| match all {
        ..2 => String::new(),
        _ => format!(" (1 of {})", count(all)),
    };
    let stuck = |label: &str, status: &str, all| {
        let run = of.runs.iter().find(|run| *run.status == *status)?;
        let step = run.step.as_ref().map(|step| format!(" at \"{step}\""));
        let (step, cause) = (
            step.unwrap_or_default(),
            run.cause.as_deref().unwrap_or_default(),
        );
        Some(format!(
            "{label:8} {} of {}{step}{}: {cause}",
            run.workflow,
            name(&run.key),
            others(all)
        ))
    };
    let set_aside = of.set_aside_example.as_ref().map(|event| {
        let behind =
            (of.blocked > of.set_aside).then(|| format!(", with {} blocked", count(of.blocked)));
        let (behind, cause) = (
            behind.unwrap_or_default(),
            event.cause.as_deref().unwrap_or_default(),
        );
        format!(
            "ASIDE    {} for {}{}{behind}: {cause}",
            event.event,
            name(&event.key),
            others(of.set_aside)
        )
    });
    let unhandled = (of.unhandled > 0).then(|| {
        format!(
            "UNKNOWN  {} has no handler for {} of its stored events",
            of.name,
            count(of.unhandled)
        )
    });
    let overdue = of
        .oldest_due
        .as_ref()
        .filter(|(_, age)| *age >= OVERDUE_SECONDS)
        .map(|(key, age)| {
            format!(
                "OVERDUE  {} has had a stored event due for {}{}",
                name(key),
                time(*age),
                others(of.due)
            )
        });
    let lines = [
        stuck("PAUSED", "paused", of.paused_runs),
        stuck("FAILING", "failing", of.failing_runs),
        set_aside,
        unhandled,
        overdue,
    ];
    lines.into_iter().flatten().collect()
}
