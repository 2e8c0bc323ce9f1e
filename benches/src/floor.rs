//! Ping-pong with no runtime at all: what the machine allows.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;
use std::{hint, thread};

use anyhow::Result;
use crossbeam_utils::CachePadded;

use crate::pinning::pin_this_thread;
use crate::statistics::median;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Rally, pause};
use crate::work::{Job, Workload};

/// What a line costs to move depends on its address, so the floor is a median over several.
const PLACES: usize = 9;
/// Few enough that most bursts pass without an interrupt.
const FLAT_TRIPS: u64 = 500;
const PACED_TRIPS: u64 = 25;

enum Ball {
    Ping(u64),
    Pong(u64),
}

/// The floor on one core.
pub fn queue_loop(job: &Job) -> Result<Outcome> {
    let play = || {
        pin_this_thread(0);
        let mut rally = Flat::new(job);
        let mut queue = VecDeque::from([Ball::Ping(rally.serve())]);
        while let Some(ball) = hint::black_box(&mut queue).pop_front() {
            match ball {
                Ball::Ping(number) => queue.push_back(Ball::Pong(number)),
                Ball::Pong(number) => {
                    if let Some(next) = rally.returned(number) {
                        queue.push_back(Ball::Ping(next));
                    }
                }
            }
        }
    };
    thread::scope(|scope| drop(scope.spawn(play)));
    job.race.wait()
}

/// The floor on two cores, in nanoseconds per unit of one of [`Workload::SERIAL`]: two pinned
/// threads bounce a counter through two cache lines. `None` if there is only one CPU.
///
/// A pause instruction delays a spinning thread, but without one it takes the line from the writer
/// more often, and slows it if they share a physical core. The faster way counts.
pub fn cache_lines(workload: Workload) -> Option<f64> {
    thread::available_parallelism()
        .ok()
        .filter(|cpus| cpus.get() > 1)?;
    let round_trip = bounce::<true>(workload).min(bounce::<false>(workload));
    let units = if workload == Workload::ThreadRing {
        2.0
    } else {
        1.0
    };
    Some(round_trip / units)
}

#[derive(Default)]
struct Lines {
    ping: CachePadded<AtomicU64>,
    pong: CachePadded<AtomicU64>,
}

fn bounce<const PAUSES: bool>(workload: Workload) -> f64 {
    let places: [Lines; PLACES] = Default::default();
    let is_paced = workload == Workload::Latency;
    let trips = if is_paced { PACED_TRIPS } else { FLAT_TRIPS };
    let burst = |lines: &Lines| {
        let trip = |number| {
            lines.ping.store(number, Release);
            wait_for::<PAUSES>(&lines.pong, number);
        };
        // The first only shows that the other thread is there.
        trip(1);
        let timed = 2..=trips + 1;
        if is_paced {
            median(timed.map(|number| {
                pause(workload);
                nanoseconds(|| trip(number))
            }))
        } else {
            nanoseconds(|| timed.for_each(trip)) / trips as f64
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            pin_this_thread(1);
            for lines in &places {
                for number in 1..=trips + 1 {
                    wait_for::<PAUSES>(&lines.ping, number);
                    lines.pong.store(number, Release);
                }
            }
        });
        let server = scope.spawn(|| {
            pin_this_thread(0);
            median(places.iter().map(burst))
        });
        server.join().expect("a burst does not panic")
    })
}

fn wait_for<const PAUSES: bool>(line: &AtomicU64, number: u64) {
    while line.load(Acquire) != number {
        if PAUSES {
            hint::spin_loop();
        }
    }
}

fn nanoseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_nanos() as f64
}
