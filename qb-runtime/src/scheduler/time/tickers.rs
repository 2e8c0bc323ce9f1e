//! The actors whose `#[on_tick]` runs on every pass.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::iter;
use std::ops::Bound;

use crate::outcome::ActorId;

#[derive(Default)]
pub struct Tickers(RefCell<BTreeSet<ActorId>>);

impl Tickers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn set(&self, actor: ActorId, is_ticking: bool) {
        let mut tickers = self.0.borrow_mut();
        if is_ticking {
            tickers.insert(actor)
        } else {
            tickers.remove(&actor)
        };
    }

    /// In order of id. The set may change during the walk.
    pub fn iter(&self) -> impl Iterator<Item = ActorId> {
        let mut after = Bound::Unbounded;
        iter::from_fn(move || {
            let next = *self.0.borrow().range((after, Bound::Unbounded)).next()?;
            after = Bound::Excluded(next);
            Some(next)
        })
    }
}
