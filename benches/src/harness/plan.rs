//! Which cells the options ask for.

use clap::ValueEnum;

use super::results::Cell;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::work::Workload;

const OVERSUBSCRIBED_CORES: [usize; 2] = [8, 64];

/// Each group has the cells of one family of workloads. They are compared with one another, so they
/// take turns. Says which runtimes are wanted but cannot run here.
pub fn groups(options: &Options) -> Vec<Vec<Cell>> {
    if options.build_time || options.ledger || options.services || options.http {
        return Vec::new();
    }
    let mut runtimes = Runtime::value_variants().to_vec();
    runtimes.retain(|&runtime| wants(options, runtime));
    runtimes.retain(|runtime| {
        let absence = runtime.absence();
        if let Some(cause) = absence {
            println!("Skipping {runtime}: {cause}.\n");
        }
        absence.is_none()
    });

    let mut cells = Vec::new();
    for &workload in Workload::value_variants() {
        if includes(options, workload) {
            for cores in core_counts(options, workload) {
                let able = runtimes
                    .iter()
                    .filter(|runtime| runtime.supports(workload, cores));
                cells.extend(able.map(|&runtime| Cell::new(workload, cores, runtime)));
            }
        }
    }
    cells.sort_by_key(|cell| cell.workload.family() as usize);
    cells
        .chunk_by(|a, b| a.workload.family() == b.workload.family())
        .map(<[Cell]>::to_vec)
        .collect()
}

/// Whether the cell also runs at ten times its size.
pub fn grows(options: &Options, cell: Cell) -> bool {
    options.runs_tenfold()
        && cell.runtime == Runtime::Qb
        && cell.cores <= 2
        && (Workload::THROUGHPUT.contains(&cell.workload) || cell.workload == Workload::Idle)
}

fn wants(options: &Options, runtime: Runtime) -> bool {
    match options.runtimes[..] {
        [] if options.growth => runtime == Runtime::Qb,
        [] => runtime != Runtime::QbSpin,
        _ => options.runtimes.contains(&runtime),
    }
}

fn includes(options: &Options, workload: Workload) -> bool {
    if !options.only.is_empty() {
        let names = |named: &Workload| [*named, named.plain()].contains(&workload);
        options.only.iter().any(names)
    } else if options.growth {
        Workload::THROUGHPUT.contains(&workload)
            || workload.is_only_for_growth()
            || workload == Workload::Idle
    } else {
        !workload.is_only_for_growth()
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
