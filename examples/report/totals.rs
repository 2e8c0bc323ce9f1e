//! Finds the rows in which a spreadsheet adds up those above. They are no series of their own.

use crate::forecast::Series;

const NAMES: [&str; 9] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
];

/// The sums of each column.
#[derive(Default)]
pub struct Totals {
    of_all: Vec<f64>,
    since_last_total: Vec<f64>,
}

impl Totals {
    /// Takes each series in turn, and gives it back unless it is a total.
    pub fn check(&mut self, series: Series) -> Result<Option<Series>, String> {
        let name = series.name().trim_end_matches(':').to_lowercase();
        let is_sum = is_close(series.values(), &self.of_all)
            || is_close(series.values(), &self.since_last_total);
        if is_sum && name.split(' ').any(|word| NAMES.contains(&word)) {
            self.since_last_total.clear();
            return Ok(None);
        }
        if NAMES.contains(&&*name) && !self.of_all.is_empty() {
            return Err(format!(
                "{:?} looks like a total row, but is not the sum of the series above; remove it, or give it another name",
                series.name()
            ));
        }
        for sums in [&mut self.of_all, &mut self.since_last_total] {
            sums.resize(sums.len().max(series.values().len()), 0.0);
            (sums.iter_mut().zip(series.values())).for_each(|(sum, value)| *sum += value);
        }
        Ok(Some(series))
    }
}

/// A spreadsheet saves its numbers rounded.
fn is_close(values: &[f64], sums: &[f64]) -> bool {
    let is_close = |(value, sum): (&f64, &f64)| (value - sum).abs() <= value.abs() / 100.0 + 1e-9;
    values.len() == sums.len() && values.iter().zip(sums).all(is_close)
}
