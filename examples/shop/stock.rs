//! The stock of one article.

use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shelf {
    pub cents: u32,
    pub available: u64,
    pub reserved: u64,
    pub shipped: u64,
}

#[actor]
#[derive(Default)]
pub struct Stock(Shelf);

#[actor(durable = self.0)]
impl Stock {
    #[call(wire)]
    pub fn supply(&mut self, count: u32, cents: u32) -> Shelf {
        (self.0.available, self.0.cents) = (self.0.available + u64::from(count), cents);
        self.0.clone()
    }

    /// Returns the price of them all, or `None` if there are too few.
    #[call(wire)]
    pub fn reserve(&mut self, count: u16) -> Option<u64> {
        self.0.available = self.0.available.checked_sub(count.into())?;
        self.0.reserved += u64::from(count);
        Some(u64::from(count) * u64::from(self.0.cents))
    }

    /// Returns how many are available.
    #[call(wire)]
    pub fn release(&mut self, count: u16) -> u64 {
        self.0.reserved -= u64::from(count);
        self.0.available += u64::from(count);
        self.0.available
    }

    #[call(wire)]
    pub fn ship(&mut self, count: u16) {
        self.0.reserved -= u64::from(count);
        self.0.shipped += u64::from(count);
    }

    #[call(wire)]
    pub fn shelf(&self) -> Shelf {
        self.0.clone()
    }
}
