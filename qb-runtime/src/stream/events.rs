//! What a stream tells its owner beside its items.

use crate::actor::{Event, NoReply};
use crate::outcome::ActorId;

/// Names a stream, for [`Ctx::remove_stream`](crate::Ctx::remove_stream) and in [`StreamEnded`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub(super) ActorId);

/// A stream has run out, and all its items have been handled. Handling this is optional.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamEnded {
    /// What [`Ctx::add_stream`](crate::Ctx::add_stream) returned for it.
    pub stream: StreamId,
}

impl Event for StreamEnded {
    type Reply = NoReply;
}
