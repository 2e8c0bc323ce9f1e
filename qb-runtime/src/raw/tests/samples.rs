//! A protocol and payloads for the tests.

use std::cell::Cell;
use std::sync::Arc;

use crate::raw::{Payload, Protocol, Record};

pub enum Plain {}

impl Protocol for Plain {
    type Route = u64;
    type Info = ();
    /// Takes the number of the payload that was delivered.
    type Core = Cell<u64>;
    type Slot = ();
    type Rejection = Cell<u64>;
    type Asker = u64;
}

/// Counts the values that hold a clone of it.
#[derive(Clone, Default)]
pub struct Census(Arc<()>);

impl Census {
    pub fn alive(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

#[derive(Default)]
#[repr(align(16))]
pub struct Align16;

#[derive(Default)]
#[repr(align(256))]
pub struct Align256;

/// Every byte depends on its number, so it notices being overwritten.
pub struct Sample<const BYTES: usize, Align = ()> {
    number: u64,
    bytes: [u8; BYTES],
    _census: Census,
    _align: Align,
}

impl<const BYTES: usize, Align: Default> Sample<BYTES, Align> {
    pub fn new(number: u64, census: &Census) -> Self {
        Self {
            number,
            bytes: [number as u8; BYTES],
            _census: census.clone(),
            _align: Align::default(),
        }
    }
}

pub trait Numbered {
    /// Panics if the value is damaged or misplaced.
    fn number(&self) -> u64;
}

impl<const BYTES: usize, Align> Numbered for Sample<BYTES, Align> {
    fn number(&self) -> u64 {
        let address = std::hint::black_box(&raw const *self).addr();
        assert!(address.is_multiple_of(align_of::<Self>()));
        assert_eq!(self.bytes, [self.number as u8; BYTES]);
        self.number
    }
}

impl<const BYTES: usize, Align: Send + 'static> Payload<Plain> for Sample<BYTES, Align> {
    const INFO: &'static () = &();
    /// One inline shape and one boxed have none, so that a walk must step over some.
    const HINT: Option<fn(&Self) -> u32> = match BYTES {
        1 | 2033 => None,
        _ => Some(|this| this.number() as u32),
    };
    const ASKER: Option<fn(&mut Self) -> u64> = match BYTES {
        24 => None,
        _ => Some(|this| this.number()),
    };

    fn deliver(self, _: u64, core: &Cell<u64>, (): &()) {
        core.set(self.number());
    }

    fn reject(self, _: u64, why: &Cell<u64>) {
        why.set(self.number());
    }
}

/// Evaluates the body with a sample of a random shape: small, odd, over-aligned, and either side of each size limit.
macro_rules! with_any_sample {
    ($rng:expr, $number:expr, $census:expr, |$sample:ident| $body:expr) => {
        with_any_sample!(@ $rng, $number, $census, $sample, $body;
            0 0 (), 1 1 (), 2 24 (), 3 8 Align16, 4 8 Align256, 5 333 (), 6 1008 (), 7 1009 (), 8 2032 Align16, 9 2033 ())
    };
    (@ $rng:expr, $number:expr, $census:expr, $sample:ident, $body:expr; $($snapshot:literal $bytes:literal $align:ty),*) => {{
        use $crate::raw::tests::samples::{Align16, Align256, Sample};
        match $rng.u8(..10) {
            $($snapshot => {
                let $sample = Sample::<$bytes, $align>::new($number, $census);
                $body
            })*
            _ => unreachable!(),
        }
    }};
}

pub(super) use with_any_sample;

/// Delivers the record, and returns its number. The tests use the number as the route too.
pub fn open(record: Record<'_, Plain>) -> u64 {
    let (route, number) = (record.route, Cell::new(u64::MAX));
    record.deliver(&number, &());
    assert_eq!(number.get(), route);
    route
}
