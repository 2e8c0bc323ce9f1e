//! qb's targets, and whether a run met them.

use qb_runtime::Key;

use super::judgement::Goal::{AtLeast, AtMost, Under};
use super::judgement::{Figures, Judgement, Verdict};
use super::lead::{is_crossing, lead};
use super::results::{Cell, Results};
use crate::allocator::Allocator;
use crate::ledger_rates::LedgerRates;
use crate::markdown::{figure, with_commas};
use crate::runtime::Runtime;
use crate::work::Workload;
use crate::work::front::CHORE_TIME;
use crate::work::idle::FIELD_BYTES;

/// With a quicker sync, sharing it saves less, and the ledger's lead is shown but cannot miss its target.
const SLOW_SYNC_MS: f64 = 2.0;

pub fn judge(results: &Results) -> Vec<Judgement> {
    let parts = [
        services,
        guards,
        between_actors,
        entities,
        ledger,
        growth_and_build,
        memory,
    ];
    parts.iter().flat_map(|part| part(results)).collect()
}

fn services(results: &Results) -> Vec<Judgement> {
    use Workload::{Front, FrontBusy, FrontOne, Heap, Skew, Sparse};

    let tokio = |workloads| against(results, cells(workloads), Runtime::Tokio);
    let slowest_trial = Figures::of(cells(&[FrontOne]), |cell| {
        Some(results.get(cell)?.worst() / results.median(cell.on(Runtime::Tokio))?)
    });
    let handler_calls = Figures::of(cells(&[FrontBusy]), |cell| {
        Some(results.median(cell)? / CHORE_TIME.as_nanos() as f64)
    });
    vec![
        tokio(&[Front]).each("front, 256 tasks: time ÷ Tokio's", AtMost(1.0)),
        slowest_trial.each("front, 1 task: slowest trial ÷ Tokio's median", AtMost(3.0)),
        handler_calls.each(
            "front-busy: one ask, in handler calls of 1 µs",
            AtMost(50.0),
        ),
        tokio(&[Skew]).each("skew: time ÷ Tokio's", AtMost(1.15)),
        tokio(&Workload::OPEN_LOOP).each("open-loop: p99 ÷ Tokio's", AtMost(1.0)),
        leads(results, cells(&[Heap])).each("heap: lead over Tokio", AtLeast(3.0)),
        leads(results, cells(&[Sparse])).each("sparse: lead over Tokio", AtLeast(3.0)),
    ]
}

fn guards(results: &Results) -> Vec<Judgement> {
    let over_plain =
        |workloads| Figures::of(cells(workloads), |cell| results.get(cell)?.over_plain());
    vec![
        over_plain(&Workload::GUARDED).each("Guarded ÷ plain", AtMost(1.3)),
        over_plain(&Workload::ON_STALL).each("`on_stall` alone ÷ plain", AtMost(1.15)),
        over_plain(&Workload::CONSOLE).each("With qb-top attached ÷ plain", AtMost(1.03)),
    ]
}

fn between_actors(results: &Results) -> Vec<Judgement> {
    let mut in_stakker = cells(&Workload::THROUGHPUT);
    in_stakker.retain(|cell| Runtime::Stakker.supports(cell.workload, cell.cores));
    let stakker = against(results, in_stakker, Runtime::Stakker);
    let (crossing, others): (Vec<_>, Vec<_>) = cells(&Workload::THROUGHPUT)
        .into_iter()
        .chain(cells(&[Workload::Latency, Workload::Idle]))
        .partition(|&cell| is_crossing(cell));
    let floor = Figures::of(crossing.clone(), |cell| results.get(cell)?.over_floor());
    vec![
        stakker.mean("One core, time ÷ stakker's: geometric mean", AtMost(0.8)),
        stakker.each("One core, time ÷ stakker's: worst", AtMost(1.25)),
        leads(results, others).each(
            "Lead over the best of Tokio, actix, kameo and ractor",
            AtLeast(5.0),
        ),
        floor.each(
            "Two-core ping-pong, thread-ring and latency ÷ the cache-line floor",
            AtMost(1.5),
        ),
        leads(results, crossing).each("The same three: lead over peers pinned apart", AtLeast(5.0)),
    ]
}

