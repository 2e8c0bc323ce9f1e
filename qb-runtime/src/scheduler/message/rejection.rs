//! Why a record is not delivered.

use std::any::Any;
use std::sync::Arc;

use crate::outcome::{AskError, AskErrorKind, DeadLetterReason, Exit, Failure, UnfinishedCounters};

/// Is given an `Option<Dynamic<E>>`, and takes the event out if it sends it elsewhere.
type Forward = Arc<dyn Fn(&mut dyn Any) + Send + Sync>;

#[derive(Clone)]
pub struct Rejection {
    reason: DeadLetterReason,
    failure: Option<Failure>,
    /// Set once a shutdown has timed out.
    unfinished: Option<Arc<UnfinishedCounters>>,
    /// What an asker hears, where the reason does not say it.
    error: Option<AskError>,
    /// An event is dropped as if it had never been sent, and is no dead letter.
    is_undone: bool,
    /// Is offered each event first.
    forward: Option<Forward>,
}

impl Rejection {
    pub fn because(reason: DeadLetterReason) -> Self {
        Self {
            reason,
            failure: None,
            unfinished: None,
            error: None,
            is_undone: false,
            forward: None,
        }
    }

    /// The target is gone, because of this failure if there is one.
    pub fn gone(failure: Option<Failure>) -> Self {
        let reason = if failure.is_some() {
            DeadLetterReason::Failed
        } else {
            DeadLetterReason::Gone
        };
        Self {
            failure,
            ..Self::because(reason)
        }
    }

    pub fn with_error(self, error: AskError) -> Self {
        Self {
            error: Some(error),
            ..self
        }
    }

    /// For what was sent by a turn that is rolled back.
    pub fn undone(error: AskError) -> Self {
        Self {
            is_undone: true,
            ..Self::gone(None).with_error(error)
        }
    }

    /// For events whose actor is going to another host.
    pub fn moved(forward: impl Fn(&mut dyn Any) + Send + Sync + 'static) -> Self {
        Self {
            forward: Some(Arc::new(forward)),
            ..Self::gone(None)
        }
    }

    pub fn is_moved(&self) -> bool {
        self.forward.is_some()
    }

    /// Gives `event` back unless it has been sent elsewhere.
    pub(super) fn try_forward<T: 'static>(&self, event: T) -> Option<T> {
        let mut event = Some(event);
        if let Some(forward) = &self.forward {
            forward(&mut event);
        }
        event
    }

    pub(in crate::scheduler) fn is_undone(&self) -> bool {
        self.is_undone
    }

    /// The error that a reply turns into, if it is withheld and not just late.
    pub(super) fn error_for_reply(&self) -> Option<AskError> {
        self.error.clone()
    }

    pub fn after(exit: &Exit) -> Self {
        Self::gone(exit.failure().cloned())
    }

    pub fn counted_in(&self, unfinished: Option<&Arc<UnfinishedCounters>>) -> Self {
        Self {
            unfinished: unfinished.cloned(),
            ..self.clone()
        }
    }

    /// Where to count what is rejected for this reason, if anywhere.
    pub fn unfinished(&self) -> Option<&UnfinishedCounters> {
        self.unfinished.as_deref()
    }

    pub fn reason(&self) -> DeadLetterReason {
        self.reason
    }

    /// What the asker of a rejected request hears.
    pub fn ask_error(&self) -> AskError {
        if let Some(error) = &self.error {
            return error.clone();
        }
        match (&self.failure, self.reason) {
            (Some(failure), _) => AskError::failed(failure.clone()),
            (None, DeadLetterReason::Unhandled) => AskError::new(AskErrorKind::Unhandled),
            (None, DeadLetterReason::Overloaded) => AskError::new(AskErrorKind::Overloaded),
            (None, DeadLetterReason::Expired) => AskError::explained(
                AskErrorKind::TimedOut,
                "timed out: its deadline passed before it was handled",
            ),
            (None, _) => AskError::new(AskErrorKind::Gone),
        }
    }
}
