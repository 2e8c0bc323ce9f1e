//! A weighted semaphore that serves its waiters in order of arrival.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

type Grant = Box<dyn FnOnce(Permit) + Send>;

pub struct Budget(Mutex<State>);

struct State {
    available: usize,
    waiting: VecDeque<(usize, Grant)>,
    /// Some thread is calling grants. A permit that one of those drops must not call the next, or the stack would grow.
    is_granting: bool,
}

/// Gives its weight back when it is dropped.
pub struct Permit {
    budget: Arc<Budget>,
    weight: usize,
}

impl Budget {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            available: size,
            waiting: VecDeque::new(),
            is_granting: false,
        })))
    }

    /// A permit now, or else later through `grant`, on the thread that makes room. `weight` is at most the budget's size.
    pub fn acquire(
        self: &Arc<Self>,
        weight: usize,
        grant: impl FnOnce(Permit) + Send + 'static,
    ) -> Option<Permit> {
        let mut state = self.0.lock();
        if !state.waiting.is_empty() || state.available < weight {
            state.waiting.push_back((weight, Box::new(grant)));
            return None;
        }
        state.available -= weight;
        Some(Permit {
            budget: self.clone(),
            weight,
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut guard = self.budget.0.lock();
        guard.available += self.weight;
        if std::mem::replace(&mut guard.is_granting, true) {
            return;
        }
        loop {
            let available = guard.available;
            let Some((weight, grant)) = guard.waiting.pop_front_if(|next| next.0 <= available)
            else {
                break;
            };
            guard.available -= weight;
            drop(guard);
            grant(Self {
                budget: self.budget.clone(),
                weight,
            });
            guard = self.budget.0.lock();
        }
        guard.is_granting = false;
    }
}
