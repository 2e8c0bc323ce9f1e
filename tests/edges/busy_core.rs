//! Outside asks to a core that always has work of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;

use crate::support::on_threads;

const QUEUED: u64 = 1000;

#[event]
struct Chore;

/// Is answered with the number of chores done so far.
#[event(reply = u64)]
struct Progress;

#[actor]
struct Busy(Arc<AtomicU64>);

#[actor]
impl Busy {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        (0..QUEUED).for_each(|_| ctx.addr().send(Chore));
    }

    #[on]
    fn chore(&self, _: Chore, ctx: &mut Ctx<Self>) {
        let began = Instant::now();
        while began.elapsed() < Duration::from_micros(5) {}
        self.0.fetch_add(1, Ordering::SeqCst);
        ctx.addr().send(Chore);
    }

    #[on]
    fn progress(&self, _: Progress) -> u64 {
        self.0.load(Ordering::SeqCst)
    }
}

#[test]
fn an_outside_ask_waits_for_a_few_handlers_and_not_for_the_whole_queue() {
    on_threads(|world| {
        let done = Arc::new(AtomicU64::new(0));
        let busy = world.spawn(Busy(done.clone()));
        world.until(|| done.load(Ordering::SeqCst) > 2 * QUEUED);
        let waited = |_| {
            let before = done.load(Ordering::SeqCst);
            world.get(busy.ask(Progress)) - before
        };
        let mut waits: Vec<_> = (0..101).map(waited).collect();
        waits.sort_unstable();
        // The median, because this thread can lose its CPU between counting and asking.
        assert!(waits[50] <= 50, "{waits:?}");
        busy.kill();
    });
}
