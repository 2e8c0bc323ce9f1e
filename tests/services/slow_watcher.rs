//! A reader that stops in the middle of waiting, as one arm of a `select!` does.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

#[actor]
struct Meter(u64);

#[actor(durable = self.0)]
impl Meter {
    #[call]
    fn add(&mut self) -> () {
        self.0 += 1;
    }

    #[call(watch)]
    fn level(&self) -> u64 {
        self.0
    }
}

#[test]
fn it_gets_the_newest_value_and_no_earlier_one() {
    let sim = Sim::new(1);
    let meters = sim
        .entities("meters")
        .store(&Store::memory())
        .start(|_| Meter(0));
    let meter = meters.unwrap().get(1);
    let mut watch = meter.watch_level();
    let mut read = || {
        let poll = |_| {
            sim.advance(Duration::from_secs(1));
            match pin!(watch.next()).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(value) => value,
                Poll::Pending => None,
            }
        };
        Vec::from_iter((0..5).filter_map(poll))
    };
    assert_eq!(read(), [0]);
    (0..5).for_each(|_| sim.run(meter.add()).unwrap());
    assert_eq!(read(), [5]);
}
