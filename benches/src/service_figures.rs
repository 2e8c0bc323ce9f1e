//! What `ledger::services` found. It is apart, so that a build without that feature reads the same JSON.

use serde::{Deserialize, Serialize};

use crate::markdown::{figure, show};

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display)]
pub enum Measure {
    #[strum(to_string = "once: payments a second, beside ledger")]
    Once,
    #[strum(to_string = "ledger with an index: payments a second, beside ledger")]
    Index,
    #[strum(to_string = "rows: µs for a change to a map, large beside small")]
    Map,
    #[strum(to_string = "rows: µs for a push to a log, large beside small")]
    Log,
    #[strum(to_string = "query: µs for a page, many keys beside few")]
    Query,
    #[strum(to_string = "flow over HTTP: runs a second, beside by hand")]
    Flow,
    #[strum(to_string = "flow, one at a time: runs a second, beside by hand")]
    FlowAlone,
    #[strum(to_string = "parked: MiB in the program that started them")]
    ParkedMemory,
    #[strum(to_string = "parked: MiB after a restart")]
    RestartedMemory,
    #[strum(to_string = "parked: seconds until a restarted program serves")]
    TimeToServe,
}

#[derive(Serialize, Deserialize)]
pub struct ServiceFigure {
    pub measure: Measure,
    pub store: String,
    pub figure: f64,
    /// What it is divided by to be judged.
    pub beside: Option<f64>,
}

pub fn print(figures: &[ServiceFigure]) {
    let rows = figures.iter().map(|each| {
        vec![
            each.measure.to_string(),
            each.store.clone(),
            figure(each.figure),
            each.beside.map(figure).unwrap_or_default(),
        ]
    });
    show(&["Data and workflows", "Store", "Figure", "Beside"], rows);
}
