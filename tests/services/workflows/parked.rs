//! Very many runs that sleep.

use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;

use crate::rig::{HOUR, Rig, SECOND};

#[actor]
struct Trial(bool);

#[actor(durable = self.0)]
impl Trial {
    #[workflow]
    async fn expire(flow: Flow<Self>) -> Result<(), BoxError> {
        flow.sleep("an hour", HOUR).await?;
        Ok(flow.update("end", |trial, _| trial.0 = true).await?)
    }

    #[call]
    fn has_ended(&self) -> bool {
        self.0
    }
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn their_entities_sleep_early_and_the_runs_go_on() {
    const KEYS: u64 = 10_000;
    let rig = Rig::in_memory();
    let trials = rig
        .entities("trials")
        .store(&rig.store)
        .start(|_| Trial(false))
        .unwrap();
    for key in 0..KEYS {
        trials.get(key).send(TrialExpire);
        if key % 500 == 0 {
            rig.advance(SECOND / 10);
        }
    }
    rig.advance(SECOND);
    // 4,096 on each of two cores.
    assert!(
        (8192..8200).contains(&rig.stats().actors()),
        "{}",
        rig.stats().actors()
    );
    rig.advance(HOUR);
    let have_ended = rig.get(ask::all(
        (0..KEYS)
            .step_by(100)
            .map(|key| trials.get(key).has_ended()),
    ));
    assert_eq!(have_ended, [true; 100]);
}
