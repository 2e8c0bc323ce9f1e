use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use crate::outcome::ActorId;
use crate::raw::tests::for_each_seed;
use crate::scheduler::{Core, Current, Pass, Role, Settings, Shared};
use crate::sys::{Clock, Executor, Time};

/// In the order of arming.
type Model = Vec<(Time, ActorId, u32)>;

/// Removes the timers that are due, and returns their numbers in the order in which they must fire.
fn take_due(model: &mut Model, now: Time, budget: usize) -> Vec<u32> {
    model.sort_by_key(|timer| timer.0);
    let due = model.partition_point(|timer| timer.0 <= now).min(budget);
    model.drain(..due).map(|timer| timer.2).collect()
}

#[test]
fn timers_fire_as_a_sorted_list_would() {
    for_each_seed(50, |rng| {
        let clock = Clock::simulated();
        let executor = Executor::new(clock.clone(), thread::current());
        let core = Core::new(
            Shared::new(1, Settings::default(), Some(executor)).unwrap(),
            0,
        );
        let (mut model, fired) = (Model::new(), Rc::new(RefCell::new(Vec::new())));
        let mut numbers = 0..;
        let pass = |budget| {
            let pass = Pass {
                budget,
                polls: true,
                max_inbox_delay: 0,
                first_lane: 0,
            };
            Current::enter(&core, || core.step(pass));
            fired.take()
        };
        for _ in 0..100 {
            let budget = rng.usize(1..100);
            let due = take_due(&mut model, clock.now(), budget);
            for number in numbers.by_ref().take(rng.usize(..60)) {
                let delay = match rng.u8(..20) {
                    0 => Duration::MAX,
                    _ => Duration::from_millis(rng.u64(..30)),
                };
                let fired = fired.clone();
                let (id, _) = core.call_after(delay, move |_| fired.borrow_mut().push(number));
                model.push((clock.now().after(delay), id, number));
            }
            // Now and then nearly all, so that the heap is swept.
            let cancelled_in_ten = [0, 1, 1, 9][rng.usize(..4)];
            model
                .extract_if(.., |_| rng.u8(..10) < cancelled_in_ten)
                .for_each(|timer| core.remove(timer.1));

            assert_eq!(pass(budget), due);
            assert_eq!(core.next_deadline(), model.iter().map(|it| it.0).min());
            assert_eq!(core.port.metrics.live(Role::Timer), model.len() as i64);
            clock.advance_to(clock.now().after(Duration::from_millis(rng.u64(..5))));
        }
        core.close();
        assert_eq!(Rc::strong_count(&fired), 1);
    });
}
