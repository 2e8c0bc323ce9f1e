//! The deadline that a part of an ask runs under.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::outcome::{Addressee, Part, Waits};
use crate::scheduler::ReplyTo;
use crate::sys::{Clock, Time};

/// An aggregator's field, by its index. Its name is looked up only for an error.
#[derive(Clone, Copy)]
pub struct LazyPart(pub fn(usize) -> Part, pub usize);

/// Names a request and its target, also only for an error.
pub type LazyAddressee = Box<dyn Fn() -> Addressee + Send + Sync>;

#[derive(Clone)]
pub struct DeadlineScope {
    clock: Clock,
    deadline: Time,
    inherited: Option<Inherited>,
}

/// The ask answers a request that has a deadline.
#[derive(Clone)]
struct Inherited {
    request: ReplyTo,
    /// The aggregator fields that are being started or resumed, outermost first.
    path: RefCell<Vec<LazyPart>>,
    /// How many running parts are exempt from the deadline. It is atomic only so that the ask stays `Send`.
    exemptions: Arc<AtomicUsize>,
}

/// While it lives, an inherited deadline does not end the ask.
pub struct Exemption(Arc<AtomicUsize>);

impl Drop for Exemption {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl DeadlineScope {
    /// `None` if the request has no deadline.
    pub fn inherit(request: &ReplyTo) -> Option<Self> {
        let (clock, deadline) = request.deadline()?;
        let inherited = Inherited {
            request: request.clone(),
            path: RefCell::default(),
            exemptions: Arc::default(),
        };
        Some(Self {
            clock: clock.clone(),
            deadline,
            inherited: Some(inherited),
        })
    }

    /// It ends after `limit`, or with `outer` if that comes first.
    pub fn within(outer: Option<&Self>, clock: &Clock, limit: Duration) -> Self {
        match outer {
            Some(outer) if outer.time_left() <= limit => outer.clone(),
            _ => Self {
                clock: clock.clone(),
                deadline: clock.now().after(limit),
                inherited: outer.and_then(|outer| outer.inherited.clone()),
            },
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.since(self.clock.now())
    }

    /// Gives a request the deadline, and notes that the request which this ask answers is waiting for it.
    pub fn stamp(&self, reply_to: ReplyTo, addressee: &dyn Fn() -> LazyAddressee) -> ReplyTo {
        let reply_to = reply_to.with_deadline(self.clock.clone(), self.deadline);
        if let Some(inherited) = &self.inherited {
            let (path, addressee) = (inherited.path.borrow().clone(), addressee());
            let describe = move || {
                (
                    path.iter()
                        .map(|LazyPart(part, index)| part(*index))
                        .collect(),
                    addressee(),
                )
            };
            inherited.request.add_need(&reply_to, Box::new(describe));
        }
        reply_to
    }

    /// Returns whether `leave_part` must follow.
    #[inline(never)]
    pub fn enter_part(&self, part: LazyPart) -> bool {
        let Some(inherited) = &self.inherited else {
            return false;
        };
        let mut path = inherited.path.borrow_mut();
        let has_room = path.len() < Waits::MAX_PATH;
        if has_room {
            path.push(part);
        }
        has_room
    }

    #[inline(never)]
    pub fn leave_part(&self) {
        if let Some(inherited) = &self.inherited {
            inherited.path.borrow_mut().pop();
        }
    }

    pub fn exempt(&self) -> Option<Exemption> {
        let count = &self.inherited.as_ref()?.exemptions;
        count.fetch_add(1, Relaxed);
        Some(Exemption(count.clone()))
    }

    pub fn has_exemptions(&self) -> bool {
        self.inherited
            .as_ref()
            .is_some_and(|inherited| inherited.exemptions.load(Relaxed) > 0)
    }
}
