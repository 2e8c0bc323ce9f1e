use std::error::Error;
use std::fmt;

use crate::BoxError;

/// Why a [`Bridge`](super::Bridge) could not connect, or begin or end an export or a topic's import.
///
/// An error of async-nats, such as its `ConnectError`, is the [`source`](Error::source).
#[derive(Debug)]
pub struct BridgeError {
    attempt: String,
    cause: BoxError,
}

impl BridgeError {
    pub(super) fn new(attempt: impl Into<String>, cause: impl Into<BoxError>) -> Self {
        Self {
            attempt: attempt.into(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for BridgeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.attempt, self.cause)
    }
}

impl Error for BridgeError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}
