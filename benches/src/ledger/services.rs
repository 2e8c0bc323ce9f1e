//! Request ids, indexes, collections and workflows, each beside what it is judged by.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use qb_runtime::Store;

use super::by_hand::Database;
use super::on_qb::{self, Ids, Indexed, Plain};
use super::over_http::{self, Request};
use super::payments::{IN_FLIGHT, Payments};
use super::{ACCOUNTS, MOST_ROUNDS, PAYMENTS, parked, postgres, sizes, sqlite};
use crate::options::Options;
use crate::service_figures::{Measure, ServiceFigure};
use crate::statistics::median;

pub fn measure(options: &Options) -> Result<Vec<ServiceFigure>> {
    let mut figures = on_store("SQLite", options, sqlite::Sqlite::new).context("on SQLite")?;
    if let Some(server) = crate::postgres_fixture::Postgres::start_with(&["fsync = on"]) {
        figures.extend(
            on_store("Postgres", options, || {
                postgres::Postgres::new(server.new_url())
            })
            .context("on Postgres")?,
        );
    }
    let parked = parked::measure((1e6 * options.scale()).ceil() as u64).context("parked")?;
    let measures = [
        Measure::ParkedMemory,
        Measure::RestartedMemory,
        Measure::TimeToServe,
    ];
    figures.extend(
        measures
            .into_iter()
            .zip(parked)
            .map(|(measure, figure)| ServiceFigure {
                measure,
                store: "SQLite".to_owned(),
                figure,
                beside: None,
            }),
    );
    Ok(figures)
}

/// The median rate of each way. Each round begins with another.
fn rates<const N: usize>(
    options: &Options,
    ways: [&dyn Fn() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let (mut rates, rounds) = (
        [const { Vec::new() }; N],
        if options.quick { 1 } else { MOST_ROUNDS },
    );
    for round in 0..rounds.min(options.runs().into()) {
        for way in (round..round + N).map(|turn| turn % N) {
            rates[way].push(ways[way]()?);
        }
    }
    Ok(rates.map(|rates| median(rates.into_iter())))
}

fn on_store<D: Database>(
    store: &str,
    options: &Options,
    new_database: impl Fn() -> Result<D>,
) -> Result<Vec<ServiceFigure>> {
    let scaled = |size: f64| (size * options.scale()).ceil() as u64;
    let payments = Payments::new(scaled(ACCOUNTS) as usize, scaled(PAYMENTS) as usize);
    let ledger = |run: fn(&Store, &Payments, usize, Ids) -> Result<Duration>, ids| {
        let mut database = new_database()?;
        let elapsed = run(&database.store()?, &payments, IN_FLIGHT, ids)?;
        ensure!(
            database.balances()? == payments.final_balances(),
            "the database does not hold what was paid"
        );
        Ok(payments.per_second(elapsed))
    };
    let [plain, once, indexed] = rates(
        options,
        [
            &|| ledger(on_qb::run::<Plain>, Ids::None),
            &|| ledger(on_qb::run::<Plain>, Ids::OnEach),
            &|| ledger(on_qb::run::<Indexed>, Ids::None),
        ],
    )?;
    let flow = |request, connections| {
        let database = new_database()?;
        let server = over_http::start(&database.location())?;
        over_http::check(&server)?;
        over_http::rate(&server, request, connections, 1)
    };
    let flows = |connections| {
        rates(
            options,
            [&|| flow(Request::Flow, connections), &|| {
                flow(Request::FlowByHand, connections)
            }],
        )
    };
    let rows = |rows| sizes::rows(&new_database()?.store()?, scaled(rows));
    let query = |keys| sizes::query(&new_database()?.store()?, scaled(keys));
    let (small, large) = (rows(1e3)?, rows(1e5)?);
    let pairs = [
        (Measure::Once, [once, plain]),
        (Measure::Index, [indexed, plain]),
        (Measure::Map, [large[0], small[0]]),
        (Measure::Log, [large[1], small[1]]),
        (Measure::Query, [query(1e6)?, query(1e4)?]),
        (Measure::Flow, flows(64)?),
        (Measure::FlowAlone, flows(1)?),
    ];
    Ok(pairs
        .map(|(measure, [figure, beside])| ServiceFigure {
            measure,
            store: store.to_owned(),
            figure,
            beside: Some(beside),
        })
        .into())
}
