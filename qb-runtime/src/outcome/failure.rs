mod abridge;
mod flat_drop;

use std::borrow::Cow;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

pub(super) use self::abridge::abridge;
pub(super) use self::flat_drop::drop_flat;
use super::ActorId;

/// Any error that can cross threads.
pub type BoxError = Box<dyn Error + Send + Sync + 'static>;

/// A panic or an error in code that the runtime called, and whose it was.
///
/// Clones of one failure are equal; two failures that read alike are not.
#[derive(Clone)]
pub struct Failure(Arc<Details>);

struct Details {
    site: FailureSite,
    cause: Cause,
}

/// The source may hold the failure that caused this one, and so on.
impl Drop for Details {
    fn drop(&mut self) {
        drop_flat(self.cause.source.take());
    }
}

/// Where a failure happened.
pub struct FailureSite {
    pub actor: ActorId,
    pub actor_type: Cow<'static, str>,
    /// The name given to this one actor, if any.
    pub name: Option<Arc<str>>,
    pub is_entity: bool,
    pub core: usize,
    pub event: Option<Cow<'static, str>>,
}

impl FailureSite {
    /// In place of a type, for a failure in code that no live actor answers for.
    pub const NO_ACTOR: &str = "(no actor)";
}

/// What went wrong.
pub struct Cause {
    pub message: String,
    pub is_panic: bool,
    pub location: Option<String>,
    pub source: Option<BoxError>,
}

impl Cause {
    pub fn error(error: BoxError) -> Self {
        Self {
            message: error.to_string(),
            is_panic: false,
            location: None,
            source: Some(error),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "panicked at {location}: ")?,
            None if self.is_panic => f.write_str("panicked: ")?,
            None => {}
        }
        f.write_str(&abridge(&self.message))
    }
}

impl Failure {
    pub(crate) fn new(culprit: FailureSite, cause: Cause) -> Self {
        Self(Arc::new(Details {
            site: culprit,
            cause,
        }))
    }

    pub(super) fn own_name(&self) -> Option<Arc<str>> {
        self.0.site.name.clone()
    }

    pub(super) fn is_of_entity(&self) -> bool {
        self.0.site.is_entity
    }

    pub(crate) fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The actor that failed.
    pub fn actor(&self) -> ActorId {
        self.0.site.actor
    }

    /// The `name` in the actor's `#[actor]` attribute, or else the name of its type.
    pub fn actor_type(&self) -> &str {
        &self.0.site.actor_type
    }

    /// The name that the actor's [`Slot`](crate::Slot) gave it, that of an entity such as `carts/7`, or else [`actor_type`](Self::actor_type).
    pub fn actor_name(&self) -> &str {
        self.0.site.name.as_deref().unwrap_or(self.actor_type())
    }

    /// The index of the actor's core.
    pub fn core(&self) -> usize {
        self.0.site.core
    }

    /// The type name of the event being handled. `None` in a hook, a factory or a `Drop`.
    pub fn event(&self) -> Option<&str> {
        self.0.site.event.as_deref()
    }

    /// Whether it was a panic, as opposed to an error that was returned or passed to `ctx.fail`.
    pub fn is_panic(&self) -> bool {
        self.cause().is_panic
    }

    /// The panic's message, or the error as text.
    pub fn message(&self) -> &str {
        &self.cause().message
    }

    /// Where it panicked, as `file:line:column`.
    pub fn location(&self) -> Option<&str> {
        self.cause().location.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (core {}) failed", self.actor_name(), self.core())?;
        if let Some(event) = self.event() {
            write!(f, " on {event}")?;
        }
        write!(f, ": {}", self.cause())
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Failure({self})")
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause().source.as_deref().map(|error| error as _)
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Failure {}
