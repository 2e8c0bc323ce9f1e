use anyhow::Result;

use super::Cores;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::skew::Workshop;

/// A task for each job. The work-stealing scheduler takes no notice of the core.
pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let workshop = Workshop::new(job);
    cores.settle();
    job.race.start();
    for number in 1..=job.units {
        let workshop = workshop.clone();
        cores.spawn_on(0, async move { workshop.work(number) });
    }
    job.race.wait()
}
