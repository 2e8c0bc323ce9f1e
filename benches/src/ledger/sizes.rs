//! What one change to a collection, and one page of a query, cost at a given size.

use anyhow::Result;
use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::store::{Log, Map};

use super::load::Load;
use super::payments::IN_FLIGHT;
use crate::statistics::median;

const ROUNDS: u64 = 5;
const REQUESTS: u64 = 200;
const PAGE: u64 = 100;

#[actor]
struct Shelf {
    place: u64,
    map: Map<u64, u64>,
    log: Log<u64>,
}

#[actor(durable = self.place, rows = [self.map, self.log])]
impl Shelf {
    /// Answers whether the key was there.
    #[call]
    fn set(&mut self, key: u64, value: u64) -> bool {
        self.map.insert(key, value).is_some()
    }

    #[call]
    fn push(&mut self) -> u64 {
        self.log.push(0);
        self.log.len()
    }
}

#[actor]
struct Filed(u64);

#[actor(durable = self.0)]
impl Filed {
    #[call]
    fn file(&mut self, place: u64) -> bool {
        self.0 = place;
        true
    }

    #[index]
    fn place(&self) -> Option<u64> {
        Some(self.0)
    }
}

/// Microseconds for each request, one at a time.
fn cost<Q: Ask<Reply = bool>>(
    load: &Load,
    request: impl Fn(u64) -> Q + Clone + Send + 'static,
) -> Result<f64> {
    let round = |round| load.run(round * REQUESTS..(round + 1) * REQUESTS, 1, request.clone());
    let times = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    Ok(median(
        times
            .iter()
            .map(|time| time.as_secs_f64() * 1e6 / REQUESTS as f64),
    ))
}

/// Of a change to a map, and of a push to a log.
pub fn rows(store: &Store, rows: u64) -> Result<[f64; 2]> {
    let load = Load::new()?;
    let shelves = load
        .engine
        .entities("shelves")
        .store(store)
        .start(|_| Shelf {
            place: 0,
            map: Map::new("map"),
            log: Log::new("log"),
        })?;
    let shelf = shelves.get(0);
    let (filled, changed) = (shelf.clone(), shelf.clone());
    load.run(0..rows, IN_FLIGHT, move |key| {
        ask::all([
            filled.set(key, 0).map(|was_there| !was_there).boxed(),
            filled.push().map(|length| length > 0).boxed(),
        ])
        .map(|are_right| are_right == [true; 2])
    })?;
    let costs = [
        cost(&load, move |number| {
            changed.set(fastrand::u64(..rows), number + 1)
        })?,
        cost(&load, move |number| {
            shelf.push().map(move |length| length == rows + number + 1)
        })?,
    ];
    load.finish()?;
    Ok(costs)
}

pub fn query(store: &Store, keys: u64) -> Result<f64> {
    let (load, keys) = (Load::new()?, keys.max(2 * PAGE));
    let files = load
        .engine
        .entities("files")
        .store(store)
        .start(|_| Filed(0))?;
    let filled = files.clone();
    load.run(0..keys, IN_FLIGHT, move |key| filled.get(key).file(key + 1))?;
    let cost = cost(&load, move |_| {
        let from = fastrand::u64(..keys - PAGE);
        let page = files.by_place_in(from + 1..).limit(PAGE as usize).keys();
        page.map(move |page| {
            page.keys().len() == PAGE as usize && page.keys()[0].as_str() == from.to_string()
        })
    })?;
    load.finish()?;
    Ok(cost)
}
