use std::fmt;

use super::Failure;

/// How an actor ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It was asked to stop, or stopped itself.
    Stopped,
    /// It was killed, its parent failed or was killed, or it is restarting along with a sibling.
    Killed,
    /// It failed, or its core did.
    Failed(Failure),
    /// It never started, or ended too long ago for its core to remember how.
    Gone,
}

impl Exit {
    /// The failure that ended the actor, if one did.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => f.write_str("stopped"),
            Self::Killed => f.write_str("killed"),
            Self::Failed(failure) => failure.fmt(f),
            Self::Gone => f.write_str("gone"),
        }
    }
}
