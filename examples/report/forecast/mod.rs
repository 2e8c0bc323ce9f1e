//! The actors of the forecast service, which every report example shares.
//!
//! A [`ReportGenerator`] asks a [`Calculator`] and a [`Plotter`] at once, gathers their answers in
//! [`ReportParts`], and has a [`Renderer`] turn those into a [`Report`].

mod calculator;
mod generator;
mod plotter;
mod renderer;
mod series;

pub use calculator::{Calculate, Calculator, Parameters};
pub use generator::{GenerateReport, ReportGenerator, ReportParts};
pub use plotter::{Plot, Plotter, Trajectory};
pub use renderer::{Render, Renderer, Report};
pub use series::Series;
