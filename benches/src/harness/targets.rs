//! qb's targets, and whether a run met them.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::results::{Cell, Results};
use super::tables::figure;
use crate::runtime::Runtime;
use crate::work::Workload;
use crate::work::idle::{FIELD_BYTES, MANY_CORES};

#[derive(Serialize, Deserialize)]
pub struct Judgement {
    pub target: String,
    pub goal: String,
    /// The worst cell's, or the mean.
    pub figure: Option<f64>,
    /// The cells that miss the goal, or else the one closest to it.
    pub cells: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[strum(to_string = "met")]
    Met,
    #[strum(to_string = "MISSED")]
    Missed,
    /// Some of the target's cells did not run, and the others do not decide it.
    #[strum(to_string = "incomplete")]
    Incomplete,
}

pub fn judge(results: &Results) -> Vec<Judgement> {
    use Goal::{AtLeast, AtMost, Under};
    use Workload::{Idle, IdleEngine, Latency, PingPong, ThreadRing};

    let cells = |workloads: &[Workload]| -> Vec<Cell> {
        let on_each = |&workload: &Workload| {
            workload
                .cores()
                .iter()
                .map(move |&cores| Cell::qb(workload, cores))
        };
        workloads.iter().flat_map(on_each).collect()
    };
    let timed = cells(&Workload::THROUGHPUT);
    let (one_core, two_cores): (Vec<Cell>, Vec<Cell>) =
        timed.iter().partition(|cell| cell.cores == 1);
    let (serial, parallel): (Vec<Cell>, Vec<Cell>) =
        (two_cores.into_iter().chain([Cell::qb(Latency, 2)]))
            .partition(|cell| matches!(cell.workload, PingPong | ThreadRing | Latency));

    let against = |runtime| move |cell: Cell| results.ratio(cell, cell.on(runtime));
    let lead = |cell| results.lead(cell);
    let in_stakker = one_core
        .iter()
        .copied()
        .filter(|cell| Runtime::Stakker.supports(cell.workload, 1));
    let stakker = Figures::of(in_stakker, against(Runtime::Stakker));
    let one_core = Figures::of(one_core, lead);
    let floor = Figures::of([Cell::qb(PingPong, 2)], against(Runtime::Floor));
    let allocations = Figures::of(cells(&Workload::STEADY), |cell| {
        results.get(cell)?.allocations
    });
    let idle = Cell::qb(Idle, 1);
    let idle = Figures::of([idle, idle.tenfold()], |cell| {
        Some(results.median(cell)? - FIELD_BYTES as f64)
    });
    let growth = Figures::of(timed, |cell| results.ratio(cell.tenfold(), cell));
    let engine = Figures::of([Cell::qb(IdleEngine, MANY_CORES)], |cell| {
        results.median(cell)
    });

    vec![
        stakker.mean("One core, time ÷ stakker's: geometric mean", AtMost(1.0)),
        stakker.each("One core, time ÷ stakker's: each workload", AtMost(1.5)),
        one_core.mean("One core, lead: geometric mean", AtLeast(10.0)),
        one_core.each("One core, lead: each workload", AtLeast(5.0)),
        Figures::of(serial, lead).each(
            "Two cores, lead: ping-pong, thread-ring, latency",
            AtLeast(2.0),
        ),
        Figures::of(parallel, lead).each("Two cores, lead: each other workload", AtLeast(5.0)),
        floor.each("Two-core ping-pong ÷ the cache-line floor", AtMost(2.0)),
        // None per unit. A queue that happens to grow further in the longer run adds a few in all.
        allocations.each("Heap allocations per unit in steady state", Under(0.001)),
        idle.each("Bytes of an idle actor beyond its fields", AtMost(64.0)),
        growth.each("Cost per unit at ten times the size ÷ before", AtMost(1.5)),
        engine.each("MiB resident with an idle 64-core engine", Under(16.0)),
    ]
}

#[derive(Clone, Copy, Display)]
enum Goal {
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
struct Figures {
    known: Vec<(Cell, f64)>,
    complete: bool,
}

impl Figures {
    fn of(cells: impl IntoIterator<Item = Cell>, figure: impl Fn(Cell) -> Option<f64>) -> Self {
        let all: Vec<_> = cells
            .into_iter()
            .map(|cell| Some((cell, figure(cell)?)))
            .collect();
        Self {
            complete: all.iter().all(Option::is_some),
            known: all.into_iter().flatten().collect(),
        }
    }

    fn each(&self, target: &str, goal: Goal) -> Judgement {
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

    fn mean(&self, target: &str, goal: Goal) -> Judgement {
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
