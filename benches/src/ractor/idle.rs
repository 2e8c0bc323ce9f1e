use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::wiring::tell;
use crate::work::idle::{Census, batches};
use crate::work::{Job, Race};

struct HandIn(Race);

struct Idler;

impl Actor for Idler {
    type Msg = HandIn;
    type State = u64;
    type Arguments = u64;

    async fn pre_start(&self, _: ActorRef<HandIn>, number: u64) -> Result<u64, ActorProcessingErr> {
        Ok(number)
    }

    async fn handle(
        &self,
        _: ActorRef<HandIn>,
        HandIn(race): HandIn,
        number: &mut u64,
    ) -> Result<(), ActorProcessingErr> {
        race.finish(*number);
        Ok(())
    }
}

pub async fn start(job: &Job) {
    let mut census = Census::begin(job);
    for batch in batches(job.units) {
        for number in batch {
            let (idler, _) = Actor::spawn(None, Idler, number)
                .await
                .expect("the actor starts");
            census.addresses.push(idler);
        }
        tokio::spawn(async {}).await.expect("an empty task ends");
    }
    census.end(job);
    for idler in &census.addresses {
        tell(idler, HandIn(job.race.clone()));
    }
}
