//! The results as Markdown tables.

use clap::ValueEnum;

use super::judgement::{Judgement, Verdict};
use super::lead::lead;
use super::results::{Cell, Measurement, Results, Size};
use crate::allocator::Allocator;
use crate::markdown::{figure, optional, show};
use crate::runtime::Runtime;
use crate::trial::Percentiles;
use crate::work::{Guards, Workload};

const KEY: &str = "\
CPU time is in brackets. A figure is with mimalloc, or with the system allocator where it has a †, whichever did better.
\\* marks runs that were shortened to fit a trial; --json gives the sizes, and --uncut runs them all.
Lead is the best figure of the peers on Tokio, divided by qb's. Floor is ping-pong with no runtime.
";

pub fn print(results: &Results, judgements: &[Judgement]) {
    println!("{}\n", results.method());
    if !results.measurements.is_empty() {
        println!("{KEY}");
    }
    crate::http_rates::print(&results.http);
    let mut places: Vec<_> = (results.measurements.iter())
        .map(|Measurement { cell, .. }| Cell::qb(cell.workload, cell.cores))
        .collect();
    places.dedup();
    for title in [
        "One core",
        "Two cores",
        "More cores",
        "Services",
        "Guards",
        "Entities",
        "Memory",
    ] {
        let own = places
            .iter()
            .copied()
            .filter(|&place| table_of(place) == title);
        comparison(results, title, own);
    }
    crate::ledger_rates::print(&results.ledger);
    crate::service_figures::print(&results.services);
    percentiles(results);
    growth(results);
    if let Some(build_times) = &results.build_times {
        build_times.print();
    }
    targets(judgements);
}

fn table_of(
    Cell {
        workload, cores, ..
    }: Cell,
) -> &'static str {
    match cores {
        _ if workload.measures_memory() => "Memory",
        _ if Workload::ENTITIES.contains(&workload) => "Entities",
        _ if workload.guards() != Guards::None => "Guards",
        _ if Workload::FRONT.contains(&workload) => "Services",
        _ if !workload.is_for_every_peer() && !workload.is_qb_only() => "Services",
        1 => "One core",
        2 => "Two cores",
        _ => "More cores",
    }
}

fn comparison(results: &Results, title: &str, places: impl Iterator<Item = Cell> + Clone) {
    let runtimes = Runtime::value_variants();
    let names_cores = !matches!(title, "One core" | "Two cores" | "Memory");
    let rows = places.map(|qb| {
        let ours = results.get(qb);
        let entry = |&runtime: &Runtime| match results.get(qb.on(runtime)) {
            Some(measurement) => marked(measurement) + &cpu(measurement),
            None if runtime == Runtime::Floor => optional(ours.and_then(Measurement::floor)),
            None => String::new(),
        };
        let lead = lead(results, qb);
        let cores = if names_cores {
            qb.cores.to_string()
        } else {
            String::new()
        };
        let mut row = vec![
            qb.workload.to_string(),
            cores,
            qb.workload.unit().to_owned(),
        ];
        row.extend(runtimes.iter().map(entry));
        row.extend(
            [
                ours.and_then(|ours| ours.with(Allocator::System)),
                ours.and_then(Measurement::over_plain),
                results.ratio(qb, qb.on(Runtime::Stakker)),
                lead.map(|lead| lead.ratio),
            ]
            .map(optional),
        );
        row.push(lead.map(|lead| rival(lead.over, qb)).unwrap_or_default());
        row
    });
    let mut header = [title, "Cores", "Unit"].map(String::from).to_vec();
    header.extend(runtimes.iter().map(Runtime::to_string));
    header.extend(
        [
            "qb, system allocator",
            "qb ÷ plain",
            "qb ÷ stakker",
            "Lead",
            "Over",
        ]
        .map(String::from),
    );
    show(&header, rows);
}

