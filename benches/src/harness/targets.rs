//! qb's targets, and whether a run met them.

use qb_runtime::Key;

use super::judgement::Goal::{AtLeast, AtMost, Under};
use super::judgement::{Figures, Judgement};
use super::lead::{is_crossing, lead};
use super::results::{Cell, Results};
use crate::allocator::Allocator;
use crate::http_rates::{HttpRates, Service};
use crate::ledger_rates::LedgerRates;
use crate::markdown::with_commas;
use crate::runtime::Runtime;
use crate::service_figures::{Measure, ServiceFigure};
use crate::work::Workload;
use crate::work::front::CHORE_TIME;
use crate::work::idle::FIELD_BYTES;

pub fn judge(results: &Results) -> Vec<Judgement> {
    let parts = [
        http,
        on_cores,
        services,
        guards,
        between_actors,
        entities,
        ledger,
        data_and_workflows,
        growth_and_build,
        memory,
    ];
    parts.iter().flat_map(|part| part(results)).collect()
}

fn http(results: &Results) -> Vec<Judgement> {
    let worst = |is_counted: &dyn Fn(&HttpRates) -> bool, over: fn(&HttpRates) -> f64| {
        let counted = results.http.iter().filter(|rates| is_counted(rates));
        counted
            .map(|rates| rates.qb.per_second / over(rates))
            .min_by(f64::total_cmp)
    };
    let actors = |rates: &HttpRates| rates.tokio_actors.per_second;
    let on = |cpus, connections: &'static [u32]| {
        move |rates: &HttpRates| {
            rates.service != Service::Report
                && rates.cpus == cpus
                && connections.contains(&rates.connections)
        }
    };
    let all = [
        (
            "http, one CPU: rate ÷ Tokio actors'",
            1.05,
            worst(&on(1, &[8, 256]), actors),
        ),
        (
            "http, one CPU: rate ÷ axum's alone",
            0.95,
            worst(&on(1, &[8, 256]), |rates| rates.no_actors.per_second),
        ),
        (
            "http, two CPUs, 256 connections: rate ÷ Tokio actors'",
            1.1,
            worst(&on(2, &[256]), actors),
        ),
        (
            "http, two CPUs, 8 connections: rate ÷ Tokio actors'",
            0.9,
            worst(&on(2, &[8]), actors),
        ),
        (
            "`report_http`: rate ÷ Tokio actors'",
            1.0,
            worst(&|rates| rates.service == Service::Report, actors),
        ),
    ];
    all.map(|(target, goal, figure)| Judgement::of_one(target, AtLeast(goal), figure))
        .into()
}

/// With `tokio_on_cores`.
fn on_cores(results: &Results) -> Vec<Judgement> {
    let front = |workload: Workload, goal| {
        let best = |runtime| {
            let times = [1, 2].map(|cores| results.median(Cell::new(workload, cores, runtime)));
            Some(times[0]?.min(times[1]?))
        };
        let ratio = best(Runtime::QbTokio)
            .zip(best(Runtime::Tokio))
            .map(|(qb, tokio)| qb / tokio);
        Judgement::of_one(
            &format!("{workload}, on the cores: time ÷ Tokio's best"),
            AtMost(goal),
            ratio,
        )
    };
    let over = |cells: Vec<Cell>, base| {
        Figures::of(cells, |cell| {
            results.ratio(cell.on(Runtime::QbTokio), cell.on(base))
        })
    };
    let actors_on = |cores| {
        over(
            cells(&Workload::THROUGHPUT)
                .into_iter()
                .filter(|cell| cell.cores == cores)
                .collect(),
            Runtime::Qb,
        )
    };
    vec![
        front(Workload::Front, 0.7),
        front(Workload::FrontOne, 0.5),
        actors_on(1).each(
            "Actors with `tokio_on_cores` ÷ without, one core",
            AtMost(1.03),
        ),
        actors_on(2).each(
            "Actors with `tokio_on_cores` ÷ without, two cores",
            AtMost(1.15),
        ),
        over(cells(&Workload::OPEN_LOOP), Runtime::Tokio).each(
            "open-loop, with `tokio_on_cores`: p99 ÷ Tokio's",
            AtMost(1.0),
        ),
    ]
}

fn services(results: &Results) -> Vec<Judgement> {
    use Workload::{Front, FrontBusy, FrontOne, Skew, Sparse};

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
    let mut crossing = cells(&Workload::SERIAL);
    crossing.retain(|&cell| is_crossing(cell));
    let floor = Figures::of(crossing.clone(), |cell| results.get(cell)?.over_floor());
    vec![
        stakker.mean("One core, time ÷ stakker's: geometric mean", AtMost(0.75)),
        stakker.each("One core, time ÷ stakker's: worst", AtMost(1.15)),
        leads(results, cells(&[Workload::Report])).each("report: lead over Tokio", AtLeast(1.7)),
        leads(results, cells(&[Workload::BankAsync]))
            .each("bank-async: lead over Tokio", AtLeast(2.5)),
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
        let target = format!(
            "ledger on {}: rate ÷ the same writes batched by hand",
            rates.store
        );
        Judgement::of_one(&target, AtLeast(0.75), Some(rates.qb / rates.batched))
    };
    results.ledger.iter().map(on_store).collect()
}

fn data_and_workflows(results: &Results) -> Vec<Judgement> {
    let judge = |each: &ServiceFigure| {
        let goal = match each.measure {
            Measure::Once | Measure::Index => AtLeast(0.7),
            Measure::Map | Measure::Log | Measure::Query => AtMost(1.5),
            Measure::Flow | Measure::FlowAlone => AtLeast(1.0),
            Measure::ParkedMemory | Measure::RestartedMemory => AtMost(100.0),
            Measure::TimeToServe => AtMost(1.0),
        };
        let figure = each.figure / each.beside.unwrap_or(1.0);
        Judgement::of_one(
            &format!("{}, on {}", each.measure, each.store),
            goal,
            Some(figure),
        )
    };
    results.services.iter().map(judge).collect()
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
    let all = workloads.iter().flat_map(on_each);
    all.filter(|cell| Runtime::Qb.supports(cell.workload, cell.cores))
        .collect()
}

fn against(results: &Results, cells: Vec<Cell>, peer: Runtime) -> Figures {
    Figures::of(cells, |cell| results.ratio(cell, cell.on(peer)))
}

fn leads(results: &Results, cells: Vec<Cell>) -> Figures {
    let has_every_peer = |&cell: &Cell| lead(results, cell).is_some_and(|lead| lead.is_complete);
    let is_complete = cells.iter().all(has_every_peer);
    Figures::of(cells, |cell| Some(lead(results, cell)?.ratio)).complete_if(is_complete)
}
