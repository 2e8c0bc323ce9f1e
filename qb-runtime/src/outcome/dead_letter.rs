use std::any::Any;
use std::fmt;

use super::ActorId;

/// An event that no handler received. See [`Builder::on_dead_letter`](crate::Builder::on_dead_letter).
pub struct DeadLetter {
    pub(crate) event: Box<dyn Any + Send>,
    pub(crate) name: &'static str,
    pub(crate) target: ActorId,
    pub(crate) sender: Option<ActorId>,
    pub(crate) reason: DeadLetterReason,
}

/// Why an event became a [`DeadLetter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeadLetterReason {
    /// The target has stopped, or its engine is shutting down.
    Gone,
    /// The target failed and was not restarted, or its core failed.
    Failed,
    /// The target has no handler for the event in its current state.
    Unhandled,
    /// The target already had as many events waiting as its capacity allows.
    Overloaded,
    /// The request's [`deadline`](crate::Ask::deadline) passed before its turn came, or it was a read that an entity had
    /// postponed until after its asker had left.
    Expired,
    /// It was for an entity whose [`Key`](crate::Key) is over 1 KiB.
    KeyTooLong,
    /// The request could never have been handled, since its target was waiting for its asker.
    WouldDeadlock,
}

impl DeadLetter {
    /// The name of the event's type.
    pub fn event(&self) -> &'static str {
        self.name
    }

    /// The actor that it was sent to.
    pub fn target(&self) -> ActorId {
        self.target
    }

    /// The actor that sent it, if an actor did.
    pub fn sender(&self) -> Option<ActorId> {
        self.sender
    }

    /// Why it was not handled.
    pub fn reason(&self) -> DeadLetterReason {
        self.reason
    }

    /// The event itself.
    ///
    /// # Errors
    /// Gives the dead letter back if its event is not an `E`.
    pub fn downcast<E: 'static>(self) -> Result<E, Self> {
        match self.event.downcast() {
            Ok(event) => Ok(*event),
            Err(event) => Err(Self { event, ..self }),
        }
    }
}

impl fmt::Debug for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetter")
            .field("event", &self.name)
            .field("target", &self.target)
            .field("sender", &self.sender)
            .field("reason", &self.reason)
            .finish()
    }
}

impl fmt::Display for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} to actor {} was not handled: {:?}",
            self.name, self.target, self.reason
        )
    }
}
