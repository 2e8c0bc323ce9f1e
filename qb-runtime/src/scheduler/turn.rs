//! The turn in progress: one call into user code, on behalf of one actor.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use super::lifecycle::open_requests::RequestId;
use super::message::header::{Info, Route};
use super::message::reply_to::ReplyTo;
use super::observe::turn_sample::TurnSample;
use super::slots::slot::CoreSlot;
use crate::outcome::{ActorId, Failure};

/// Whose turn it is, and for which record. Sends come from `actor`, and a panic is its failure.
#[derive(Clone, Copy)]
pub struct TurnContext {
    pub actor: Option<ActorId>,
    pub sender: Option<ActorId>,
    pub info: &'static Info,
}

impl TurnContext {
    /// For code that belongs to no actor.
    pub const NONE: Self = Self {
        actor: None,
        sender: None,
        info: Info::NO_EVENT,
    };

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(route: Route, info: &'static Info) -> Self {
        Self {
            actor: Some(route.target),
            sender: route.sender,
            info,
        }
    }
}

pub struct TurnState {
    actor: Cell<Option<ActorId>>,
    sender: Cell<Option<ActorId>>,
    /// Holds the turn's `info`, and a copy of `actor`.
    sample: &'static TurnSample,
    /// The actor whose async handler is being polled, and the data pointer of the waker that it was given.
    polling: Cell<Option<(ActorId, *const ())>>,
    /// The actor whose async handler began in this turn, and has yet to be polled.
    unpolled_task: Cell<Option<ActorId>>,
    /// The turn's first failure.
    failure: RefCell<Option<Failure>>,
    /// Their askers hear `Failed` or `Dropped`, depending on how the turn ends.
    dropped_replies: RefCell<Vec<ReplyTo>>,
    /// How often the future that is being polled has gone on without waiting.
    steps_without_yield: Cell<u32>,
    /// The unanswered request that the turn works for, if its handler took the `Reply`.
    request: Cell<Option<RequestId>>,
    /// The timer or watched actor that the last notice was from.
    notice_source: Cell<Option<ActorId>>,
    /// Whether turns follow `tracing` spans.
    is_traced: Cell<bool>,
}

impl TurnState {
    pub(super) fn new(sample: &'static TurnSample) -> Self {
        Self {
            actor: Cell::new(None),
            sender: Cell::new(None),
            sample,
            polling: Cell::new(None),
            unpolled_task: Cell::new(None),
            failure: RefCell::default(),
            dropped_replies: RefCell::default(),
            steps_without_yield: Cell::new(0),
            request: Cell::new(None),
            notice_source: Cell::new(None),
            is_traced: Cell::new(false),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn actor(&self) -> Option<ActorId> {
        self.actor.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn sender(&self) -> Option<ActorId> {
        self.sender.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn context(&self) -> TurnContext {
        TurnContext {
            actor: self.actor.get(),
            sender: self.sender.get(),
            info: self.sample.info(),
        }
    }

    /// `slot` is the actor's. Only a thread that samples turns needs it, to name the actor's type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set(&self, context: TurnContext, slot: Option<&CoreSlot>) {
        let sample = self.sample;
        self.sender.set(context.sender);
        self.set_actor(context.actor, slot);
        sample.set_info(context.info);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set_actor(&self, actor: Option<ActorId>, slot: Option<&CoreSlot>) {
        let sample = self.sample;
        self.actor.set(actor);
        sample.set_actor(actor);
        if let Some(slot) = slot {
            sample.set_vtable(slot.vtable());
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn clear(&self) {
        self.set(TurnContext::NONE, None);
    }

    /// Runs code that a stall should show under another event's name than the turn's.
    #[cfg(feature = "store")]
    pub fn sampled_as<R>(&self, info: &'static Info, code: impl FnOnce() -> R) -> R {
        let own = self.sample.info();
        self.sample.set_info(info);
        let result = code();
        self.sample.set_info(own);
        result
    }

    /// Runs code that belongs to no actor, such as a hook of the engine, in the middle of a turn. Samples still
    /// count its time as that turn's.
    pub(super) fn without_actor<R>(&self, code: impl FnOnce() -> R) -> R {
        let interrupted = self.context();
        self.actor.set(None);
        self.sender.set(None);
        self.sample.set_info(Info::NO_EVENT);
        let result = code();
        self.actor.set(interrupted.actor);
        self.sender.set(interrupted.sender);
        self.sample.set_info(interrupted.info);
        result
    }

    /// The actor whose async handler is being polled.
    #[inline]
    pub fn polling_actor(&self) -> Option<ActorId> {
        Some(self.polling.get()?.0)
    }

    /// The same, if `waker` is that handler's own and not a combinator's.
    #[inline]
    pub fn actor_woken_by(&self, waker: &Waker) -> Option<ActorId> {
        let (actor, data) = self.polling.get()?;
        (waker.data() == data).then_some(actor)
    }

    /// `poll` must not panic.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn while_polling<R>(
        &self,
        actor: ActorId,
        waker: &Waker,
        poll: impl FnOnce() -> R,
    ) -> R {
        self.polling.set(Some((actor, waker.data())));
        self.steps_without_yield.set(0);
        let result = poll();
        self.polling.set(None);
        result
    }

    /// Polls the future of an ask. Only `awaiting`, if any, is held up by it.
    pub fn while_polling_for<R>(&self, awaiting: Option<ActorId>, poll: impl FnOnce() -> R) -> R {
        let outer = self
            .polling
            .replace(awaiting.map(|actor| (actor, std::ptr::null())));
        let result = poll();
        self.polling.set(outer);
        result
    }

    /// For a future that may always be ready: whether it is time to let the core do something else.
    pub fn must_yield(&self, is_task: bool) -> bool {
        const STEPS: u32 = 128;
        (is_task || self.polling.get().is_some())
            && self
                .steps_without_yield
                .replace((self.steps_without_yield.get() + 1) % STEPS)
                == STEPS - 1
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn request(&self) -> Option<RequestId> {
        self.request.get()
    }

    /// Returns the one before. Whoever sets a request clears it, and so does the handling of a failure.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set_request(&self, request: Option<RequestId>) -> Option<RequestId> {
        self.request.replace(request)
    }

    pub(super) fn notice_source(&self) -> Option<ActorId> {
        self.notice_source.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set_notice_source(&self, source: Option<ActorId>) {
        self.notice_source.set(source);
    }

    #[inline]
    pub(super) fn set_unpolled_task(&self, actor: ActorId) {
        self.unpolled_task.set(Some(actor));
    }

    #[inline]
    pub(super) fn take_unpolled_task(&self) -> Option<ActorId> {
        self.unpolled_task.take()
    }

    /// Gives the failure back if the turn has one already.
    pub(super) fn fail(&self, failure: Failure) -> Result<(), Failure> {
        if self.has_failed() {
            return Err(failure);
        }
        self.failure.replace(Some(failure));
        Ok(())
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_failure(&self) -> Option<Failure> {
        if self.has_failed() {
            self.failure.take()
        } else {
            None
        }
    }

    pub(super) fn add_dropped_reply(&self, reply: ReplyTo) {
        self.dropped_replies.borrow_mut().push(reply);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn has_dropped_replies(&self) -> bool {
        !self.dropped_replies.borrow().is_empty()
    }

    pub(super) fn take_dropped_replies(&self) -> Vec<ReplyTo> {
        self.dropped_replies.take()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_traced(&self) -> bool {
        self.is_traced.get()
    }

    pub(super) fn set_traced(&self, is_traced: bool) {
        self.is_traced.set(is_traced);
    }
}
