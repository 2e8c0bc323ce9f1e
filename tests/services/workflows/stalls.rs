//! A body that loops without a step.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Store};

static IS_NAMED: AtomicBool = AtomicBool::new(false);

#[actor]
struct Looper(());

#[actor(durable = self.0)]
impl Looper {
    #[workflow]
    async fn go_round(flow: Flow<Self>) -> Result<(), BoxError> {
        flow.sleep("first", Duration::from_millis(1)).await?;
        while !IS_NAMED.load(SeqCst) {
            std::thread::yield_now();
        }
        Ok(())
    }
}

#[test]
fn on_stall_names_the_workflow() {
    let (sender, stalls) = mpsc::channel();
    let engine = Engine::builder()
        .cores(1)
        .on_stall(Duration::from_millis(200), move |stall| {
            _ = sender.send(stall.to_string())
        })
        .start()
        .unwrap();
    let loopers = engine
        .entities("loopers")
        .store(&Store::memory())
        .start(|_| Looper(()))
        .unwrap();
    loopers.get(7).send(LooperGoRound);
    let stall = stalls.recv().unwrap();
    IS_NAMED.store(true, SeqCst);
    assert!(
        stall.starts_with("Looper ") && stall.ends_with("LooperGoRound"),
        "{stall}"
    );
    engine.shutdown().into_result().unwrap();
}
