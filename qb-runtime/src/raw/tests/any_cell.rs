use std::cell::Cell;
use std::rc::Rc;

use super::samples::{Align256, Census, Numbered, Sample};
use super::{for_each_seed, panics};
use crate::raw::{AnyCell, HasVTable, Pooled};

type Small = Sample<8>;
type Large = Sample<3000, Align256>;

impl<const BYTES: usize, Align: 'static> HasVTable<usize> for Sample<BYTES, Align> {
    const VTABLE: &'static usize = &BYTES;
}

struct Model {
    kind: usize,
    number: Option<u64>,
}

fn act_as<const BYTES: usize, Align: Default + 'static>(
    cell: &AnyCell<usize>,
    model: &mut Model,
    census: &Census,
    rng: &mut fastrand::Rng,
) {
    let (number, is_empty) = (rng.u64(..), model.number.is_none());
    let new = || Pooled::new(Sample::<BYTES, Align>::new(number, census));
    let of_this_type = model.number.filter(|_| model.kind == BYTES);
    match rng.u8(..5) {
        0 if is_empty => {
            cell.put(new());
            (model.kind, model.number) = (BYTES, Some(number));
        }
        1 if is_empty && model.kind == BYTES => {
            cell.put_back(new());
            model.number = Some(number);
        }
        2 => {
            let taken = cell.take::<Sample<BYTES, Align>>();
            assert_eq!(taken.map(|value| value.number()), of_this_type);
            model.number = model.number.xor(of_this_type);
        }
        3 => {
            let loan = cell.borrow_mut::<Sample<BYTES, Align>>();
            assert_eq!(loan.as_ref().map(|value| value.number()), of_this_type);
            let Some(loan) = loan else { return };
            assert!(cell.is_borrowed() && !cell.is_empty());
            assert!(cell.borrow_mut::<Small>().is_none() && cell.take::<Large>().is_none());
            cell.clear();
            assert_eq!((census.alive(), Some(loan.number())), (1, of_this_type));
            if rng.bool() {
                assert_eq!(Some(loan.into_owned().number()), model.number.take());
            }
        }
        4 if rng.bool() => {
            cell.clear();
            model.number = None;
        }
        _ => {}
    }
}

#[test]
fn behaves_as_an_option_that_knows_its_type() {
    for_each_seed(50, |rng| {
        let (cell, census) = (AnyCell::empty::<Small>(), Census::default());
        let mut model = Model {
            kind: 8,
            number: None,
        };
        for _ in 0..300 {
            if rng.bool() {
                act_as::<8, ()>(&cell, &mut model, &census, rng);
            } else {
                act_as::<3000, Align256>(&cell, &mut model, &census, rng);
            }
            assert_eq!(*cell.vtable(), model.kind);
            assert_eq!(cell.is_empty(), model.number.is_none());
            assert_eq!(census.alive(), model.number.iter().len());
        }
        drop(cell);
        assert_eq!(census.alive(), 0);
    });
}

#[test]
fn refuses_a_second_value_and_one_of_another_type() {
    let (cell, census) = (AnyCell::empty::<Small>(), Census::default());
    let large = || Pooled::new(Large::new(2, &census));
    assert!(panics(|| cell.put_back(large())));
    cell.put(Pooled::new(Small::new(1, &census)));
    assert!(panics(|| cell.put(large())));
    let loan = cell.borrow_mut::<Small>().unwrap();
    assert!(panics(|| cell.put(large())) && panics(|| cell.expect::<Large>()));
    drop(loan);
    assert_eq!(cell.take::<Small>().unwrap().number(), 1);
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_value_that_is_being_dropped_can_refill_its_cell() {
    struct Phoenix(Rc<AnyCell<usize>>, Rc<Cell<bool>>);
    impl HasVTable<usize> for Phoenix {
        const VTABLE: &'static usize = &0;
    }
    impl Drop for Phoenix {
        fn drop(&mut self) {
            self.1.set(self.0.borrow_mut::<Self>().is_none());
            self.0.clear();
            self.0.put(Pooled::new(Small::new(1, &Census::default())));
        }
    }
    let (cell, was_out_of_reach) = (Rc::new(AnyCell::empty::<Small>()), Rc::<Cell<_>>::default());
    cell.put(Pooled::new(Phoenix(cell.clone(), was_out_of_reach.clone())));
    cell.clear();
    assert!(was_out_of_reach.get());
    assert_eq!(cell.take::<Small>().unwrap().number(), 1);
}
