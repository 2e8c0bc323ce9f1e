//! qb's lead: how many times as fast it is as the best of the peers on Tokio, each at its best.

use super::results::{Cell, Results};
use crate::runtime::Runtime;
use crate::work::Workload;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lead {
    pub ratio: f64,
    /// The peer's cell that came closest.
    pub over: Cell,
    /// False if a peer did not run, and might have come closer.
    pub is_complete: bool,
}

pub fn lead(results: &Results, qb: Cell) -> Option<Lead> {
    let rivals = rivals(qb);
    let ratios = rivals
        .iter()
        .filter_map(|&rival| Some((rival, results.ratio(rival, qb)?)));
    let (over, ratio) = ratios.clone().min_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(Lead {
        ratio,
        over,
        is_complete: ratios.count() == rivals.len(),
    })
}

/// Whether the workload measures the way from one core to another. A peer that keeps both actors on
/// one core does not do that work.
pub fn is_crossing(
    Cell {
        workload, cores, ..
    }: Cell,
) -> bool {
    cores > 1
        && (Workload::SERIAL.contains(&workload.plain()) || Workload::LATENCY.contains(&workload))
}

fn rivals(qb: Cell) -> Vec<Cell> {
    let (runtimes, least_cores) = if is_crossing(qb) {
        (&Runtime::PINNED_APART[..], qb.cores)
    } else {
        (&Runtime::ON_TOKIO[..], 1)
    };
    let ways = match qb.workload {
        Workload::Bank => vec![Workload::Bank, Workload::BankAsync],
        workload => vec![workload],
    };
    let mut rivals = Vec::new();
    for workload in ways {
        for cores in (least_cores..=qb.cores).filter(|cores| workload.cores().contains(cores)) {
            let able = runtimes
                .iter()
                .filter(|runtime| runtime.supports(workload, cores));
            rivals.extend(able.map(|&runtime| Cell::new(workload, cores, runtime)));
        }
    }
    rivals
}

#[cfg(test)]
mod tests {
    use super::super::results::tests::measured;
    use super::*;

    /// qb takes 10, the named peers take the time given, and all other peers take 1,000.
    fn lead_with(qb: Cell, peers: &[(Cell, f64)]) -> Lead {
        let others = rivals(qb).into_iter().map(|rival| (rival, 1_000.0));
        let times = peers.iter().copied().chain(others).chain([(qb, 10.0)]);
        let results = Results {
            measurements: times
                .map(|(cell, time)| measured(cell, &[(time, None)]))
                .collect(),
            ..Results::default()
        };
        lead(&results, qb).unwrap()
    }

    #[test]
    fn a_peer_counts_at_its_better_number_of_cores_and_its_better_way() {
        let peer = Cell::new(Workload::BankAsync, 1, Runtime::Actix);
        let expected = Lead {
            ratio: 3.0,
            over: peer,
            is_complete: true,
        };
        assert_eq!(
            lead_with(Cell::qb(Workload::Bank, 2), &[(peer, 30.0)]),
            expected
        );
    }

    #[test]
    fn a_round_trip_between_cores_is_compared_with_peers_pinned_apart() {
        let peers = [
            (Cell::new(Workload::PingPong, 1, Runtime::Actix), 5.0),
            (Cell::new(Workload::PingPong, 2, Runtime::Tokio), 6.0),
            (Cell::new(Workload::PingPong, 2, Runtime::TokioApart), 70.0),
        ];
        assert_eq!(
            lead_with(Cell::qb(Workload::PingPong, 2), &peers).ratio,
            7.0
        );
    }

    #[test]
    fn a_lead_is_incomplete_without_every_peer() {
        let qb = Cell::qb(Workload::Big, 1);
        let results = Results {
            measurements: [qb, qb.on(Runtime::Tokio)]
                .map(|cell| measured(cell, &[(1.0, None)]))
                .into(),
            ..Results::default()
        };
        assert!(!lead(&results, qb).unwrap().is_complete);
    }
}
