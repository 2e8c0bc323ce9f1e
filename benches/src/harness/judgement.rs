//! How figures are held against a goal.

use serde::Serialize;
use strum::Display;

use super::results::Cell;
use crate::markdown::figure;

#[derive(Serialize)]
pub struct Judgement {
    pub target: String,
    pub goal: String,
    /// The worst cell's, or the mean.
    pub figure: Option<f64>,
    /// The cells that miss the goal, or else the one closest to it.
    pub cells: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[strum(to_string = "met")]
    Met,
    #[strum(to_string = "**missed**")]
    Missed,
    /// Some of the target's cells did not run, and the others do not decide it.
    #[strum(to_string = "incomplete")]
    Incomplete,
}

impl Judgement {
    /// For a target with a single figure.
    pub fn of_one(target: &str, goal: Goal, figure: Option<f64>) -> Self {
        Self {
            target: target.to_owned(),
            goal: goal.to_string(),
            figure,
            cells: Vec::new(),
            verdict: match figure {
                None => Verdict::Incomplete,
                Some(figure) if goal.is_met_by(figure) => Verdict::Met,
                Some(_) => Verdict::Missed,
            },
        }
    }
}

#[derive(Clone, Copy, Display)]
pub enum Goal {
    #[strum(to_string = "≥ {0}")]
    AtLeast(f64),
    #[strum(to_string = "≤ {0}")]
    AtMost(f64),
    #[strum(to_string = "< {0}")]
    Under(f64),
}

impl Goal {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::AtMost(bound) => figure <= bound,
            Self::Under(bound) => figure < bound,
        }
    }
}

/// A target's figure in each of its cells that ran.
pub struct Figures {
    known: Vec<(Cell, f64)>,
    complete: bool,
}

impl Figures {
    pub fn of(cells: impl IntoIterator<Item = Cell>, figure: impl Fn(Cell) -> Option<f64>) -> Self {
        let all: Vec<_> = cells
            .into_iter()
            .map(|cell| Some((cell, figure(cell)?)))
            .collect();
        Self {
            complete: all.iter().all(Option::is_some),
            known: all.into_iter().flatten().collect(),
        }
    }

    pub fn complete_if(mut self, condition: bool) -> Self {
        self.complete &= condition;
        self
    }

    pub fn each(&self, target: &str, goal: Goal) -> Judgement {
        let mut worst_first = self.known.clone();
        worst_first.sort_by(|(_, a), (_, b)| match goal {
            Goal::AtLeast(_) => a.total_cmp(b),
            Goal::AtMost(_) | Goal::Under(_) => b.total_cmp(a),
        });
        let misses = worst_first
            .iter()
            .filter(|&&(_, figure)| !goal.is_met_by(figure))
            .count();
        let named = worst_first.iter().take(misses.max(1));
        Judgement {
            target: target.to_owned(),
            goal: goal.to_string(),
            figure: worst_first.first().map(|&(_, figure)| figure),
            cells: named
                .map(|&(cell, value)| format!("{}: {}", cell.place(), figure(value)))
                .collect(),
            verdict: match (misses, self.complete) {
                (0, true) => Verdict::Met,
                (0, false) => Verdict::Incomplete,
                _ => Verdict::Missed,
            },
        }
    }

    pub fn mean(&self, target: &str, goal: Goal) -> Judgement {
        let logarithms: f64 = self.known.iter().map(|(_, figure)| figure.ln()).sum();
        let mean = (logarithms / self.known.len() as f64).exp();
        Judgement {
            target: target.to_owned(),
            goal: goal.to_string(),
            figure: (!self.known.is_empty()).then_some(mean),
            cells: Vec::new(),
            verdict: match (self.complete, goal.is_met_by(mean)) {
                (false, _) => Verdict::Incomplete,
                (true, true) => Verdict::Met,
                (true, false) => Verdict::Missed,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::Workload;

    fn figures(values: &[Option<f64>]) -> Figures {
        let cells = (1..=values.len()).map(|cores| Cell::qb(Workload::Big, cores));
        Figures::of(cells, |cell| values[cell.cores - 1])
    }

    #[test]
    fn the_worst_cell_decides_and_every_miss_is_named() {
        let figures = figures(&[Some(4.0), Some(9.0), Some(2.0)]);
        let missed = figures.each("", Goal::AtLeast(5.0));
        assert_eq!(
            (missed.verdict, missed.figure),
            (Verdict::Missed, Some(2.0))
        );
        assert_eq!(
            missed.cells,
            ["big on 3 cores: 2.00", "big on 1 core: 4.00"]
        );
        assert_eq!(figures.each("", Goal::AtMost(9.0)).verdict, Verdict::Met);
        assert_eq!(figures.each("", Goal::Under(9.0)).verdict, Verdict::Missed);
    }

    #[test]
    fn the_mean_is_geometric() {
        let figures = figures(&[Some(0.25), Some(2.0)]);
        assert_eq!(figures.mean("", Goal::AtMost(0.71)).verdict, Verdict::Met);
        assert_eq!(
            figures.mean("", Goal::AtMost(0.70)).verdict,
            Verdict::Missed
        );
    }

    #[test]
    fn a_target_is_not_met_while_a_cell_is_missing() {
        let figures = figures(&[Some(1.0), None]);
        assert_eq!(
            figures.each("", Goal::AtMost(2.0)).verdict,
            Verdict::Incomplete
        );
        assert_eq!(
            figures.mean("", Goal::AtMost(2.0)).verdict,
            Verdict::Incomplete
        );
        assert_eq!(
            figures.each("", Goal::AtLeast(2.0)).verdict,
            Verdict::Missed
        );
    }
}
