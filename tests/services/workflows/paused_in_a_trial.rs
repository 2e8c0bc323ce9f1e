//! A run that is paused fails a crash test at once, where its asker would otherwise wait for ever.

use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::workflow::Flow;

#[actor]
struct Broken(());

#[actor(durable = self.0)]
impl Broken {
    #[workflow]
    async fn go(_flow: Flow<Self>) -> Result<(), BoxError> {
        panic!("as planned")
    }
}

#[test]
#[should_panic(expected = "of its workflow \"go\" is paused")]
fn the_test_fails_with_the_report() {
    Sim::crash_everywhere(1, |trial| {
        trial.run(|sim, store| {
            let broken = sim.entities("broken").store(store).start(|_| Broken(()));
            sim.run(broken.unwrap().get(1).go()).is_ok()
        });
    });
}
