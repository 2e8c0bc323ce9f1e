use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;

use super::{Cores, tell};
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::rally::Rally;

pub fn run<R: Rally>(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (returner, mut pings) = unbounded_channel();
    let (server, mut pongs) = unbounded_channel();
    cores.spawn_on(job.core(1), async move {
        while let Some(number) = pings.recv().await {
            tell(&server, number);
        }
    });
    cores.settle();
    let mut rally = R::new(job);
    cores.spawn_on(0, async move {
        tell(&returner, rally.serve());
        while let Some(number) = pongs.recv().await {
            if let Some(next) = rally.returned(number) {
                tell(&returner, next);
            }
        }
    });
    job.race.wait()
}
