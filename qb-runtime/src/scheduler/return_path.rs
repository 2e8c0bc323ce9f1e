//! The way from a reply back to the ask that waits for it.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::task::Waker;

use super::{Class, Core, Current, Info, Port, Refusal, Route, Signal, Slot, Wire, post};
use crate::outcome::{ActorId, AskError, AskErrorKind};
use crate::raw::Payload;
use crate::raw::sync::Mutex;

#[derive(Clone, Default)]
pub enum ReturnPath {
    /// The request was sent, not asked.
    #[default]
    Nowhere,
    /// To an ask that runs on a core.
    Job { job: ActorId, leaf: u32 },
    /// To an ask that runs anywhere else.
    Mailbox { mailbox: Arc<Mailbox>, leaf: u32 },
}

impl ReturnPath {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send<T: Send + 'static>(self, result: Result<T, AskError>) {
        match self {
            Self::Nowhere => {}
            Self::Job { job, leaf } => post(job, Answer { leaf, result }),
            Self::Mailbox { mailbox, leaf } => mailbox.put(leaf, Box::new(Some(result))),
        }
    }

    /// Fails the leaf, whatever type it waits for.
    #[inline(never)]
    pub fn fail(self, error: AskError) {
        match self {
            Self::Nowhere => {}
            Self::Job { job, leaf } => post(job, Failed { leaf, error }),
            Self::Mailbox { mailbox, leaf } => mailbox.put(leaf, Box::new(Some(error))),
        }
    }

    /// The reply was dropped. On a core, the asker hears why once the turn is over.
    #[cold]
    fn orphan(self) {
        Current::with(|core| match core {
            Some(core) => {
                core.orphans.borrow_mut().push(self);
                core.port.set_attention(true);
            }
            None => self.fail(AskError::new(AskErrorKind::Dropped)),
        });
    }
}

/// A return path that somebody waits on: dropping it fails the ask.
#[derive(Default)]
pub struct Promise(ManuallyDrop<ReturnPath>);

impl Promise {
    #[inline]
    pub fn new(path: ReturnPath) -> Self {
        Self(ManuallyDrop::new(path))
    }

    #[inline]
    pub fn into_path(self) -> ReturnPath {
        mem::take(&mut ManuallyDrop::new(self).0)
    }

    pub fn is_awaited(&self) -> bool {
        !matches!(*self.0, ReturnPath::Nowhere)
    }
}

impl Drop for Promise {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if self.is_awaited() {
            mem::take(&mut *self.0).orphan();
        }
    }
}

/// A signal that carries no value: a timer is due, or a future has woken.
pub struct Nudge;

fn is_reply(value: &dyn Any) -> bool {
    !value.is::<Option<AskError>>() && !value.is::<Option<Result<Nudge, AskError>>>()
}

impl Signal<'_> {
    /// No leaf waits for this any more. `near` is any id of the core to count it on.
    #[cold]
    pub fn discard(&self, near: Option<ActorId>) {
        if let Some(near) = near.filter(|_| is_reply(self.value))
            && let Some(_engine) = Port::engine_of(near)
        {
            Port::of(near).vitals.late_replies.add(1);
        }
    }

    /// What the leaf was sent.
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
}

struct Answer<T> {
    leaf: u32,
    result: Result<T, AskError>,
}

impl<T: Send + 'static> Payload<Wire> for Answer<T> {
    const INFO: &'static Info = &Info::of::<T>(Class::Signal);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        (slot.body.kind().signal)(
            core,
            route.target,
            slot,
            Signal {
                leaf: self.leaf,
                value: &mut Some(self.result),
            },
        );
    }

    fn refuse(self, route: Route, _: &Refusal) {
        Signal {
            leaf: self.leaf,
            value: &mut Some(self.result),
        }
        .discard(Some(route.target));
    }
}

struct Failed {
    leaf: u32,
    error: AskError,
}

impl Payload<Wire> for Failed {
    const INFO: &'static Info = &Info::of::<AskError>(Class::Signal);

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        (slot.body.kind().signal)(
            core,
            route.target,
            slot,
            Signal {
                leaf: self.leaf,
                value: &mut Some(self.error),
            },
        );
    }

    fn refuse(self, _: Route, _: &Refusal) {}
}

pub type Letter = (u32, Box<dyn Any + Send>);

/// Collects the signals of an ask that does not run on a core.
pub struct Mailbox {
    /// Late replies are counted on this actor's core.
    pub near: Option<ActorId>,
    state: Mutex<MailboxState>,
}

#[derive(Default)]
struct MailboxState {
    letters: VecDeque<Letter>,
    waker: Option<Waker>,
    is_closed: bool,
}

impl Mailbox {
    pub fn new(near: Option<ActorId>) -> Arc<Self> {
        Arc::new(Self {
            near,
            state: Mutex::default(),
        })
    }

    fn put(&self, leaf: u32, mut value: Box<dyn Any + Send>) {
        // Whoever wakes may send at once. What the replier sent before should be on its way by then.
        Current::with(|core| core.into_iter().for_each(|core| core.lanes.flush()));
        let mut state = self.state.lock();
        if state.is_closed {
            drop(state);
            return Signal {
                leaf,
                value: &mut *value,
            }
            .discard(self.near);
        }
        state.letters.push_back((leaf, value));
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// The next letter. If there is none, `waker` hears of the next to come.
    pub fn take(&self, waker: &Waker) -> Option<Letter> {
        let mut state = self.state.lock();
        let letter = state.letters.pop_front();
        if letter.is_none()
            && !state
                .waker
                .as_ref()
                .is_some_and(|known| known.will_wake(waker))
        {
            let _dropped_after_the_lock = state.waker.replace(waker.clone());
            drop(state);
        }
        letter
    }

    pub fn close(&self) {
        let left = mem::replace(
            &mut *self.state.lock(),
            MailboxState {
                is_closed: true,
                ..MailboxState::default()
            },
        );
        left.letters.into_iter().for_each(|(leaf, mut value)| {
            Signal {
                leaf,
                value: &mut *value,
            }
            .discard(self.near)
        });
    }
}
