use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

use super::samples::{Census, Plain, Sample, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Queue, Record};

#[derive(Default)]
struct Model {
    numbers: VecDeque<u64>,
    pushed: u64,
    census: Census,
}

impl Model {
    fn push(&mut self, queue: &Queue<Plain>, rng: &mut fastrand::Rng) {
        self.pushed += 1;
        let number = self.pushed;
        self.numbers.push_back(number);
        with_any_sample!(rng, number, &self.census, |sample| if rng.bool() {
            queue.push(number, sample);
        } else {
            queue.push_record(Record::new(number, sample, &mut MaybeUninit::uninit()));
        });
    }
}

#[test]
fn behaves_as_a_deque_whatever_its_reader_does() {
    for_each_seed(100, |rng| {
        let (queue, mut model) = (Queue::default(), Model::default());
        for _ in 0..60 {
            (0..rng.usize(..60)).for_each(|_| model.push(&queue, rng));
            let (budget, mut taken) = (rng.usize(..120), 0);
            let (mut planned_panic, mut broke) = (false, false);
            let panicked = panics(|| {
                let count = queue.drain(budget, |record| {
                    taken += 1;
                    assert_eq!(Some(record.route), model.numbers.pop_front());
                    // The record is still in its segment while the queue grows and shrinks.
                    if rng.u8(..40) == 0 {
                        (0..rng.usize(..50)).for_each(|_| model.push(&queue, rng));
                        queue.trim(0);
                    }
                    match rng.u8(..100) {
                        0 => {
                            planned_panic = true;
                            quiet_panic()
                        }
                        1..10 => drop(record),
                        _ => _ = open(record),
                    }
                    broke = rng.u8(..100) == 0;
                    if broke {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                });
                assert_eq!(count, taken);
                assert!(count == budget || count < budget && (broke || queue.is_empty()));
            });
            assert_eq!(panicked, planned_panic);
            assert_eq!(queue.is_empty(), model.numbers.is_empty());
            assert_eq!(model.census.alive(), model.numbers.len());
        }
        drop(queue);
        assert_eq!(model.census.alive(), 0);
    });
}

#[test]
fn refuses_a_second_reader() {
    let (queue, census) = (Queue::<Plain>::default(), Census::default());
    (0..2).for_each(|number| queue.push(number, Sample::<8>::new(number, &census)));
    let mut seen = Vec::new();
    queue.drain(2, |record| {
        assert!(panics(|| queue.drain(1, |_| ControlFlow::Continue(()))));
        seen.push(open(record));
        ControlFlow::Continue(())
    });
    assert_eq!(seen, [0, 1]);
}
