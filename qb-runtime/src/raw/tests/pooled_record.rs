use std::cell::Cell;
use std::collections::VecDeque;

use super::samples::{Census, Plain, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{PooledRecord, RecordList};

#[test]
fn a_parcel_ends_once_however_it_ends() {
    for_each_seed(20, |rng| {
        let census = Census::default();
        let mut parcels: Vec<(u64, PooledRecord<Plain>)> = (0..200)
            .map(|n| {
                (
                    n,
                    with_any_sample!(rng, n, &census, |it| PooledRecord::new(n, it)),
                )
            })
            .collect();
        rng.shuffle(&mut parcels);
        while let Some((number, pooled_record)) = parcels.pop() {
            match rng.u8(..7) {
                0 => assert_eq!(pooled_record.open(open), number),
                1 => {
                    let refused = Cell::new(u64::MAX);
                    pooled_record.open(|record| record.reject(&refused));
                    assert_eq!(refused.get(), number);
                }
                2 => assert!(panics(|| pooled_record.open(|_record| quiet_panic()))),
                3 => parcels.insert(
                    0,
                    (number, pooled_record.open(|record| record.into_pooled())),
                ),
                4 => {
                    let packet = pooled_record.open(|record| record.into_boxed());
                    let opened = std::thread::spawn(|| packet.open(open));
                    assert_eq!(opened.join().unwrap(), number);
                }
                5 => drop(pooled_record.open(|record| record.into_boxed())),
                _ => drop(pooled_record),
            }
            assert_eq!(census.alive(), parcels.len());
        }
    });
}

#[test]
fn two_lists_that_trade_parcels_match_two_deques() {
    for_each_seed(50, |rng| {
        let census = Census::default();
        let lists: [RecordList<Plain>; 2] = Default::default();
        let mut models: [VecDeque<u64>; 2] = Default::default();
        for number in 0..400 {
            let (this, other) = if rng.bool() { (0, 1) } else { (1, 0) };
            let list = &lists[this];
            match rng.u8(..20) {
                0..9 => {
                    list.push_back(with_any_sample!(rng, number, &census, |it| {
                        PooledRecord::new(number, it)
                    }));
                    models[this].push_back(number);
                }
                9..14 => {
                    let opened = list
                        .pop_front()
                        .map(|pooled_record| pooled_record.open(open));
                    assert_eq!(opened, models[this].pop_front());
                }
                // The parcel still has the link of its old place.
                14..17 => {
                    if let Some(pooled_record) = list.pop_front() {
                        lists[other].push_back(pooled_record);
                    }
                    let moved = models[this].pop_front();
                    models[other].extend(moved);
                }
                17..19 => {
                    list.prepend(lists[other].take());
                    while let Some(moved) = models[other].pop_back() {
                        models[this].push_front(moved);
                    }
                }
                _ => {
                    drop(list.take());
                    models[this].clear();
                }
            }
            for (list, model) in lists.iter().zip(&models) {
                assert_eq!(list.len(), model.len());
                assert_eq!(list.is_empty(), model.is_empty());
            }
            assert_eq!(census.alive(), models[0].len() + models[1].len());
        }
        drop(lists);
        assert_eq!(census.alive(), 0);
    });
}
