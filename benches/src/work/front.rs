//! Front: Tokio tasks ask one actor, as the connections of a server would.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Job;
use super::busy::spin_for;

pub const TASKS: u64 = 256;
pub const TEXT: &str = "customers/41/orders/latest";
/// The events that the busy neighbour always has waiting.
pub const QUEUED_CHORES: usize = 1_000;
pub const CHORE_TIME: Duration = Duration::from_micros(1);

pub struct Query {
    number: u64,
    text: String,
}

impl Query {
    #[inline]
    pub fn answer(self) -> u64 {
        self.number + self.text.len() as u64
    }
}

/// The asking tasks, to be spawned. Each has one query in flight.
pub fn clients<Ask, Answer>(
    job: &Job,
    ask: Ask,
) -> impl Iterator<Item = impl Future<Output = ()> + Send + use<Ask, Answer>>
where
    Ask: Fn(Query) -> Answer + Clone + Send + 'static,
    Answer: Future<Output = u64> + Send,
{
    let (tasks, units) = (job.workload.finishers(job.units), job.units);
    (1..=tasks).map(move |first| {
        let (race, ask) = (job.race.clone(), ask.clone());
        async move {
            race.start();
            let mut sum = 0;
            for number in (first..=units).step_by(tasks as usize) {
                let text = TEXT.to_owned();
                sum += ask(Query { number, text }).await;
            }
            race.finish(sum);
        }
    })
}

/// The work of the neighbour that keeps the actor's core full, until it is told to stop.
#[derive(Clone, Default)]
pub struct Chores {
    stopped: Arc<AtomicBool>,
}

impl Chores {
    /// Does one chore, and says whether to queue another.
    pub fn do_one(&self) -> bool {
        spin_for(CHORE_TIME);
        !self.stopped.load(Relaxed)
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }
}
