//! Payments among durable accounts, with full syncs: on qb, as a transaction each, and batched by hand.
//!
//! The databases are made in the temporary folder, so `TMPDIR` chooses the disk.

mod by_hand;
mod flow;
mod load;
mod on_qb;
pub mod over_http;
pub mod parked;
mod payments;
mod postgres;
pub mod services;
mod sizes;
mod sqlite;

use std::io::{Seek, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::by_hand::Database;
use self::on_qb::{Ids, Plain};
use self::payments::{IN_FLIGHT, Payments};
use crate::ledger_rates::LedgerRates;
use crate::options::Options;
use crate::proxy::Proxy;
use crate::statistics::median;

const ACCOUNTS: f64 = 10_000.0;
const PAYMENTS: f64 = 100_000.0;
/// Each of these waits for a sync of its own.
const PAYMENTS_ONE_BY_ONE: f64 = 500.0;
const FAR_ROUND_TRIP: Duration = Duration::from_millis(4);
const SYNCS: usize = 25;
const MOST_ROUNDS: usize = 3;

type Way = fn(&mut dyn Database, &Payments) -> Result<Duration>;

/// On each store that is installed.
pub fn measure(options: &Options) -> Vec<Result<LedgerRates>> {
    let mut rates = vec![on_store("SQLite", options, sqlite::Sqlite::new)];
    // The fixture says so if there is no Postgres.
    if let Some(server) = crate::postgres_fixture::Postgres::start_with(&["fsync = on"]) {
        let schema = || postgres::Postgres::new(server.new_url());
        rates.push(on_store("Postgres", options, schema));
        let proxy = Proxy::with_round_trip(server.port(), FAR_ROUND_TRIP);
        let schema = || postgres::Postgres::new(server.by_way_of(&server.new_url(), proxy.port));
        rates.push(on_store("Postgres, 2 ms away", options, schema));
    }
    rates
}

fn on_store<D: Database>(
    store: &str,
    options: &Options,
    new_database: impl Fn() -> Result<D>,
) -> Result<LedgerRates> {
    let scaled = |size: f64| (size * options.scale()).ceil() as usize;
    let ways: [(Way, f64); 4] = [
        (
            |database, payments| {
                on_qb::run::<Plain>(&database.store()?, payments, IN_FLIGHT, Ids::None)
            },
            PAYMENTS,
        ),
        (
            |database, payments| on_qb::run::<Plain>(&database.store()?, payments, 1, Ids::None),
            PAYMENTS_ONE_BY_ONE,
        ),
        (by_hand::one_by_one, PAYMENTS_ONE_BY_ONE),
        (by_hand::batched, PAYMENTS),
    ];
    let rate = |(way, count): (Way, f64)| {
        let payments = Payments::new(scaled(ACCOUNTS), scaled(count));
        let mut database = new_database()?;
        let elapsed = way(&mut database, &payments)?;
        ensure!(
            database.balances()? == payments.final_balances() && database.stored_events()? == 0,
            "the database does not hold what was paid"
        );
        Ok(payments.per_second(elapsed))
    };
    let (mut rates, mut syncs) = ([const { Vec::new() }; 4], Vec::new());
    let rounds = if options.quick { 1 } else { MOST_ROUNDS };
    for round in 0..rounds.min(options.runs().into()) {
        syncs.extend(time_syncs()?);
        // Each round begins with another way.
        for index in (round..round + ways.len()).map(|turn| turn % ways.len()) {
            rates[index].push(rate(ways[index]).with_context(|| format!("ledger on {store}"))?);
        }
    }
    let [qb, qb_one_by_one, one_by_one, batched] = rates.map(|rates| median(rates.into_iter()));
    Ok(LedgerRates {
        store: store.to_owned(),
        sync_ms: median(syncs.into_iter()),
        qb,
        qb_one_by_one,
        one_by_one,
        batched,
    })
}

/// The milliseconds that it takes to overwrite one page and sync it, as a commit to a log does.
fn time_syncs() -> Result<Vec<f64>> {
    let mut file = tempfile::tempfile()?;
    let sync = |round| {
        let started = Instant::now();
        file.rewind()?;
        file.write_all(&[round as u8; 4096])?;
        file.sync_data()?;
        Ok(started.elapsed().as_secs_f64() * 1e3)
    };
    (0..SYNCS).map(sync).collect()
}
