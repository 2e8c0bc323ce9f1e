use std::cell::Cell;
use std::collections::VecDeque;

use super::samples::{Census, Plain, open, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Parcel, ParcelList};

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

#[test]
fn two_lists_that_trade_parcels_match_two_deques() {
    for_each_seed(50, |dice| {
        let census = Census::default();
        let lists: [ParcelList<Plain>; 2] = Default::default();
        let mut models: [VecDeque<u64>; 2] = Default::default();
        for number in 0..400 {
            let (this, other) = if dice.bool() { (0, 1) } else { (1, 0) };
            let list = &lists[this];
            match dice.u8(..20) {
                0..9 => {
                    list.push_back(with_any_sample!(dice, number, &census, |it| {
                        Parcel::new(number, it)
                    }));
                    models[this].push_back(number);
                }
                9..14 => {
                    let opened = list.pop_front().map(|parcel| parcel.open(open));
                    assert_eq!(opened, models[this].pop_front());
                }
                // The parcel still has the link of its old place.
                14..17 => {
                    if let Some(parcel) = list.pop_front() {
                        lists[other].push_back(parcel);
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
                assert_eq!(list.last_info().is_none(), model.is_empty());
            }
            assert_eq!(census.alive(), models[0].len() + models[1].len());
        }
        drop(lists);
        assert_eq!(census.alive(), 0);
    });
}
