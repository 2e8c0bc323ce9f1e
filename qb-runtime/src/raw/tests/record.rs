use std::cell::Cell;
use std::mem;

use super::samples::{Census, Plain, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Parcel, Payload, Queue, Record};

#[test]
fn a_parcel_ends_once_however_it_ends() {
    for_each_seed(20, |dice| {
        let census = Census::default();
        let mut parcels: Vec<(u64, Parcel<Plain>)> = (0..200)
            .map(|n| {
                (
                    n,
                    with_any_sample!(dice, n, &census, |it| Parcel::new(n, it)),
                )
            })
            .collect();
        dice.shuffle(&mut parcels);
        while let Some((number, parcel)) = parcels.pop() {
            match dice.u8(..7) {
                0 => assert_eq!(parcel.open(open), number),
                1 => {
                    let refused = Cell::new(u64::MAX);
                    parcel.open(|record| record.refuse(&refused));
                    assert_eq!(refused.get(), number);
                }
                2 => assert!(panics(|| parcel.open(|_record| quiet_panic()))),
                3 => parcels.insert(0, (number, parcel.open(|record| record.into_parcel()))),
                4 => {
                    let packet = parcel.open(|record| record.into_packet());
                    let opened = std::thread::spawn(|| packet.open(open));
                    assert_eq!(opened.join().unwrap(), number);
                }
                5 => drop(parcel.open(|record| record.into_packet())),
                _ => drop(parcel),
            }
            assert_eq!(census.alive(), parcels.len());
        }
    });
}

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

    fn refuse(self, _: u64, _: &Cell<u64>) {}
}

#[test]
fn a_payload_whose_drop_panics_is_not_dropped_again() {
    let queue = Queue::<Plain>::default();
    queue.push(0, Awkward);
    assert!(panics(
        || queue.drain(1, |_| std::ops::ControlFlow::Continue(()))
    ));
    assert!(queue.is_empty());
    assert!(panics(|| Parcel::<Plain>::new(0, Awkward).open(open)));
    assert!(panics(|| drop(Parcel::<Plain>::new(0, Awkward))));
    assert!(panics(|| Record::<Plain>::stage(0, Awkward, |_| ())));
    Record::<Plain>::stage(0, Awkward, |record| mem::forget(record));
    drop(queue);
    assert_eq!(DROPS.get(), 4);
}
