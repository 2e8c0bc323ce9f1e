//! Skew: long and short jobs in turn. Dealt out in turn to two workers, all long ones go to one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::busy::spin_for;
use super::{Job, Total};

const LONG: Duration = Duration::from_micros(100);
const SHORT: Duration = Duration::from_micros(2);

/// Does jobs for any number of threads.
#[derive(Clone)]
pub struct Workshop(Arc<Mutex<Total>>);

impl Workshop {
    pub fn new(job: &Job) -> Self {
        Self(Arc::new(Mutex::new(Total::new(job.units, &job.race))))
    }

    pub fn work(&self, number: u64) {
        spin_for(if number % 2 == 1 { LONG } else { SHORT });
        self.0.lock().expect("no job panics").add(number);
    }
}
