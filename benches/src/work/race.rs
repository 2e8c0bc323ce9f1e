//! The stopwatch and finish line of a run, shared by its actors and the harness.

use std::fmt::Display;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::{allocator, cpu};

/// A lost event leaves a run without an end, so the harness gives up after this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub sum: u64,
    pub elapsed: Duration,
    /// Of all the threads of the process.
    pub cpu: Duration,
    /// Zero unless [`allocator::counting`] is under way.
    pub allocations: u64,
    /// Only the latency and open-loop workloads have these.
    pub round_trips: Vec<Duration>,
    /// Only the memory workloads have this.
    pub resident_bytes: usize,
}

#[derive(Clone)]
pub struct Race(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    /// The CPU time, the time and the allocation count at the first event.
    start: Option<(Duration, Instant, u64)>,
    unfinished: u64,
    outcome: Outcome,
    error: Option<String>,
}

impl Race {
    /// A race that ends with the last of `finishers` calls to [`finish`](Self::finish).
    pub fn new(finishers: u64) -> Self {
        let state = State {
            unfinished: finishers,
            ..State::default()
        };
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    /// Starts the stopwatch, unless another actor already has.
    pub fn start(&self) {
        self.state()
            .start
            .get_or_insert_with(|| (cpu::used(), Instant::now(), allocator::count()));
    }

    /// Hands in one part of the sum.
    #[cold]
    pub fn finish(&self, part: u64) {
        self.finish_without_cpu(part, Duration::ZERO);
    }

    /// The same for a last finisher whose own CPU time is not to count.
    pub fn finish_without_cpu(&self, part: u64, own_cpu: Duration) {
        let mut state = self.state();
        state.outcome.sum += part;
        state.unfinished -= 1;
        if state.unfinished == 0 {
            let (cpu_before, started, allocations_before) =
                state.start.expect("the race has started");
            state.outcome.elapsed = started.elapsed();
            state.outcome.allocations = allocator::count() - allocations_before;
            state.outcome.cpu = cpu::used().saturating_sub(cpu_before + own_cpu);
            self.0.1.notify_all();
        }
    }

    /// Adds to the outcome. Call it before the last [`finish`](Self::finish).
    pub fn record(&self, write: impl FnOnce(&mut Outcome)) {
        write(&mut self.state().outcome);
    }

    /// Ends the race without a result.
    pub fn abandon(&self, cause: impl Display) {
        self.state().error.get_or_insert_with(|| cause.to_string());
        self.0.1.notify_all();
    }

    pub fn wait(&self) -> Result<Outcome> {
        let running = |state: &mut State| state.unfinished > 0 && state.error.is_none();
        let waited = self.0.1.wait_timeout_while(self.state(), PATIENCE, running);
        let (state, timeout) = waited
            .ok()
            .context("an actor panicked at the finish line")?;
        if let Some(error) = &state.error {
            bail!("{error}");
        }
        if timeout.timed_out() {
            bail!("no result within {PATIENCE:?}");
        }
        Ok(state.outcome.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0
            .0
            .lock()
            .expect("no actor has panicked at the finish line")
    }
}
