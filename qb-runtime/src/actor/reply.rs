use std::fmt;
use std::marker::PhantomData;

use crate::outcome::{ActorId, AskError, BoxError};
use crate::scheduler::{Core, Promise, ReplyTo, RequestGuard};

/// The right to answer one request, now or later, from any thread.
///
/// Dropping it fails the ask at once: as `Failed` or `Gone` if that is because its actor ended, else as `Dropped`.
pub struct Reply<T> {
    promise: Promise,
    _request: Option<RequestGuard>,
    answer: PhantomData<fn(T) -> T>,
}

impl<T> Reply<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(path: ReplyTo) -> Self {
        Self {
            promise: Promise::new(path),
            _request: None,
            answer: PhantomData,
        }
    }

    /// For a handler to keep. Until it is used, a shutdown waits for the work that is begun for it.
    #[inline]
    pub(super) fn open(path: ReplyTo, actor: ActorId) -> Self {
        let promise = Promise::new(path);
        let _request = promise
            .is_awaited()
            .then(|| Core::running(|core| RequestGuard::open(core, actor, promise.reply_to())));
        Self {
            promise,
            _request,
            answer: PhantomData,
        }
    }

    /// Whether the asker is known to be waiting no longer: its ask timed out, was dropped, or was decided by other parts.
    ///
    /// It is also `true` once the request's [`deadline`](crate::Ask::deadline) has passed, and for a request that was sent
    /// and not asked.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// #[event(reply = u64)]
    /// struct Sum;
    ///
    /// #[actor]
    /// struct Adder;
    ///
    /// #[actor]
    /// impl Adder {
    ///     #[on]
    ///     fn sum(&self, _: Sum, reply: Reply<u64>) {
    ///         if !reply.is_closed() {
    ///             reply.send((1..=100).sum());
    ///         }
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().cores(1).start()?;
    /// assert_eq!(engine.spawn(Adder).ask(Sum).wait()?, 5050);
    #[doc = end_example!()]
    pub fn is_closed(&self) -> bool {
        self.promise.is_closed()
    }

    #[inline]
    pub(crate) fn into_reply_to(self) -> ReplyTo {
        self.promise.into_reply_to()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn path(&self) -> &ReplyTo {
        self.promise.reply_to()
    }

    /// Until the request's deadline, if it has one.
    #[cfg(feature = "nats")]
    pub(crate) fn time_left(&self) -> Option<std::time::Duration> {
        self.path().time_left()
    }

    /// Answers with the result of an ask that a handler has run.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn pass_on(self, result: Result<T, AskError>)
    where
        T: Send + 'static,
    {
        self.into_reply_to()
            .send(result.map_err(AskError::passed_on));
    }

    /// Whether the request was asked, and not just sent.
    #[cfg(feature = "nats")]
    pub(crate) fn is_awaited(&self) -> bool {
        self.promise.is_awaited()
    }

    /// Answers the request. If nobody waits for the answer any more, it is dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send(self, value: T)
    where
        T: Send + 'static,
    {
        self.into_reply_to().send(Ok(value));
    }

    /// Refuses the request: the asker gets `Refused` with `error` as its source, and this actor lives on.
    ///
    /// An [`AskError`] is passed on with its own kind, except that `Unavailable` becomes `Uncertain`: this handler has run.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.into_reply_to()
            .fail(AskError::refused(error.into()).passed_on());
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("is_awaited", &self.promise.is_awaited())
            .finish()
    }
}
