//! A request with a deadline, and the requests that its answer is waiting for.
//!
//! The asker's timer may fire before those of the actors that work for it, and their cores may be blocked. So it does not
//! wait for their errors: it reads here what they lacked when the deadline passed.

use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::outcome::{Addressee, Part, Waits};
use crate::sys::{Clock, Time};

/// Gives the aggregator fields that a request is for, outermost first, and the request itself.
pub type Describe = Box<dyn Fn() -> (Vec<Part>, Addressee) + Send + Sync>;

/// `To` is where the reply goes.
pub struct Timed<To> {
    pub reply_to: To,
    pub clock: Clock,
    pub deadline: Time,
    /// When it was answered or given up.
    ended: OnceLock<Instant>,
    needs: Mutex<Vec<Need<To>>>,
}

/// A request that was sent in order to answer another.
struct Need<To> {
    request: Arc<Timed<To>>,
    describe: Describe,
}

impl<To> Timed<To> {
    pub fn new(reply_to: To, clock: Clock, deadline: Time) -> Self {
        Self {
            reply_to,
            clock,
            deadline,
            ended: OnceLock::new(),
            needs: Mutex::default(),
        }
    }

    #[cold]
    pub fn time_left(&self) -> Duration {
        self.deadline.since(self.clock.now())
    }

    pub fn end(&self) {
        self.ended.get_or_init(|| self.clock.now_as_instant());
    }

    /// A request that is sent after the deadline is not to blame for it, and is not noted.
    pub fn add_need(&self, request: Arc<Self>, describe: Describe) {
        if self.time_left().is_zero() {
            return;
        }
        let mut needs = self.needs.lock();
        if needs.len() == needs.capacity() {
            needs.retain(|need| self.lacks(need));
            let lacking = needs.len();
            needs.reserve(lacking);
        }
        needs.push(Need { request, describe });
    }

    /// Whether it is still unanswered, or was when this request's deadline passed.
    fn lacks(&self, need: &Need<To>) -> bool {
        need.request.ended.get().is_none_or(|ended| {
            self.clock
                .instant(self.deadline)
                .is_some_and(|deadline| *ended >= deadline)
        })
    }

    /// Names the innermost requests that this one lacks, or else this one. A chain of any length costs no stack.
    pub fn name_lacking(self: &Arc<Self>, addressee: Addressee, waits: &mut Waits) {
        let mut to_visit = vec![(self.clone(), waits.path().to_vec(), addressee)];
        while let Some((request, path, addressee)) = to_visit.pop() {
            let others = to_visit.len();
            for need in request.needs.lock().iter().rev() {
                if request.lacks(need) {
                    let (parts, addressee) = (need.describe)();
                    let path = path.iter().copied().chain(parts).take(Waits::MAX_PATH);
                    to_visit.push((need.request.clone(), path.collect(), addressee));
                }
            }
            if to_visit.len() == others {
                waits.name_at(path, addressee);
            }
        }
    }
}

/// A loop, since dropping a long chain by recursion would overflow the stack.
impl<To> Drop for Timed<To> {
    fn drop(&mut self) {
        let mut needs = mem::take(self.needs.get_mut());
        while let Some(need) = needs.pop() {
            if let Some(mut request) = Arc::into_inner(need.request) {
                needs.append(request.needs.get_mut());
            }
        }
    }
}
