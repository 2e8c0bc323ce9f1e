//! Walks over unread records, while the reader and the writer go on between their steps.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::samples::{Census, Plain, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Consumer, NextRoute, Payload, Producer, Queue, Record};

const SEEDS: u64 = if cfg!(miri) { 2 } else { 50 };

/// A walk saw no record twice, none that had been taken, and all of the first `marked` that were never taken.
#[derive(Default)]
struct Model {
    pushed: u64,
    taken: u64,
    seen: Vec<u64>,
}

impl Model {
    fn see(&mut self, number: u64) {
        assert!((self.taken..self.pushed).contains(&number));
        assert!(self.seen.last() < Some(&number));
        self.seen.push(number);
    }

    fn take(&mut self, record: Record<'_, Plain>) {
        assert_eq!(open(record), self.taken);
        self.taken += 1;
    }

    fn check(&mut self, marked: u64) {
        assert!((self.taken..marked).all(|number| self.seen.contains(&number)));
        self.seen.clear();
    }
}

#[test]
fn a_walk_over_a_queue_sees_each_record_that_stays_once() {
    for_each_seed(SEEDS, |rng| {
        let (queue, other) = (Queue::<Plain>::default(), Queue::<Plain>::default());
        let (census, mut model) = (Census::default(), Model::default());
        let work = |model: &mut Model, rng: &mut fastrand::Rng, pushes| {
            for _ in 0..rng.usize(..pushes) {
                let number = model.pushed;
                with_any_sample!(rng, number, &census, |sample| queue.push(number, sample));
                model.pushed += 1;
            }
            queue.drain(rng.usize(..90), |record| {
                model.take(record);
                ControlFlow::Continue(())
            });
            queue.trim(0);
        };
        with_any_sample!(rng, 0, &census, |sample| other.push(0, sample));
        for _ in 0..3 {
            work(&mut model, rng, 400);
            let marked = model.pushed;
            for segment in queue.segments() {
                queue.peek(segment, &Cell::new(0), |number, ()| model.see(number));
                other.peek(segment, &Cell::new(0), |_, ()| {
                    panic!("it is another queue's segment")
                });
                work(&mut model, rng, 20);
            }
            model.check(marked);
        }
        assert_eq!(census.alive() as u64, model.pushed - model.taken + 1);
    });
}

/// For a lane that is awake.
fn push_to_lane(lane: &Producer<Plain>, number: u64, sample: impl Payload<Plain>) {
    super::lane::push(lane, number, sample, || assert!(lane.publish().is_none()));
}

#[test]
fn a_walk_over_a_lane_sees_each_record_that_stays_once() {
    fn wake(lane: &Producer<Plain>) -> Consumer<Plain> {
        lane.open_batch(0);
        lane.publish().unwrap()
    }
    for_each_seed(SEEDS, |rng| {
        let (lane, other) = (Producer::default(), Producer::default());
        let (mut reader, mut other_reader) = (wake(&lane), wake(&other));
        let (census, mut model) = (Census::default(), Model::default());
        let work =
            |model: &mut Model, reader: &mut Consumer<_>, rng: &mut fastrand::Rng, pushes| {
                for _ in 0..rng.usize(..pushes) {
                    let number = model.pushed;
                    with_any_sample!(rng, number, &census, |sample| {
                        push_to_lane(&lane, number, sample);
                    });
                    model.pushed += 1;
                }
                assert!(lane.publish().is_none());
                for _ in 0..[0, 0, 1, 2, 6][rng.usize(..5)] {
                    reader.drain_batch(rng.usize(..30), |record| model.take(record));
                }
            };
        for _ in 0..3 {
            work(&mut model, &mut reader, rng, 400);
            let (mut mark, marked) = (reader.mark(), model.pushed);
            while reader.peek(&mut mark, &Cell::new(0), |number, ()| model.see(number)) {
                assert!(!other_reader.peek(&mut mark, &Cell::new(0), |_, ()| panic!(
                    "it is another lane's mark"
                )));
                work(&mut model, &mut reader, rng, 5);
            }
            assert!(model.seen.last() < Some(&marked));
            model.check(marked);
        }
        assert_eq!(census.alive() as u64, model.pushed - model.taken);
    });
}

fn has_hint<M: Payload<Plain>>(_: &M) -> bool {
    M::HINT.is_some()
}

/// Whether each record has a hint, by its number.
#[derive(Default)]
struct Hinted {
    pushed: Vec<bool>,
    taken: usize,
    shown: Vec<usize>,
}

impl Hinted {
    fn show(&mut self, route: u64, hint: u32) {
        assert_eq!(route, u64::from(hint));
        self.shown.push(hint as usize);
    }

