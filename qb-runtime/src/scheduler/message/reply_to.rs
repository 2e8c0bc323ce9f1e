//! Where a reply goes, and the form in which an ask receives it.

mod timed;

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::FxHashSet;

use self::timed::{Describe, Timed};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Waits};
use crate::raw::sync::{AtomicBool, Mutex, Ordering};
use crate::scheduler::transport::relay::Relay;
use crate::sys::{Clock, Time};

/// One *leaf* of one ask: a single thing that the ask waits for.
#[derive(Clone, Default)]
pub enum ReplyTo {
    /// The request was sent, not asked.
    #[default]
    Nowhere,
    /// An ask that runs on a core.
    Job { job: ActorId, leaf: u32 },
    /// An ask that runs anywhere else.
    Mailbox {
        mailbox: Arc<ReplyMailbox>,
        leaf: u32,
    },
    /// The same, for an ask that cores answer through their `Relay`. A flag would leave padding, which is slow to move.
    Relayed {
        mailbox: Arc<ReplyMailbox>,
        leaf: u32,
    },
    /// Any of those, for a request with a deadline.
    Timed(Arc<Timed<Self>>),
}

// It is in every request's record.
const _: () = assert!(size_of::<ReplyTo>() <= 16);

impl ReplyTo {
    pub fn with_deadline(self, clock: Clock, deadline: Time) -> Self {
        Self::Timed(Arc::new(Timed::new(self, clock, deadline)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn has_deadline(&self) -> bool {
        matches!(self, Self::Timed(_))
    }

    /// The job and the leaf, if the ask runs on a core.
    pub fn job(&self) -> Option<(ActorId, u32)> {
        match self {
            Self::Job { job, leaf } => Some((*job, *leaf)),
            Self::Timed(timed) => timed.reply_to.job(),
            _ => None,
        }
    }

    /// The leaf, if the reply goes to this mailbox.
    pub fn leaf_in(&self, own: &Arc<ReplyMailbox>) -> Option<u32> {
        match self {
            Self::Mailbox { mailbox, leaf } => Arc::ptr_eq(mailbox, own).then_some(*leaf),
            Self::Timed(timed) => timed.reply_to.leaf_in(own),
            _ => None,
        }
    }

    /// On the asker's clock.
    pub fn deadline(&self) -> Option<(&Clock, Time)> {
        match self {
            Self::Timed(timed) => Some((&timed.clock, timed.deadline)),
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn time_left(&self) -> Option<Duration> {
        match self {
            Self::Timed(timed) => Some(timed.time_left()),
            _ => None,
        }
    }

    /// Notes that this request's answer waits for that of `other`. Both have a deadline.
    pub fn add_need(&self, other: &Self, describe: Describe) {
        if let (Self::Timed(timed), Self::Timed(other)) = (self, other) {
            timed.add_need(other.clone(), describe);
        }
    }

    /// For a request with a deadline, which went to `addressee`: names the innermost requests that it waits for.
    pub fn name_lacking(&self, addressee: Addressee, waits: &mut Waits) {
        if let Self::Timed(timed) = self {
            timed.name_lacking(addressee, waits);
        }
    }
}

/// What one leaf of an ask was sent. `value` is an `Option<Result<T, AskError>>` for the leaf's `T`, or an
/// `Option<AskError>`.
pub struct Signal<'a> {
    pub leaf: u32,
    pub value: &'a mut dyn Any,
}

/// The value of a signal that only says that a timer is due, or that a future has woken.
pub struct Wakeup;

impl Signal<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take<T: 'static>(&mut self) -> Result<T, AskError> {
        match self
            .value
            .downcast_mut::<Option<Result<T, AskError>>>()
            .and_then(Option::take)
        {
            Some(result) => result,
            None => Err(self.take_error()),
        }
    }

    #[cold]
    pub fn take_error(&mut self) -> AskError {
        self.value
            .downcast_mut::<Option<AskError>>()
            .and_then(Option::take)
            .expect("a leaf is sent its own type or an error")
    }

    /// Whether it fails its leaf as `TimedOut`.
    pub fn is_timeout(&self) -> bool {
        matches!(self.value.downcast_ref::<Option<AskError>>(), Some(Some(error)) if error.kind() == AskErrorKind::TimedOut)
    }

    /// Whether an actor sent it as its answer.
    pub fn is_reply(&self) -> bool {
        !self.value.is::<Option<AskError>>() && !self.value.is::<Option<Result<Wakeup, AskError>>>()
    }
}

/// A signal's leaf and value.
pub type BoxedSignal = (u32, Box<dyn Any + Send>);

/// Collects the signals of an ask that does not run on a core.
pub struct ReplyMailbox {
    /// Late replies are counted on this actor's core.
    pub near: Option<ActorId>,
    state: Mutex<MailboxState>,
    /// Only a hint, for an asker that spins.
    has_woken: AtomicBool,
}

#[derive(Default)]
struct MailboxState {
    /// The oldest signal, so that an ask with one at a time allocates no queue.
    first: Option<BoxedSignal>,
    signals: VecDeque<BoxedSignal>,
    waker: Option<Waker>,
    /// The ask is the leader of this relay, and drains it at its next poll or at its end.
    leads: Option<&'static Relay>,
    /// Leaves that no longer wait, until their signals come.
    cancelled: FxHashSet<u32>,
    is_closed: bool,
}

impl ReplyMailbox {
    pub fn new(near: Option<ActorId>) -> Arc<Self> {
        Arc::new(Self {
            near,
            state: Mutex::default(),
            has_woken: AtomicBool::new(false),
        })
    }

    /// Whether another ask could have it.
    #[inline]
    pub fn is_blank(&mut self) -> bool {
        let state = self.state.get_mut();
        state.first.is_none()
            && state.leads.is_none()
            && state.cancelled.is_empty()
            && state.waker.is_none()
    }

    /// For an ask that has sent nothing yet.
    #[inline]
    pub fn prepare(&mut self, near: Option<ActorId>, waker: Option<Waker>) {
        (self.near, self.state.get_mut().waker) = (near, waker);
        self.has_woken.store(false, Ordering::Relaxed);
    }

    /// Whether a signal has called the ask's waker.
    #[inline]
    pub fn has_woken(&self) -> bool {
        self.has_woken.load(Ordering::Relaxed)
    }

    /// Gives the signal back if the ask has ended. Otherwise the ask becomes the leader of `relay`, if any.
    pub(super) fn push(
        &self,
        signal: BoxedSignal,
        relay: Option<&'static Relay>,
    ) -> Result<(), BoxedSignal> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(signal);
        }
        if state.first.is_none() {
            state.first = Some(signal);
        } else {
            state.signals.push_back(signal);
        }
        state.leads = relay.or(state.leads);
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
            self.has_woken.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The next signal. If there is none, `waker` is called when one comes.
    pub fn take(&self, waker: &Waker) -> Option<BoxedSignal> {
        let mut state = self.state.lock();
        let second = state.signals.pop_front();
        let signal = mem::replace(&mut state.first, second);
        if let Some((leaf, _)) = &signal {
            if !state.cancelled.is_empty() {
                state.cancelled.remove(leaf);
            }
            if let Some(relay) = state.leads.take() {
                drop(state);
                relay.drain();
            }
        } else if !state
            .waker
            .as_ref()
            .is_some_and(|known| known.will_wake(waker))
        {
            let _dropped_after_the_lock = state.waker.replace(waker.clone());
            drop(state);
        }
        signal
    }

    pub(super) fn cancel(&self, leaf: u32) {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.cancelled.insert(leaf);
        }
    }

    pub(super) fn is_cancelled(&self, leaf: u32) -> bool {
        let state = self.state.lock();
        state.is_closed || state.cancelled.contains(&leaf)
    }

    /// Refuses signals from now on, and returns those that were not taken.
    pub(super) fn shut(&self) -> impl Iterator<Item = BoxedSignal> + use<> {
        let closed = MailboxState {
            is_closed: true,
            ..MailboxState::default()
        };
        let left = mem::replace(&mut *self.state.lock(), closed);
        if let Some(relay) = left.leads {
            relay.drain();
        }
        left.first.into_iter().chain(left.signals)
    }
}
