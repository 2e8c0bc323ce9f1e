use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::failure::{abridge, drop_flat};
use super::{ActorId, Addressee, BoxError, Cause, Exit, Failure, Part, Waits};

/// Of an error that has passed through more, the innermost steps and fields are kept.
const MAX_TRAIL_BYTES: usize = 1024;
const MAX_PARTS: usize = 256;
const UNAVAILABLE: &str = "was not handled: its target is unavailable";
const TRAIL_GAP: &str = "...: ";

/// Why an ask has no answer, and which part of it is to blame.
///
/// It reads like `ReportParts.trajectory: Plot to Plotter (core 1) failed: panicked at src/plot.rs:41:9: no data points`.
#[derive(Clone)]
pub struct AskError(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: AskErrorKind,
    /// What the error passed through on its way out, as it opens the message.
    trail: String,
    parts: Vec<&'static str>,
    addressee: Option<Addressee>,
    /// The end of the message, where the kind and the failure do not say it all.
    explanation: Option<String>,
    /// The explanation has named what was asked.
    names_addressee: bool,
    may_have_had_effect: bool,
    failure: Option<Failure>,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

/// The source may hold the error that caused this one, and so on.
impl Drop for Details {
    fn drop(&mut self) {
        drop_flat(self.source.take());
    }
}

/// Fails an actor whose changes may or may not have been stored. Its askers hear `Uncertain`.
#[derive(Debug)]
pub struct Unconfirmed(pub String);

impl fmt::Display for Unconfirmed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Unconfirmed {}

/// The ways in which an ask can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub enum AskErrorKind {
    /// The target panicked or returned an error, its core died, or a closure in the ask panicked.
    Failed,
    /// The target answered with [`Reply::fail`](crate::Reply::fail), or the ask was [`ask::fail`](crate::ask::fail).
    Refused,
    /// The target stopped before it answered.
    Gone,
    /// The target dropped the [`Reply`](crate::Reply).
    Dropped,
    /// The target has no handler for the request in its current state.
    Unhandled,
    /// The ask's timeout or deadline passed.
    TimedOut,
    /// The target was at its capacity.
    Overloaded,
    /// The answer could never come: `wait()` on a core, or an async handler awaiting its own actor.
    WouldDeadlock,
    /// The ask surely had no effect, as when a [`Breaker`](crate::Breaker) is open, so it is safe to repeat.
    Unavailable,
    /// The ask may have had an effect. [`ask::retry`](crate::ask::retry) does not repeat it.
    ///
    /// `Unavailable` becomes this when a handler passes it on, and when another part of the ask was sent.
    Uncertain,
    /// The step of a workflow has ended because its run was cancelled.
    Cancelled,
}

impl AskError {
    #[cold]
    pub(crate) fn new(kind: AskErrorKind) -> Self {
        Self(Box::new(Details {
            kind,
            trail: String::new(),
            parts: Vec::new(),
            addressee: None,
            explanation: None,
            names_addressee: false,
            may_have_had_effect: kind != AskErrorKind::Unavailable,
            failure: None,
            source: None,
        }))
    }

    pub(crate) fn explained(kind: AskErrorKind, explanation: impl Into<String>) -> Self {
        let mut error = Self::new(kind);
        error.0.explanation = Some(abridge(&explanation.into()).into_owned());
        error
    }

    /// The error of a request whose target ended in this way.
    pub(crate) fn after(exit: &Exit) -> Self {
        exit.failure().map_or_else(
            || Self::new(AskErrorKind::Gone),
            |failure| Self::failed(failure.clone()),
        )
    }

    pub(crate) fn failed(failure: Failure) -> Self {
        let is_unconfirmed = failure
            .cause()
            .source
            .as_ref()
            .is_some_and(|source| source.is::<Unconfirmed>());
        let mut error = Self::new(if is_unconfirmed {
            AskErrorKind::Uncertain
        } else {
            AskErrorKind::Failed
        });
        error.0.failure = Some(failure);
        error
    }

    /// An `AskError` passes through as it is, so that `reply.fail(error)` forwards one whole.
    pub(crate) fn refused(reason: BoxError) -> Self {
        reason.downcast::<Self>().map_or_else(
            |reason| {
                let mut error =
                    Self::explained(AskErrorKind::Refused, format!("was refused: {reason}"));
                error.0.source = Some(reason.into());
                error
            },
            |forwarded| *forwarded,
        )
    }

    /// An error that another process reported.
    #[cfg(feature = "nats")]
    pub(crate) fn relayed(
        kind: AskErrorKind,
        explanation: String,
        parts: Vec<&'static str>,
        failure: Option<Failure>,
    ) -> Self {
        let mut error = Self::explained(kind, explanation);
        error.0.parts = parts;
        error.0.failure = failure;
        error
    }

    /// A closure in the ask panicked. There is a `Failure` if the ask belongs to an actor.
    pub(crate) fn panicked(cause: &Cause, failure: Option<Failure>) -> Self {
        let mut error = Self::explained(
            AskErrorKind::Failed,
            format!("a closure in the ask {cause}"),
        );
        error.0.names_addressee = true;
        error.0.failure = failure;
        error
    }

    /// The ask was given up while it waited for what `survey` lists.
    pub(crate) fn unanswered(kind: AskErrorKind, waits: Waits, why: fmt::Arguments<'_>) -> Self {
        let mut error = Self::explained(kind, format!("{waits} {why}"));
        error.0.names_addressee = true;
        error.0.addressee = waits.first_addressee;
        error.0.parts = waits.parts;
        error
    }

