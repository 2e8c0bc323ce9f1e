//! What an ask that runs outside the cores has in place of a core: a mailbox for replies, and its own deadlines.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tracing::Span;

use crate::outcome::{ActorId, Cause, Failure};
use crate::scheduler::{ReplyMailbox, ReplyTo, Shared, current_or_new_span};
use crate::sys::{Clock, DeadlineQueue, Executor, REAL_CLOCK, Time, TimerGuard, linger};

/// With fewer asks waiting for a core, batches would save too little to be worth a leader.
const RELAYED_FROM: i64 = 16;
/// How many hosts a thread keeps for its next asks.
const MAX_SPARE: usize = 64;

pub struct ExternalHost {
    pub mailbox: Arc<ReplyMailbox>,
    pub home: Option<HomeCore>,
    pub simulation: Option<Arc<Executor>>,
    is_relayed: bool,
    /// Those of cancelled timers stay until they pass, and then signal nobody.
    deadlines: DeadlineQueue<u32>,
    pub request: Option<Span>,
    /// Wakes a future at its next deadline.
    pub timer: Option<TimerGuard>,
}

/// The core of the ask's first target, where it is counted.
pub struct HomeCore {
    pub engine: Arc<Shared>,
    core: usize,
    /// How many asks were counted there when this one began.
    asks: i64,
}

impl HomeCore {
    fn count_on(near: ActorId) -> Option<Self> {
        let (engine, core) = Shared::of(near)?;
        let asks = engine.ports[core].metrics.external_asks.add(1);
        Some(Self { engine, core, asks })
    }

    pub fn failure(&self, cause: Cause) -> Failure {
        Shared::unowned_failure(
            self.engine.ports[self.core].own_id(),
            self.core,
            None,
            cause,
        )
    }
}

impl Drop for HomeCore {
    fn drop(&mut self) {
        self.engine.ports[self.core].metrics.external_asks.add(-1);
    }
}

impl ExternalHost {
    fn blank() -> Box<Self> {
        Box::new(Self {
            mailbox: ReplyMailbox::new(None),
            home: None,
            simulation: None,
            is_relayed: false,
            deadlines: DeadlineQueue::default(),
            request: None,
            timer: None,
        })
    }

    pub fn path_to(&self, leaf: u32) -> ReplyTo {
        let mailbox = self.mailbox.clone();
        if self.is_relayed {
            ReplyTo::Relayed { mailbox, leaf }
        } else {
            ReplyTo::Mailbox { mailbox, leaf }
        }
    }

    /// An executor with nothing else to do would now put its thread to sleep, and waking that takes far longer than
    /// most replies do. So an ask that is alone on its core waits a moment for its waker to be called.
    #[inline]
    pub fn linger_if_alone(&self) {
        if self.simulation.is_none() && self.home.as_ref().is_some_and(|home| home.asks == 1) {
            linger(|| self.mailbox.has_woken());
        }
    }

    pub fn clock(&self) -> &Clock {
        self.simulation
            .as_ref()
            .map_or_else(|| &*REAL_CLOCK, |executor| &executor.clock)
    }

    pub fn add_deadline(&mut self, leaf: u32, delay: Duration) {
        self.deadlines.push(self.clock().now().after(delay), leaf);
    }

    #[inline]
    pub fn deadline_count(&self) -> usize {
        self.deadlines.len()
    }

    pub fn next_deadline(&mut self) -> Option<Time> {
        self.deadlines
            .next(|_| true)
            .filter(|&deadline| deadline != Time::NEVER)
    }

    pub fn take_due_leaf(&mut self) -> Option<u32> {
        self.next_deadline()?;
        let now = self.clock().now();
        Some(self.deadlines.pop_due(|| now, |_| true)?.1)
    }
}

// The box is what is reused.
#[allow(clippy::vec_box)]
type SpareHosts = RefCell<Vec<Box<ExternalHost>>>;

thread_local!(static SPARE: SpareHosts = const { RefCell::new(Vec::new()) });

/// One ask's host. It goes to the thread's next ask, unless a `Reply` can still reach its mailbox.
pub struct HostLease(Option<Box<ExternalHost>>);

impl HostLease {
    /// `near` is the ask's first target. Time is that of `simulation`, or else that of the target's engine.
    ///
    /// A future gives its waker, which the first signal calls.
    pub fn new(
        near: Option<ActorId>,
        simulation: Option<Arc<Executor>>,
        waker: Option<&Waker>,
    ) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut host = spare.ok().flatten().unwrap_or_else(ExternalHost::blank);
        Arc::get_mut(&mut host.mailbox)
            .expect("nobody else has a spare mailbox")
            .prepare(near, waker.cloned());
        host.home = near.and_then(HomeCore::count_on);
        if let Some(simulation) =
            simulation.or_else(|| host.home.as_ref()?.engine.simulation.clone())
        {
            host.simulation = Some(simulation);
        }
        host.is_relayed = waker.is_some()
            && host.simulation.is_none()
            && host
                .home
                .as_ref()
                .is_some_and(|home| home.asks >= RELAYED_FROM);
        host.request = current_or_new_span();
        Self(Some(host))
    }
}

impl Deref for HostLease {
    type Target = ExternalHost;

    #[inline]
    fn deref(&self) -> &ExternalHost {
        self.0.as_ref().expect("only its drop takes it")
    }
}

impl DerefMut for HostLease {
    #[inline]
    fn deref_mut(&mut self) -> &mut ExternalHost {
        self.0.as_mut().expect("only its drop takes it")
    }
}

impl Drop for HostLease {
    fn drop(&mut self) {
        let Some(mut host) = self.0.take() else {
            return;
        };
        if !Arc::get_mut(&mut host.mailbox).is_some_and(ReplyMailbox::is_blank) {
            host.mailbox.close();
            return;
        }
        (host.home, host.simulation, host.request, host.timer) = (None, None, None, None);
        if host.deadlines.len() > 0 {
            host.deadlines = DeadlineQueue::default();
        }
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MAX_SPARE {
                spare.push(host);
            }
        });
    }
}
