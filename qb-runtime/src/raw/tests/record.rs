use std::cell::Cell;
use std::mem;

use super::samples::{Plain, open};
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
    assert!(panics(|| Record::<Plain>::stage(0, Awkward, |_| ())));
    Record::<Plain>::stage(0, Awkward, |record| mem::forget(record));
    let list = RecordList::<Plain>::default();
    list.push_back(PooledRecord::new(0, Awkward));
    assert!(panics(|| drop(list)));
    drop(queue);
    assert_eq!(DROPS.get(), 5);
}
