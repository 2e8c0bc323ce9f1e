use std::time::Duration;

use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;

#[actor]
pub struct Trial {
    has_ended: bool,
}

#[actor(durable = self.has_ended)]
impl Trial {
    #[workflow]
    pub async fn expire(flow: Flow<Self>, seconds: u64) -> Result<(), BoxError> {
        flow.sleep("trial", Duration::from_secs(seconds)).await?;
        Ok(flow.update("end", |trial, _| trial.has_ended = true).await?)
    }
}
