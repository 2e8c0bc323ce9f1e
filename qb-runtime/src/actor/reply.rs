use std::fmt;
use std::marker::PhantomData;

use crate::outcome::{AskError, BoxError};
use crate::scheduler::{Promise, ReplyTo};

/// The right to answer one request, now or later, from any thread.
///
/// Dropping it fails the ask at once: as `Failed` or `Gone` if that is because its actor ended, else as `Dropped`.
pub struct Reply<T> {
    promise: Promise,
    answer: PhantomData<fn(T) -> T>,
}

impl<T> Reply<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(path: ReplyTo) -> Self {
        Self {
            promise: Promise::new(path),
            answer: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn into_reply_to(self) -> ReplyTo {
        self.promise.into_reply_to()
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
    /// An [`AskError`] is passed on as it is, with its own kind.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.into_reply_to().fail(AskError::refused(error.into()));
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("is_awaited", &self.promise.is_awaited())
            .finish()
    }
}
