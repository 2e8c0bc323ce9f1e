use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::mpsc;
use std::thread;

use super::samples::{Census, Plain, Sample, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Consumer, Payload, Producer, Record, size_in_queue};

/// Pushes a sample, and calls `publish` first if the open batch is full.
pub fn push(
    lane: &Producer<Plain>,
    number: u64,
    sample: impl Payload<Plain>,
    publish: impl FnOnce(),
) {
    let place = &mut MaybeUninit::uninit();
    let record = Record::new(number, sample, place);
    if !lane.has_room(record.size_in_queue()) {
        publish();
        lane.open_batch(record.size_in_queue());
    }
    lane.push_record(record);
}

fn push_any(
    lane: &Producer<Plain>,
    number: u64,
    census: &Census,
    rng: &mut fastrand::Rng,
    publish: impl FnOnce(),
) {
    with_any_sample!(rng, number, census, |sample| {
        push(lane, number, sample, publish);
    });
}

#[derive(Default)]
struct Model {
    unpublished: Vec<u64>,
    published: VecDeque<u64>,
    consumer: Option<Consumer<Plain>>,
}

impl Model {
    fn publish(&mut self, lane: &Producer<Plain>) {
        let wakes = lane.has_open_batch() && self.consumer.is_none();
        let woken = lane.publish();
        assert_eq!(woken.is_some(), wakes);
        self.consumer = self.consumer.take().or(woken);
        self.published.extend(self.unpublished.drain(..));
    }

    fn read(&mut self, rng: &mut fastrand::Rng) {
        let Some(consumer) = &mut self.consumer else {
            return assert!(self.published.is_empty());
        };
        assert!(self.published.is_empty() || consumer.is_ready());
        let (budget, before) = (rng.usize(1..12), self.published.len());
        let mut planned_panic = false;
        let panicked = panics(|| {
            let count = consumer.drain_batch(budget, |record| {
                assert_eq!(Some(record.route), self.published.pop_front());
                planned_panic = rng.u8(..50) == 0;
                if planned_panic {
                    quiet_panic();
                }
                open(record);
            });
            assert_eq!(count, before - self.published.len());
            assert!(count <= budget && (count > 0 || before == 0));
        });
        assert_eq!(panicked, planned_panic);
    }

    fn try_to_sleep(&mut self) {
        self.consumer = self.consumer.take().and_then(|lane| lane.sleep().err());
        assert_eq!(self.consumer.is_none(), self.published.is_empty());
    }
}

#[test]
fn gives_what_was_published_and_sleeps_only_when_empty() {
    for_each_seed(100, |rng| {
        let (lane, census, mut model) = (Producer::default(), Census::default(), Model::default());
        let eagerness = rng.u8(30..70);
        for number in 0..2000 {
            match rng.u8(..100) {
                snapshot if snapshot < eagerness => {
                    push_any(&lane, number, &census, rng, || model.publish(&lane));
                    model.unpublished.push(number);
                }
                ..75 => model.read(rng),
                75..90 => model.publish(&lane),
                _ => model.try_to_sleep(),
            }
            let waiting = model.published.len() + model.unpublished.len();
            assert_eq!(census.alive(), waiting);
        }
        if rng.bool() {
            drop((lane, model));
        } else {
            drop((model, lane));
        }
        assert_eq!(census.alive(), 0);
    });
}

#[test]
fn carries_every_record_in_order_between_threads() {
    const RECORDS: u64 = 20_000;
    for_each_seed(4, |rng| {
        let (census, (wake, woken)) = (Census::default(), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(|| {
                let (lane, wake) = (Producer::default(), wake);
                let publish = || {
                    lane.publish()
                        .into_iter()
                        .for_each(|c| wake.send(c).unwrap())
                };
                for number in 0..RECORDS {
                    push_any(&lane, number, &census, rng, publish);
                    if rng.u8(..4) == 0 {
                        publish();
                    }
                }
                publish();
            });
            let mut seen = Vec::new();
            for consumer in woken {
                let mut awake = Some(consumer);
                while let Some(mut consumer) = awake {
                    consumer.drain_batch(7, |record| seen.push(open(record)));
                    awake = consumer.sleep().err();
                }
            }
            assert!(seen.into_iter().eq(0..RECORDS));
        });
        assert_eq!(census.alive(), 0);
    });
}

#[test]
fn empty_batches_hide_nothing_from_its_drop() {
    let (lane, census) = (Producer::<Plain>::default(), Census::default());
    for number in 0..1000 {
        lane.open_batch(64);
        if number % 300 == 299 {
            lane.push(number, Sample::<8>::new(number, &census));
        }
        drop(lane.publish());
    }
    assert_eq!(census.alive(), 3);
    drop(lane);
    assert_eq!(census.alive(), 0);
}

#[test]
fn an_extended_batch_takes_the_rest_of_its_segment() {
    let (lane, census) = (Producer::<Plain>::default(), Census::default());
    assert!(panics(|| lane.extend_batch()), "no batch is open");
    let (size, mut pushed, mut consumer) = (size_in_queue::<Plain, Sample<1000>>(), 0, None);
    for is_extended in [false, true, true] {
        lane.open_batch(size);
        if is_extended {
            lane.extend_batch();
        }
        while lane.has_room(size) {
            lane.push(pushed, Sample::<1000>::new(pushed, &census));
            pushed += 1;
        }
        consumer = consumer.or(lane.publish());
    }
    let (mut consumer, mut seen) = (consumer.unwrap(), Vec::new());
    let batches = [(); 4].map(|()| consumer.drain_batch(99, |record| seen.push(open(record))));
    assert_eq!(batches, [3, 12, 15, 0]);
    assert_eq!((seen, census.alive()), ((0..30).collect(), 0));
}

#[test]
fn misuse_panics_and_leaves_it_whole() {
    let (lane, census) = (Producer::<Plain>::default(), Census::default());
    let push = |number| lane.push(number, Sample::<1000>::new(number, &census));
    assert!(panics(|| push(9)), "no batch is open");
    assert!(panics(|| lane.open_batch(4096)), "no batch is that large");
    lane.open_batch(1);
    assert!(panics(|| lane.open_batch(1)), "one is open already");
    (0..3).for_each(push);
    assert!(panics(|| push(9)), "the batch is full");

    let (mut consumer, mut seen) = (lane.publish().unwrap(), Vec::new());
    consumer.drain_batch(9, |record| seen.push(open(record)));
    assert_eq!((seen, census.alive()), (vec![0, 1, 2], 0));
}
