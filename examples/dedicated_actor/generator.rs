//! The front of the service, which only spawns an actor for each request.

use qb::forecast::{GenerateReport, Report, Series};
use qb_runtime::prelude::*;

/// Takes the factory of the dedicated actor as a parameter, so that a test can put another in its place.
#[actor]
pub struct Generator<Job> {
    make_job: Box<dyn Fn(Series, Reply<Report>) -> Job + Send>,
}

#[actor]
impl<Job: Actor> Generator<Job> {
    pub fn new(make_job: impl Fn(Series, Reply<Report>) -> Job + Send + 'static) -> Self {
        Self {
            make_job: Box::new(make_job),
        }
    }

    #[on]
    fn generate(
        &self,
        GenerateReport(series): GenerateReport,
        reply: Reply<Report>,
        ctx: &mut Ctx<Self>,
    ) {
        ctx.spawn((self.make_job)(series, reply));
    }
}
