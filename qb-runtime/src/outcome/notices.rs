//! Events that the runtime sends about other actors.

use super::{ActorId, Exit, Failure};

/// A watched actor has ended. See [`Ctx::watch`](crate::Ctx::watch).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Terminated {
    /// The actor that was watched.
    pub actor: ActorId,
    /// How it ended.
    pub exit: Exit,
}

/// A child has failed, whether or not it restarts. A parent gets this if it has a handler for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChildFailed {
    /// The child that failed.
    pub child: ActorId,
    /// What happened.
    pub failure: Failure,
}
