//! The results as Markdown tables.

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};

use super::results::{Cell, Measurement, Results, Size};
use crate::runtime::Runtime;
use crate::work::Workload;

pub fn print(results: &Results) {
    println!("{}\n", results.method());
    comparison(results);
    tails(results);
    growth(results);
    targets(results);
}

fn comparison(results: &Results) {
    let runtimes = Runtime::value_variants();
    let mut places: Vec<_> = results
        .measurements
        .iter()
        .map(|Measurement { cell, .. }| Cell::qb(cell.workload, cell.cores))
        .collect();
    places.dedup();
    places.sort_by_key(|qb| qb.cores);
    let rows = places.into_iter().map(|qb| {
        let mut row = vec![
            qb.workload.to_string(),
            qb.cores.to_string(),
            qb.workload.unit().to_owned(),
        ];
        row.extend(
            runtimes
                .iter()
                .map(|&runtime| results.get(qb.on(runtime)).map(marked).unwrap_or_default()),
        );
        let against = |runtime| results.ratio(qb, qb.on(runtime));
        row.extend([against(Runtime::Stakker), results.lead(qb)].map(optional));
        row
    });
    let mut header = ["workload", "cores", "unit"].map(String::from).to_vec();
    header.extend(runtimes.iter().map(Runtime::to_string));
    header.extend(["qb ÷ stakker", "lead"].map(String::from));
    show(&header, rows);
    if results
        .measurements
        .iter()
        .any(|measurement| results.lead(measurement.cell.on(Runtime::Qb)).is_some())
    {
        println!("lead: the best figure of actix, kameo and ractor, divided by qb's.\n");
    }
    if results
        .measurements
        .iter()
        .any(|measurement| measurement.cut)
    {
        println!(
            "*: ran fewer units, to save time. --json gives the sizes, and --uncut runs them all.\n"
        );
    }
}

fn tails(results: &Results) {
    let rows = results.measurements.iter().filter_map(|measurement| {
        let tail = measurement.tail?;
        Some(vec![
            measurement.cell.runtime.to_string(),
            figure(measurement.median),
            figure(tail.p99),
            figure(tail.p999),
        ])
    });
    show(&["latency, ns", "p50", "p99", "p99.9"], rows);
}

/// Each of qb's cells beside its plainer form.
fn growth(results: &Results) {
    let rows = results.measurements.iter().filter_map(|measurement| {
        let cell = measurement.cell;
        let (change, plain) = if cell.size == Size::Tenfold {
            (
                "ten times the size",
                Cell {
                    size: Size::Standard,
                    ..cell
                },
            )
        } else if Workload::CROWDED.contains(&cell.workload) {
            (
                "against ping-pong alone",
                Cell {
                    workload: Workload::PingPong,
                    ..cell
                },
            )
        } else if cell.cores > 2 {
            ("against 2 cores", Cell { cores: 2, ..cell })
        } else {
            return None;
        };
        let before = results.median(plain)?;
        let name = format!("{}, {}", cell.runtime, cell.place());
        Some(vec![
            name,
            change.to_owned(),
            figure(before),
            marked(measurement),
            figure(measurement.median / before),
        ])
    });
    show(&["growth", "change", "before", "after", "ratio"], rows);
}

fn targets(results: &Results) {
    let measured = results
        .targets
        .iter()
        .filter(|judgement| judgement.figure.is_some());
    let rows = measured.map(|judgement| {
        let cells = judgement.cells.join("\n");
        vec![
            judgement.target.clone(),
            judgement.goal.clone(),
            optional(judgement.figure),
            judgement.verdict.to_string(),
            cells,
        ]
    });
    show(&["target", "goal", "figure", "verdict", "worst"], rows);
}

/// Prints a table without its empty columns, or nothing if it has no rows.
pub fn show(header: &[impl ToString], rows: impl Iterator<Item = Vec<String>>) {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return;
    }
    let filled: Vec<_> = (0..header.len())
        .filter(|&column| rows.iter().any(|row| !row[column].is_empty()))
        .collect();
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(filled.iter().map(|&column| header[column].to_string()));
    table.add_rows(
        rows.iter()
            .map(|row| filled.iter().map(|&column| &row[column])),
    );
    for (column, &index) in table.column_iter_mut().zip(&filled) {
        if !rows
            .iter()
            .any(|row| row[index].starts_with(char::is_alphabetic))
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    println!("{table}\n");
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        0.1.. => 2,
        _ => 5,
    };
    format!("{value:.decimals$}")
}

fn marked(measurement: &Measurement) -> String {
    format!(
        "{}{}",
        if measurement.cut { "*" } else { "" },
        figure(measurement.median)
    )
}

fn optional(value: Option<f64>) -> String {
    value.map(figure).unwrap_or_default()
}
