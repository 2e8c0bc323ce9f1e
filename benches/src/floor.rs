//! Ping-pong with no runtime at all: what the machine allows.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{hint, thread};

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;

use crate::pinning::pin_this_thread;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Rally};

pub fn run(job: &Job) -> Result<Outcome> {
    let cpus = thread::available_parallelism()?.get();
    ensure!(
        job.cores <= cpus,
        "two spinning threads need two CPUs; use --cores 1"
    );
    if job.cores == 1 {
        thread::scope(|scope| drop(scope.spawn(|| queue_loop(job))));
    } else {
        cache_lines(job);
    }
    job.race.wait()
}

enum Ball {
    Ping(u64),
    Pong(u64),
}

fn queue_loop(job: &Job) {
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
}

fn cache_lines(job: &Job) {
    let ping = CachePadded::new(AtomicU64::new(0));
    let pong = CachePadded::new(AtomicU64::new(u64::MAX));
    thread::scope(|scope| {
        scope.spawn(|| {
            pin_this_thread(1);
            pong.store(0, Release);
            for previous in 0..job.units {
                pong.store(changed(&ping, previous), Release);
            }
        });
        scope.spawn(|| {
            pin_this_thread(0);
            let mut rally = Flat::new(job);
            changed(&pong, u64::MAX);
            let mut next = Some(rally.serve());
            while let Some(number) = next {
                ping.store(number, Release);
                next = rally.returned(changed(&pong, number - 1));
            }
        });
    });
}

/// Spins without a pause instruction, which would add its own delay to the floor.
fn changed(line: &AtomicU64, previous: u64) -> u64 {
    loop {
        let value = line.load(Acquire);
        if value != previous {
            return value;
        }
    }
}
