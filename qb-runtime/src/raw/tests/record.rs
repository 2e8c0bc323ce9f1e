use std::cell::Cell;
use std::mem;
use std::mem::MaybeUninit;

use super::samples::{Census, Plain, Sample, open, with_any_sample};
use super::{panics, quiet_panic};
use crate::raw::{Payload, PooledRecord, Queue, Record, RecordList};

thread_local!(static DROPS: Cell<u32> = const { Cell::new(0) });

/// It has no bytes, a large alignment, and a `Drop` that panics.
#[repr(align(4096))]
struct Awkward;

impl Drop for Awkward {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
        quiet_panic();
    }
}

impl Payload<Plain> for Awkward {
    const INFO: &'static () = &();

    fn deliver(self, _: u64, _: &Cell<u64>, (): &()) {}

    fn reject(self, _: u64, _: &Cell<u64>) {}
}

#[test]
fn a_payload_whose_drop_panics_is_not_dropped_again() {
    let queue = Queue::<Plain>::default();
    queue.push(0, Awkward);
    assert!(panics(
        || queue.drain(1, |_| std::ops::ControlFlow::Continue(()))
    ));
    assert!(queue.is_empty());
    assert!(panics(|| PooledRecord::<Plain>::new(0, Awkward).open(open)));
    assert!(panics(|| drop(PooledRecord::<Plain>::new(0, Awkward))));
    assert!(panics(|| drop(Record::<Plain>::new(
        0,
        Awkward,
        &mut MaybeUninit::uninit()
    ))));
    mem::forget(Record::<Plain>::new(0, Awkward, &mut MaybeUninit::uninit()));
    let list = RecordList::<Plain>::default();
    list.push_back(PooledRecord::new(0, Awkward));
    assert!(panics(|| drop(list)));
    drop(queue);
    assert_eq!(DROPS.get(), 5);
}

#[test]
fn a_record_of_any_shape_names_its_asker_and_stays_whole() {
    let (census, mut rng) = (Census::default(), fastrand::Rng::with_seed(0));
    for number in 1..60 {
        let mut pooled =
            with_any_sample!(rng, number, &census, |sample| PooledRecord::<Plain>::new(
                number, sample
            ));
        let asker = pooled.asker();
        assert_eq!(pooled.open(open), number);
        assert!(asker == number || asker == 0);
    }
    assert_eq!(
        PooledRecord::<Plain>::new(7, Sample::<24>::new(7, &census)).asker(),
        0
    );
    assert_eq!(
        PooledRecord::<Plain>::new(7, Sample::<8>::new(7, &census)).asker(),
        7
    );
    assert_eq!(
        PooledRecord::<Plain>::new(7, Sample::<2033>::new(7, &census)).asker(),
        7
    );
    assert_eq!(census.alive(), 0);
}
