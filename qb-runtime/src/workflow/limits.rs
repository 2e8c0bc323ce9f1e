//! How many steps of one name an engine runs at a time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::scheduler::Shared;
use crate::sys::Budget;

pub const DEFAULT_LIMIT: usize = 1024;

/// The name of the entities, of the workflow and of the step, and the limit.
type Name = (Arc<str>, String, Arc<str>, usize);

#[derive(Default)]
struct Limits(Mutex<HashMap<Name, Weak<Budget>>>);

/// It lasts while it has permits out, since a program may make up names without end.
pub fn budget_of(engine: &Shared, name: Name) -> Arc<Budget> {
    let limits = engine.extension::<Limits>();
    let mut by_name = limits.0.lock();
    by_name
        .get(&name)
        .and_then(Weak::upgrade)
        .unwrap_or_else(|| {
            if by_name.len() == by_name.capacity() {
                by_name.retain(|_, budget| budget.strong_count() > 0);
                let live = by_name.len();
                by_name.reserve(live);
            }
            let budget = Budget::new(name.3);
            by_name.insert(name, Arc::downgrade(&budget));
            budget
        })
}
