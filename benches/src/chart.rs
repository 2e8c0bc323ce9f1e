//! A bar chart of the timed workloads: one core on the left, two on the right.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use svg::node::element::{Group, Rectangle, Text};
use svg::{Document, Node};

use crate::harness::results::{Cell, Results};
use crate::markdown::figure;
use crate::runtime::Runtime;
use crate::work::Workload;

const BARS: [(Runtime, &str); 7] = [
    (Runtime::Qb, "#d9480f"),
    (Runtime::Stakker, "#5c7fa3"),
    (Runtime::Tokio, "#3f8f6b"),
    (Runtime::TokioApart, "#3f8f6b"),
    (Runtime::Actix, "#9aa4ae"),
    (Runtime::Kameo, "#9aa4ae"),
    (Runtime::Ractor, "#9aa4ae"),
];
/// Drawn after [`Workload::THROUGHPUT`].
const MORE_WORKLOADS: [Workload; 7] = [
    Workload::Latency,
    Workload::Front,
    Workload::FrontOne,
    Workload::FrontBusy,
    Workload::Skew,
    Workload::Heap,
    Workload::Sparse,
];
const PANELS: [(usize, &str); 2] = [(1, "One core"), (2, "Two cores")];

const MARGIN: f64 = 16.0;
const HEADING_HEIGHT: f64 = 92.0;
const WORKLOAD_WIDTH: f64 = 124.0;
const PANEL_WIDTH: f64 = 390.0;
const NAME_WIDTH: f64 = 72.0;
const LONGEST_BAR: f64 = 250.0;
const BAR_PITCH: f64 = 13.0;
/// A workload's name and unit are as high as this many bars.
const LEAST_BARS: usize = 3;
const WIDTH: f64 = 2.0 * MARGIN + WORKLOAD_WIDTH + 2.0 * PANEL_WIDTH;

pub fn draw(json: &Path, svg: &Path) -> Result<()> {
    let text =
        fs::read_to_string(json).with_context(|| format!("cannot read {}", json.display()))?;
    let results: Results = serde_json::from_str(&text).with_context(|| {
        format!(
            "{} does not hold the results of a comparison",
            json.display()
        )
    })?;
    let mut workloads = [&Workload::THROUGHPUT[..], &MORE_WORKLOADS].concat();
    workloads.retain(|&workload| {
        results
            .measurements
            .iter()
            .any(|measured| measured.cell.workload == workload)
    });
    ensure!(
        !workloads.is_empty(),
        "{} has no timed workload to draw",
        json.display()
    );
    svg::save(svg, &chart(&results, &workloads))
        .with_context(|| format!("cannot write {}", svg.display()))
}

fn chart(results: &Results, workloads: &[Workload]) -> Document {
    let rows = workloads
        .iter()
        .map(|&workload| row_height(results, workload));
    let height = HEADING_HEIGHT + rows.sum::<f64>() + MARGIN;
    let title = "Speed, relative to the fastest of each group (longer is better)";
    let method = format!("Labels give the time per unit. {}.", results.method());
    let mut chart = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("width", WIDTH)
        .set("height", height)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("font-size", 11)
        .set("fill", "#212529")
        .add(rectangle(0.0, 0.0, WIDTH, height, "#ffffff"))
        .add(
            text(MARGIN, 30.0, title)
                .set("font-size", 17)
                .set("font-weight", "bold"),
        )
        .add(text(MARGIN, 50.0, method).set("font-size", 12));
    let panel_left = |cores: usize| MARGIN + WORKLOAD_WIDTH + PANEL_WIDTH * (cores - 1) as f64;
    for (cores, name) in PANELS {
        chart.append(heading(
            panel_left(cores) + NAME_WIDTH,
            HEADING_HEIGHT - 10.0,
            name,
        ));
    }
    let mut top = HEADING_HEIGHT;
    for &workload in workloads {
        chart.append(rectangle(MARGIN, top, WIDTH - 2.0 * MARGIN, 1.0, "#dee2e6"));
        chart.append(heading(MARGIN, top + 20.0, workload.to_string()));
        chart.append(text(MARGIN, top + 35.0, workload.unit()));
        for (cores, _) in PANELS {
            let place = format!("translate({} {})", panel_left(cores), top + BAR_PITCH / 2.0);
            chart.append(bars(results, workload, cores).set("transform", place));
        }
        top += row_height(results, workload);
    }
    chart
}

fn row_height(results: &Results, workload: Workload) -> f64 {
    let bars = PANELS.map(|(cores, _)| times(results, workload, cores).len());
    BAR_PITCH * (bars.into_iter().fold(LEAST_BARS, usize::max) + 1) as f64
}

/// The runtimes that ran, each with its colour and time.
fn times(results: &Results, workload: Workload, cores: usize) -> Vec<(Runtime, &'static str, f64)> {
    let timed = |&(runtime, colour)| {
        Some((
            runtime,
            colour,
            results.median(Cell::new(workload, cores, runtime))?,
        ))
    };
    BARS.iter().filter_map(timed).collect()
}

fn bars(results: &Results, workload: Workload, cores: usize) -> Group {
    let times = times(results, workload, cores);
    let fastest = times
        .iter()
        .map(|&(.., time)| time)
        .fold(f64::INFINITY, f64::min);
    let mut group = Group::new();
    for (index, (runtime, colour, time)) in times.into_iter().enumerate() {
        let top = BAR_PITCH * index as f64;
        let baseline = top + BAR_PITCH - 2.5;
        let length = (LONGEST_BAR * fastest / time).round().max(1.0);
        let weight = if runtime.is_qb() { "bold" } else { "normal" };
        let label = |x, label| text(x, baseline, label).set("font-weight", weight);
        group.append(label(NAME_WIDTH - 6.0, runtime.to_string()).set("text-anchor", "end"));
        group.append(rectangle(
            NAME_WIDTH,
            top + 1.5,
            length,
            BAR_PITCH - 3.0,
            colour,
        ));
        group.append(label(NAME_WIDTH + length + 5.0, figure(time)));
    }
    group
}

fn heading(x: f64, y: f64, content: impl Into<String>) -> Text {
    text(x, y, content)
        .set("font-size", 13)
        .set("font-weight", "bold")
}

fn text(x: f64, y: f64, content: impl Into<String>) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, fill: &str) -> Rectangle {
    Rectangle::new()
        .set("x", x)
        .set("y", y)
        .set("width", width)
        .set("height", height)
        .set("fill", fill)
}
