use std::num::NonZeroU64;

use qb_runtime::prelude::*;

use super::Series;

const ROWS: usize = 5;
const MAX_COLUMNS: usize = 32;

/// Asks for a drawing of a series.
#[event(reply = Trajectory)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct Plot(pub Series);

/// A series drawn in text.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct Trajectory {
    /// The value at the top row.
    pub high: f64,
    /// The value at the bottom row.
    pub low: f64,
    /// From the top down. A flat series has one row.
    pub rows: Vec<String>,
}

/// Draws trajectories.
#[actor]
#[derive(Default)]
pub struct Plotter {
    panic_every: Option<NonZeroU64>,
    requests: u64,
}

#[actor]
impl Plotter {
    /// A plotter that panics on every nth request, to show what a failure does. `None` never panics.
    pub fn panicking_every(nth: Option<NonZeroU64>) -> Self {
        Self {
            panic_every: nth,
            requests: 0,
        }
    }

    #[on]
    fn plot(&mut self, Plot(series): Plot) -> Trajectory {
        self.requests += 1;
        if self.panic_every.is_some_and(|nth| self.requests % nth == 0) {
            panic!("out of ink");
        }
        draw(series.values())
    }
}

/// Neighbours in a long series share a column, so that no peak is lost.
fn draw(values: &[f64]) -> Trajectory {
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
