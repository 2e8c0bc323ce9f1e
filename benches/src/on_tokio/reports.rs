//! The client of the report workload, for actix, kameo and ractor.

use crate::work::Job;
use crate::work::report::IN_FLIGHT;

/// One task for each request in flight, which costs these peers less than an actor that spawns a
/// task per request.
pub async fn request_reports<Ask, Report>(job: Job, ask: Ask)
where
    Ask: Fn(u64) -> Report + Clone + Send + 'static,
    Report: Future<Output = u64> + Send,
{
    job.race.start();
    let lane = |first| {
        let ask = ask.clone();
        tokio::spawn(async move {
            let mut sum = 0;
            for request in (first..=job.units).step_by(IN_FLIGHT as usize) {
                sum += ask(request).await;
            }
            sum
        })
    };
    let mut sum = 0;
    for lane in (1..=IN_FLIGHT).map(lane).collect::<Vec<_>>() {
        match lane.await {
            Ok(part) => sum += part,
            Err(error) => return job.race.abandon(error),
        }
    }
    job.race.finish(sum);
}