    /// Says which request failed, unless the error came from further down and knows already.
    pub(crate) fn of_request(mut self, mut addressee: Addressee) -> Self {
        // An entity is addressed by its name, and only its failure tells which actor that was.
        if let Some(failure) = self.failure().filter(|failure| failure.is_of_entity())
            && failure.own_name() == addressee.name
        {
            addressee.target = failure.actor();
        }
        if let Some(failure) = self
            .failure()
            .filter(|failure| failure.actor() == addressee.target)
            && self.0.explanation.is_none()
        {
            // The engine forgets the name of an actor that ended long ago.
            addressee.name = addressee.name.or_else(|| failure.own_name());
        }
        self.0.addressee.get_or_insert(addressee);
        self
    }

    /// For a request that surely reached no handler. An `Uncertain` stays in doubt.
    pub(crate) fn without_effect(mut self) -> Self {
        self.0.may_have_had_effect = self.kind() == AskErrorKind::Uncertain;
        self
    }

    /// Another part of the ask ended as `Uncertain`, so the whole must not be repeated.
    pub(crate) fn into_uncertain(self) -> Self {
        let mut error = self.uncertain_if(true);
        error.0.kind = AskErrorKind::Uncertain;
        error
    }

    /// A handler answers its own request with this error.
    pub(crate) fn passed_on(self) -> Self {
        self.uncertain_if(true)
    }

    /// `has_acted` says whether something else in the ask may have had an effect.
    #[cold]
    pub(crate) fn uncertain_if(mut self, has_acted: bool) -> Self {
        self.0.may_have_had_effect |= has_acted;
        if has_acted && self.kind() == AskErrorKind::Unavailable {
            self.0.kind = AskErrorKind::Uncertain;
            let explanation = self
                .0
                .explanation
                .get_or_insert_with(|| UNAVAILABLE.to_owned());
            explanation.push_str("; what came before it may have had an effect");
        }
        self
    }

    /// Drops one link of a chain of errors or asks, without a deeper stack for a longer chain.
    pub(crate) fn drop_flat<T: 'static>(link: T) {
        drop_flat(link);
    }

    pub(crate) fn in_part(mut self, part: Part) -> Self {
        if self.0.parts.len() < MAX_PARTS {
            self.0.parts.insert(0, part.field);
        }
        self.within(format_args!("{part}"))
    }

    pub(crate) fn within(mut self, context: fmt::Arguments<'_>) -> Self {
        let trail = &mut self.0.trail;
        if trail.len() < MAX_TRAIL_BYTES {
            trail.insert_str(0, &format!("{context}: "));
        } else if !trail.starts_with(TRAIL_GAP) {
            trail.insert_str(0, TRAIL_GAP);
        }
        self
    }

    /// What kind of failure it was.
    pub fn kind(&self) -> AskErrorKind {
        self.0.kind
    }

    /// `false` only if the ask surely had no effect, so that it is safe to repeat.
    ///
    /// That is so if it is `Unavailable`, or if its request was turned away before a handler ran. It is `true` once a
    /// handler has passed the error on, or another part or attempt of the ask was sent.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.stop();
    /// assert!(!counter.ask(Get).wait().unwrap_err().may_have_had_effect());
    #[doc = end_example!()]
    pub fn may_have_had_effect(&self) -> bool {
        self.0.may_have_had_effect
    }

    /// The names of the aggregator fields that failed or were still missing; outer aggregators come first.
    pub fn parts(&self) -> &[&'static str] {
        &self.0.parts
    }

    /// The actor whose answer is lacking.
    pub fn target(&self) -> Option<ActorId> {
        Some(self.0.addressee.as_ref()?.target)
    }

    /// The type name of the request whose answer is lacking.
    pub fn request(&self) -> Option<&'static str> {
        Some(self.0.addressee.as_ref()?.request)
    }

    /// The panic or error behind a [`Failed`](AskErrorKind::Failed).
    pub fn failure(&self) -> Option<&Failure> {
        self.0.failure.as_ref()
    }
}

impl fmt::Display for AskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &*self.0;
        f.write_str(&details.trail)?;
        match &details.addressee {
            _ if details.names_addressee => {}
            Some(addressee) => write!(f, "{addressee} ")?,
            None => f.write_str("the ask ")?,
        }
        match (&details.explanation, &details.failure) {
            (Some(explanation), _) => f.write_str(explanation),
            (None, Some(failure)) if self.target() == Some(failure.actor()) => {
                write!(f, "failed: {}", failure.cause())
            }
            (None, Some(failure)) => write!(f, "failed, because {failure}"),
            (None, None) => f.write_str(match details.kind {
                AskErrorKind::Failed => "failed",
                AskErrorKind::Refused => "was refused",
                AskErrorKind::Gone => "has no answer: the actor is gone",
                AskErrorKind::Dropped => {
                    "has no answer: its Reply was dropped without `send` or `fail`"
                }
                AskErrorKind::Unhandled => {
                    "was not handled: the actor has no handler for it in its current state"
                }
                AskErrorKind::TimedOut => "timed out",
                AskErrorKind::Overloaded => "was turned away: the actor is at its capacity",
                AskErrorKind::WouldDeadlock => "would deadlock",
                AskErrorKind::Unavailable => UNAVAILABLE,
                AskErrorKind::Uncertain => "has no answer, and may have had an effect",
                AskErrorKind::Cancelled => "was cancelled",
            }),
        }
    }
}

impl fmt::Debug for AskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AskError({:?}: {self})", self.kind())
    }
}

impl Error for AskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0.source {
            Some(reason) => Some(&**reason),
            None => self.failure().map(|failure| failure as _),
        }
    }
}
