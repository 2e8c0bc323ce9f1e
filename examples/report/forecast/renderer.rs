use std::fmt;

use qb_runtime::prelude::*;

use super::ReportParts;

/// Asks for the finished report.
#[event(reply = Report)]
pub struct Render {
    /// The name of the series.
    pub name: String,
    /// What the calculator and the plotter made of it.
    pub parts: ReportParts,
}

/// What the service answers.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct Report {
    /// The name of the series.
    pub name: String,
    /// The change per step.
    pub slope: f64,
    /// The value expected next.
    pub forecast: f64,
    /// The three fields above, as a line for people.
    pub summary: String,
    /// The trajectory beside its axis, from the top down.
    pub chart: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.summary, self.chart.join("\n"))
    }
}

/// Lays out reports.
#[actor]
pub struct Renderer;

#[actor]
impl Renderer {
    #[on]
    fn render(&self, Render { name, parts }: Render) -> Report {
        let ReportParts {
            parameters,
            trajectory,
        } = parts;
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
            summary: format!(
                "{name}: slope {slope:+.places$} per step, forecast {forecast:.places$}"
            ),
            chart: chart.collect(),
            name,
            slope,
            forecast,
        }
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
