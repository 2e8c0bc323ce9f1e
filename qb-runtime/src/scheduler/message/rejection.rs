//! Why a record is not delivered.

use crate::outcome::{AskError, AskErrorKind, DeadLetterReason, Exit, Failure};

#[derive(Clone)]
pub struct Rejection {
    reason: DeadLetterReason,
    failure: Option<Failure>,
}

impl Rejection {
    pub fn because(reason: DeadLetterReason) -> Self {
        Self {
            reason,
            failure: None,
        }
    }

    /// The target is gone, because of this failure if there is one.
    pub fn gone(failure: Option<Failure>) -> Self {
        let reason = if failure.is_some() {
            DeadLetterReason::Failed
        } else {
            DeadLetterReason::Gone
        };
        Self { reason, failure }
    }

    pub fn after(exit: &Exit) -> Self {
        Self::gone(exit.failure().cloned())
    }

    pub fn reason(&self) -> DeadLetterReason {
        self.reason
    }

    /// What the asker of a rejected request hears.
    pub fn ask_error(&self) -> AskError {
        match (&self.failure, self.reason) {
            (Some(failure), _) => AskError::failed(failure.clone()),
            (None, DeadLetterReason::Unhandled) => AskError::new(AskErrorKind::Unhandled),
            (None, DeadLetterReason::Overloaded) => AskError::new(AskErrorKind::Overloaded),
            (None, _) => AskError::new(AskErrorKind::Gone),
        }
    }
}
