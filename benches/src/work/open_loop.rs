//! Open loop: requests fall due at a fixed rate, whether or not earlier ones have been answered.
//!
//! The service has core 0. The client is the same for every runtime: a thread on the next CPU that
//! spins, so that it is neither late to send nor slow to notice an answer.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::{Result, ensure};
use cpu_time::ThreadTime;

use super::busy::spin_for;
use super::race::PATIENCE;
use super::{Job, Workload};
use crate::pinning::pin_this_thread;

/// Capacity is one request in this time, so that every runtime gets the same rates.
const SERVICE_TIME: Duration = Duration::from_micros(20);
const LENGTH: Duration = Duration::from_millis(300);

pub fn serve(number: u64) -> u64 {
    spin_for(SERVICE_TIME);
    number
}

pub fn requests(workload: Workload) -> u64 {
    LENGTH.div_duration_f64(interval(workload)) as u64
}

fn interval(workload: Workload) -> Duration {
    let percent = match workload {
        Workload::OpenLoop10 => 10,
        Workload::OpenLoop50 => 50,
        _ => 90,
    };
    SERVICE_TIME * 100 / percent
}

/// Runs the client to its end. `ask` must be answered in order.
pub fn load<Answer: Future<Output = u64>>(
    job: &Job,
    ask: impl Fn(u64) -> Answer + Send,
) -> Result<()> {
    thread::scope(|scope| {
        let client = scope.spawn(|| {
            pin_this_thread(1);
            client(job, ask)
        });
        client.join().expect("the service answers")
    })
}

struct Pending<Answer> {
    due: Instant,
    answer: Pin<Box<Answer>>,
    /// Set if the answer came before those ahead of it were collected.
    ready: Option<u64>,
}

fn client<Answer: Future<Output = u64>>(job: &Job, ask: impl Fn(u64) -> Answer) -> Result<()> {
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    let mut context = Context::from_waker(&waker);
    let mut poll = |answer: &mut Pin<Box<Answer>>| match answer.as_mut().poll(&mut context) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    };
    let interval = interval(job.workload);
    let mut pending = VecDeque::<Pending<Answer>>::new();
    let mut round_trips = Vec::with_capacity(job.units as usize);
    let (mut sent, mut sum) = (0, 0);

    job.race.start();
    let own_cpu = ThreadTime::now();
    let mut due = Instant::now();
    while (round_trips.len() as u64) < job.units {
        let now = Instant::now();
        ensure!(now < due + PATIENCE, "no answer within {PATIENCE:?}");
        let mut has_news = woken.take();
        if sent < job.units && due <= now {
            sent += 1;
            let mut answer = Box::pin(ask(sent));
            // An ask may be sent only when first polled.
            let ready = poll(&mut answer);
            has_news |= ready.is_some();
            pending.push_back(Pending { due, answer, ready });
            due += interval;
        }
        while has_news
            && let Some(oldest) = pending.front_mut()
            && let Some(value) = oldest.ready.or_else(|| poll(&mut oldest.answer))
        {
            round_trips.push(oldest.due.elapsed());
            sum += value;
            pending.pop_front();
        }
        hint::spin_loop();
    }
    job.race.record(|outcome| outcome.round_trips = round_trips);
    job.race.finish_without_cpu(sum, own_cpu.elapsed());
    Ok(())
}

/// Lets the client leave the answers' memory alone until one has come.
struct Woken(AtomicBool);

impl Woken {
    fn take(&self) -> bool {
        self.0.load(Relaxed) && self.0.swap(false, Acquire)
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Release);
    }
}