    /// The walk has passed `count` records, and as many are taken next.
    fn check(&mut self, count: usize, take: impl FnOnce(&mut dyn FnMut(Record<'_, Plain>))) {
        let passed = self.taken..self.taken + count;
        assert!(
            passed
                .filter(|&at| self.pushed[at])
                .eq(self.shown.drain(..))
        );
        take(&mut |record| {
            assert_eq!(open(record), self.taken as u64);
            self.taken += 1;
        });
    }
}

#[test]
fn a_queue_shows_the_hints_of_its_next_records_and_leaves_them_whole() {
    for_each_seed(SEEDS, |rng| {
        let (queue, census, mut model) = (
            Queue::<Plain>::default(),
            Census::default(),
            Hinted::default(),
        );
        assert_eq!(queue.hints(9, |_, _| panic!("it is empty")), 0);
        let mut passed = 0;
        for _ in 0..60 {
            for _ in 0..rng.usize(..20) {
                let number = model.pushed.len() as u64;
                with_any_sample!(rng, number, &census, |sample| {
                    model.pushed.push(has_hint(&sample));
                    queue.push(number, sample)
                });
            }
            let limit = rng.usize(..30);
            let count = queue.hints(limit, |route, hint| {
                assert!(panics(|| queue.drain(1, |_| ControlFlow::Continue(()))));
                model.show(route, hint);
            });
            assert!(count <= limit);
            passed += count;
            model.check(count, |take| {
                queue.drain(count.max(1), |record| {
                    take(record);
                    ControlFlow::Continue(())
                });
            });
        }
        assert!(2 * passed > model.taken);
        assert_eq!(census.alive(), model.pushed.len() - model.taken);
    });
}

#[test]
fn a_lane_shows_the_hints_of_the_records_that_it_gives_next() {
    for_each_seed(SEEDS, |rng| {
        let (lane, census, mut model) = (
            Producer::<Plain>::default(),
            Census::default(),
            Hinted::default(),
        );
        lane.open_batch(0);
        let mut reader = lane.publish().unwrap();
        for _ in 0..60 {
            for _ in 0..rng.usize(..8) {
                let number = model.pushed.len() as u64;
                with_any_sample!(rng, number, &census, |sample| {
                    model.pushed.push(has_hint(&sample));
                    push_to_lane(&lane, number, sample);
                });
            }
            assert!(lane.publish().is_none());
            let budget = rng.usize(..8);
            let count = reader.hints(budget, |route, hint| model.show(route, hint));
            if count > 0 {
                model.check(count, |take| {
                    assert_eq!(reader.drain_batch(budget, take), count)
                });
            }
        }
        assert!(model.taken > 0 && model.shown.is_empty());
        assert_eq!(census.alive(), model.pushed.len() - model.taken);
    });
}

/// Gives its census up when it is asked for its next route, and panics then if the core holds 0.
#[repr(align(64))]
struct Changing<const BYTES: usize>(Cell<Option<Census>>, [u8; BYTES]);

impl<const BYTES: usize> Payload<Plain> for Changing<BYTES> {
    const INFO: &'static () = &();
    const NEXT_ROUTE: Option<NextRoute<Plain, Self>> = Some(|this, route, core| {
        assert!(std::ptr::from_ref(this).is_aligned() && this.1 == [7; BYTES]);
        this.0.take();
        if core.get() == 0 {
            quiet_panic();
        }
        route + core.get()
    });

    fn deliver(self, _: u64, _: &Cell<u64>, (): &()) {}
    fn reject(self, _: u64, _: &Cell<u64>) {}
}

#[test]
fn a_payload_that_is_asked_for_its_next_route_keeps_what_that_changed() {
    fn check<const BYTES: usize>(core: u64) {
        let (queue, census) = (Queue::<Plain>::default(), Census::default());
        queue.push(1, Changing(Cell::new(Some(census.clone())), [7; BYTES]));
        let (segment, mut seen) = (queue.segments().start, None);
        let has_panicked = panics(|| {
            queue.peek(segment, &Cell::new(core), |route, ()| {
                assert!(panics(|| queue.drain(1, |_| ControlFlow::Continue(()))));
                assert!(panics(|| queue.peek(segment, &Cell::new(1), |_, ()| ())));
                seen = Some(route);
            });
        });
        assert_eq!(
            (has_panicked, seen),
            (core == 0, (core > 0).then_some(1 + core))
        );
        assert_eq!(queue.drain(9, |_| ControlFlow::Continue(())), 1);
        assert_eq!(census.alive(), 0);
    }
    for core in [0, 5] {
        check::<8>(core);
        check::<2000>(core);
    }
}
