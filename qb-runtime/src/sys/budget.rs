//! The one weighted semaphore. It serves its waiters in order of arrival.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// A waiter's place in a queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaiterId(u64);

/// The counting alone, for an owner that has a lock already. Waiters are handed back, so that none runs under that lock.
pub struct Semaphore<W> {
    size: usize,
    used: usize,
    waiting: BTreeMap<WaiterId, (usize, W)>,
    last_waiter: u64,
}

impl<W> Semaphore<W> {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            used: 0,
            waiting: BTreeMap::new(),
            last_waiter: 0,
        }
    }

    /// What is in use stays so, even beyond the new size.
    pub fn resize(&mut self, size: usize) {
        self.size = size;
    }

    pub fn available(&self) -> usize {
        self.size.saturating_sub(self.used)
    }

    /// Fails if anybody is waiting.
    pub fn try_take(&mut self, weight: usize) -> bool {
        let has_room = self.waiting.is_empty() && weight <= self.available();
        self.used += if has_room { weight } else { 0 };
        has_room
    }

    pub fn give_back(&mut self, weight: usize) {
        self.used -= weight;
    }

    pub fn enqueue(&mut self, weight: usize, waiter: W) -> WaiterId {
        self.last_waiter += 1;
        self.waiting
            .insert(WaiterId(self.last_waiter), (weight, waiter));
        WaiterId(self.last_waiter)
    }

    /// `None` once it has been granted its weight.
    pub fn waiter(&mut self, id: WaiterId) -> Option<&mut W> {
        Some(&mut self.waiting.get_mut(&id)?.1)
    }

    /// `None` once it has been granted its weight, which it must then give back.
    pub fn cancel(&mut self, id: WaiterId) -> Option<W> {
        Some(self.waiting.remove(&id)?.1)
    }

    /// Takes the weight for the first waiter, if there is room.
    pub fn grant(&mut self) -> Option<(usize, W)> {
        let available = self.available();
        let granted = self
            .waiting
            .first_entry()
            .filter(|first| first.get().0 <= available)?
            .remove();
        self.used += granted.0;
        Some(granted)
    }
}

type Grant = Box<dyn FnOnce(Permit) + Send>;

/// A semaphore that threads share, with permits.
pub struct Budget(Mutex<State>);

struct State {
    semaphore: Semaphore<Grant>,
    /// Some thread is calling grants. A permit that one of those drops must not call the next, or the stack would grow.
    is_granting: bool,
}

/// Gives its weight back when it is dropped.
pub struct Permit {
    budget: Arc<Budget>,
    weight: usize,
}

#[cfg_attr(not(all(feature = "nats", feature = "store")), allow(dead_code))]
impl Budget {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            semaphore: Semaphore::new(size),
            is_granting: false,
        })))
    }

    fn permit(self: &Arc<Self>, weight: usize) -> Permit {
        Permit {
            budget: self.clone(),
            weight,
        }
    }

    /// A permit, and how much is left beside it.
    pub fn try_acquire(self: &Arc<Self>, weight: usize) -> Option<(Permit, usize)> {
        let semaphore = &mut self.0.lock().semaphore;
        semaphore
            .try_take(weight)
            .then(|| (self.permit(weight), semaphore.available()))
    }

    /// A permit now, or else later through `grant`, on the thread that makes room. `weight` is at most the budget's size.
    pub fn acquire(
        self: &Arc<Self>,
        weight: usize,
        grant: impl FnOnce(Permit) + Send + 'static,
    ) -> Option<Permit> {
        let semaphore = &mut self.0.lock().semaphore;
        if semaphore.try_take(weight) {
            return Some(self.permit(weight));
        }
        semaphore.enqueue(weight, Box::new(grant));
        None
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.budget.0.lock();
        state.semaphore.give_back(self.weight);
        if std::mem::replace(&mut state.is_granting, true) {
            return;
        }
        while let Some((weight, grant)) = state.semaphore.grant() {
            drop(state);
            grant(self.budget.permit(weight));
            state = self.budget.0.lock();
        }
        state.is_granting = false;
    }
}