fn entities(results: &Results) -> Vec<Judgement> {
    let over_addresses = Figures::of(cells(&[Workload::Entities]), |cell| {
        results.ratio(cell, Cell::qb(Workload::EntitiesByAddress, cell.cores))
    });
    let bytes = Figures::of(cells(&[Workload::IdleEntity]), |cell| {
        let own = FIELD_BYTES + size_of::<Key>();
        Some(results.get(cell)?.with(Allocator::System)? - own as f64)
    });
    vec![
        over_addresses.each("Ask to an awake entity ÷ ask to an address", AtMost(2.0)),
        bytes.each(
            "Bytes of an awake entity beyond its fields and its `Key`",
            AtMost(160.0),
        ),
    ]
}

fn ledger(results: &Results) -> Vec<Judgement> {
    let on_store = |rates: &LedgerRates| {
        let over = |what: &str, goal, rate: f64| {
            let target = format!("ledger on {}: rate ÷ {what}", rates.store);
            Judgement::of_one(&target, goal, Some(rates.qb / rate))
        };
        let what = format!(
            "a transaction for each payment, if a sync takes {SLOW_SYNC_MS} ms or more (here {})",
            figure(rates.sync_ms)
        );
        let mut lead = over(&what, AtLeast(20.0), rates.one_by_one);
        if lead.verdict == Verdict::Missed && rates.sync_ms < SLOW_SYNC_MS {
            lead.verdict = Verdict::Incomplete;
        }
        let limit = over(
            "the same writes batched by hand",
            AtLeast(0.5),
            rates.batched,
        );
        [lead, limit]
    };
    results.ledger.iter().flat_map(on_store).collect()
}

fn growth_and_build(results: &Results) -> Vec<Judgement> {
    let growth = Figures::of(cells(&Workload::THROUGHPUT), |cell| {
        results.ratio(cell.tenfold(), cell)
    });
    let build = results.build_times.as_ref();
    let handlers =
        build.map(|build| format!(" of {} handlers", with_commas(build.handlers as i64)));
    vec![
        growth.each("Cost per unit at ten times the size ÷ before", AtMost(1.5)),
        Judgement::of_one(
            &format!("Debug build{} ÷ kameo's", handlers.unwrap_or_default()),
            AtMost(0.25),
            build.map(|build| build.build.ratio()),
        ),
    ]
}

/// With the system allocator, which is what a program has unless it chooses another.
fn memory(results: &Results) -> Vec<Judgement> {
    use Workload::{Idle, IdleAsync, IdleEngine, IdleSupervised};

    let on_system = |cell| results.get(cell)?.with(Allocator::System);
    let beyond_fields = |cell| Some(on_system(cell)? - FIELD_BYTES as f64);
    let idle = Cell::qb(Idle, 1);
    let allocations = Figures::of(cells(&Workload::STEADY), |cell| {
        results.get(cell)?.allocations
    });
    vec![
        // None per unit. A queue that happens to grow further in the longer run adds a few in all.
        allocations.each("Heap allocations per unit in steady state", Under(0.001)),
        Figures::of([idle, idle.tenfold()], beyond_fields)
            .each("Bytes of an idle actor beyond its fields", AtMost(64.0)),
        Figures::of(cells(&[IdleSupervised, IdleAsync]), beyond_fields).each(
            "The same if it is supervised, or has run an async handler",
            AtMost(160.0),
        ),
        Figures::of(cells(&[IdleEngine]), on_system)
            .each("MiB resident with an idle engine of 64 cores", Under(16.0)),
    ]
}

/// qb's cells of these workloads.
fn cells(workloads: &[Workload]) -> Vec<Cell> {
    let on_each = |&workload: &Workload| {
        workload
            .cores()
            .iter()
            .map(move |&cores| Cell::qb(workload, cores))
    };
    workloads.iter().flat_map(on_each).collect()
}

fn against(results: &Results, cells: Vec<Cell>, peer: Runtime) -> Figures {
    Figures::of(cells, |cell| results.ratio(cell, cell.on(peer)))
}

fn leads(results: &Results, cells: Vec<Cell>) -> Figures {
    let has_every_peer = |&cell: &Cell| lead(results, cell).is_some_and(|lead| lead.is_complete);
    let is_complete = cells.iter().all(has_every_peer);
    Figures::of(cells, |cell| Some(lead(results, cell)?.ratio)).complete_if(is_complete)
}
