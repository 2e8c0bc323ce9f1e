//! The arithmetic of the report examples as plain functions, step for step, since there it is
//! private to the actors. The benchmark checks that both give the same report.

use serde::{Deserialize, Serialize};

const MAX_MAGNITUDE: f64 = 1e100;
const MAX_VALUES: usize = 100_000;
const ROWS: usize = 5;
const MAX_COLUMNS: usize = 32;

#[derive(Deserialize)]
pub struct Series {
    pub name: String,
    pub values: Vec<f64>,
}

impl Series {
    pub fn is_valid(&self) -> bool {
        !self.name.trim().is_empty()
            && !self.name.contains(char::is_control)
            && (2..=MAX_VALUES).contains(&self.values.len())
            && self.values.iter().all(|value| value.abs() <= MAX_MAGNITUDE)
    }
}

pub struct Parameters {
    slope: f64,
    forecast: f64,
}

pub struct Trajectory {
    high: f64,
    low: f64,
    rows: Vec<String>,
}

#[derive(Serialize)]
pub struct Report {
    name: String,
    slope: f64,
    forecast: f64,
    summary: String,
    chart: Vec<String>,
}

pub fn calculate(values: &[f64]) -> Parameters {
    let count = values.len() as f64;
    let mean_step = (count - 1.0) / 2.0;
    let mean = values.iter().sum::<f64>() / count;
    let (mut covariance, mut variance) = (0.0, 0.0);
    for (step, value) in values.iter().enumerate() {
        let offset = step as f64 - mean_step;
        covariance += offset * (value - mean);
        variance += offset * offset;
    }
    let slope = covariance / variance;
    Parameters {
        slope,
        forecast: mean + slope * (count - mean_step),
    }
}

pub fn plot(values: &[f64]) -> Trajectory {
    let high = values.iter().copied().fold(f64::MIN, f64::max);
    let low = values.iter().copied().fold(f64::MAX, f64::min);
    let height = if high > low { ROWS } else { 1 };
    let columns = values.len().min(MAX_COLUMNS);
    let mut grid = vec![vec!["  "; columns]; height];
    for (step, value) in values.iter().enumerate() {
        let depth = if high > low {
            (high - value) / (high - low)
        } else {
            0.0
        };
        let row = (depth * (height - 1) as f64).round() as usize;
        grid[row][step * columns / values.len()] = " *";
    }
    let rows = grid.iter().map(|row| row.concat().trim_end().to_owned());
    Trajectory {
        high,
        low,
        rows: rows.collect(),
    }
}

pub fn render(name: String, parameters: Parameters, trajectory: Trajectory) -> Report {
    let (slope, forecast) = (parameters.slope, parameters.forecast);
    let places = decimal_places(trajectory.high - trajectory.low);
    let high = format!("{:.places$}", trajectory.high);
    let low = format!("{:.places$}", trajectory.low);
    let width = high.len().max(low.len());
    let chart = trajectory.rows.iter().enumerate().map(|(index, row)| {
        let label = match index {
            0 => &high,
            _ if index + 1 == trajectory.rows.len() => &low,
            _ => "",
        };
        format!("  {label:>width$} |{row}")
    });
    Report {
        summary: format!("{name}: slope {slope:+.places$} per step, forecast {forecast:.places$}"),
        chart: chart.collect(),
        name,
        slope,
        forecast,
    }
}

/// Two, or as many as show three digits of a small range.
fn decimal_places(range: f64) -> usize {
    if range > 0.0 {
        (2.0 - range.log10().floor()).clamp(2.0, 12.0) as usize
    } else {
        2
    }
}