/// Names a peer's cell by how it differs from qb's.
fn rival(peer: Cell, qb: Cell) -> String {
    let mut name = peer.runtime.to_string();
    if peer.workload != qb.workload {
        name += &format!(", {}", peer.workload);
    }
    if peer.cores != qb.cores {
        name += ", one core";
    }
    name
}

fn percentiles(results: &Results) {
    let rows = results.measurements.iter().filter_map(|measurement| {
        let typical = |pick: fn(Percentiles) -> Option<f64>| {
            measurement.typical(|sample| pick(sample.percentiles?))
        };
        Some(vec![
            measurement.cell.workload.to_string(),
            measurement.cell.runtime.to_string(),
            figure(typical(|times| Some(times.p50))?),
            optional(typical(|times| Some(times.p99))),
            optional(typical(|times| times.p999)),
            optional(measurement.typical(|sample| sample.cpu)),
        ])
    });
    show(
        &[
            "Round trips, ns",
            "Runtime",
            "p50",
            "p99",
            "p99.9",
            "CPU time",
        ],
        rows,
    );
}

/// Each of qb's cells beside its plainer form.
fn growth(results: &Results) {
    let rows = results.measurements.iter().filter_map(|measurement| {
        let cell = measurement.cell;
        let (change, before) = if cell.size == Size::Tenfold {
            let standard = Cell {
                size: Size::Standard,
                ..cell
            };
            (
                "ten times the size",
                results.get(standard)?.with(measurement.allocator)?,
            )
        } else if Workload::CROWDED.contains(&cell.workload) {
            let alone = Cell {
                workload: Workload::PingPong,
                ..cell
            };
            ("against ping-pong alone", results.median(alone)?)
        } else if cell.cores > 2 {
            (
                "against 2 cores",
                results.median(Cell { cores: 2, ..cell })?,
            )
        } else {
            return None;
        };
        Some(vec![
            format!("{}, {}", cell.runtime, cell.place()),
            change.to_owned(),
            figure(before),
            marked(measurement),
            figure(measurement.median / before),
        ])
    });
    show(&["Growth", "Change", "Before", "After", "Ratio"], rows);
}

fn targets(judgements: &[Judgement]) {
    let (judged, not_run): (Vec<_>, Vec<_>) = judgements
        .iter()
        .partition(|judgement| judgement.figure.is_some());
    let rows = judged.iter().map(|judgement| {
        vec![
            judgement.target.clone(),
            judgement.goal.clone(),
            optional(judgement.figure),
            judgement.verdict.to_string(),
            judgement.cells.first().cloned().unwrap_or_default(),
        ]
    });
    show(&["Target", "Goal", "Figure", "Verdict", "Worst"], rows);
    for judgement in judged.iter().filter(|judgement| judgement.cells.len() > 1) {
        println!(
            "Misses of \"{}\": {}.\n",
            judgement.target,
            judgement.cells.join("; ")
        );
    }
    let [met, missed, incomplete] =
        [Verdict::Met, Verdict::Missed, Verdict::Incomplete].map(|verdict| {
            judged
                .iter()
                .filter(|judgement| judgement.verdict == verdict)
                .count()
        });
    println!(
        "Targets: {met} met, {missed} missed, {incomplete} incomplete, {} without a figure in this run.",
        not_run.len()
    );
}

fn marked(measurement: &Measurement) -> String {
    let on_system =
        measurement.allocator == Allocator::System && measurement.cell.runtime.uses_allocator();
    format!(
        "{}{}{}",
        figure(measurement.median),
        if on_system { "†" } else { "" },
        if measurement.cut { "\\*" } else { "" },
    )
}

/// Beside a mean time only. Percentiles have a table of their own.
fn cpu(measurement: &Measurement) -> String {
    let cpu = measurement.typical(|sample| sample.cpu.filter(|_| sample.percentiles.is_none()));
    cpu.map(|cpu| format!(" ({})", figure(cpu)))
        .unwrap_or_default()
}
