//! What the ledger workload found. It is apart from `ledger`, so that a build without that feature reads the same JSON.

use serde::{Deserialize, Serialize};

use crate::markdown::{figure, show};

/// Payments a second on one store.
#[derive(Serialize, Deserialize)]
pub struct LedgerRates {
    pub store: String,
    /// Of one page, on the same disk.
    pub sync_ms: f64,
    pub qb: f64,
    pub qb_one_by_one: f64,
    pub one_by_one: f64,
    pub batched: f64,
}

pub fn print(stores: &[LedgerRates]) {
    let header = [
        "Ledger, payments a second",
        "qb",
        "qb, one at a time",
        "A transaction each",
        "Batched by hand",
        "One sync, ms",
    ];
    let rows = stores.iter().map(|rates| {
        let figures = [
            rates.qb,
            rates.qb_one_by_one,
            rates.one_by_one,
            rates.batched,
            rates.sync_ms,
        ];
        [vec![rates.store.clone()], figures.map(figure).to_vec()].concat()
    });
    show(&header, rows);
}
