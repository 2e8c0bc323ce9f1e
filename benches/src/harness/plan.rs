//! Which cells the options ask for.

use clap::ValueEnum;

use super::results::Cell;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::work::Workload;

const OVERSUBSCRIBED_CORES: [usize; 2] = [8, 64];

/// Each row has the cells of one workload on one number of cores. They are compared with one
/// another, so they run interleaved.
pub fn rows(options: &Options) -> Vec<Vec<Cell>> {
    let workloads = Workload::value_variants()
        .iter()
        .copied()
        .filter(|&workload| includes(options, workload));
    let places = workloads
        .flat_map(|workload| core_counts(options, workload).map(move |cores| (workload, cores)));
    places
        .map(|(workload, cores)| row(options, workload, cores))
        .filter(|row| !row.is_empty())
        .collect()
}

fn includes(options: &Options, workload: Workload) -> bool {
    if !options.only.is_empty() {
        options.only.contains(&workload)
    } else if options.growth {
        workload != Workload::Latency
    } else {
        !workload.is_qb_only() || matches!(workload, Workload::BankSteady | Workload::IdleEngine)
    }
}

fn core_counts(options: &Options, workload: Workload) -> impl Iterator<Item = usize> {
    let more: &[usize] = if options.growth && workload.uses_every_core() {
        &OVERSUBSCRIBED_CORES
    } else {
        &[]
    };
    let wanted = |cores: &usize| {
        options
            .cores
            .is_none_or(|wanted| *cores == usize::from(wanted))
    };
    workload.cores().iter().chain(more).copied().filter(wanted)
}

fn row(options: &Options, workload: Workload, cores: usize) -> Vec<Cell> {
    let wanted = |runtime: &Runtime| match options.runtimes[..] {
        [] if options.growth => *runtime == Runtime::Qb,
        [] => *runtime != Runtime::QbSpin,
        _ => options.runtimes.contains(runtime),
    };
    let runtimes = Runtime::value_variants().iter().copied().filter(wanted);
    let mut cells: Vec<_> = runtimes
        .filter(|runtime| runtime.supports(workload, cores))
        .map(|runtime| Cell::new(workload, cores, runtime))
        .collect();

    let grows =
        cores <= 2 && (Workload::THROUGHPUT.contains(&workload) || workload == Workload::Idle);
    if grows && wanted(&Runtime::Qb) && (options.growth || !options.is_narrowed()) {
        cells.push(Cell::qb(workload, cores).tenfold());
    }
    cells
}
