//! The asks that a `Flow` makes.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::body::{
    Action, Asking, Deliver, Encoded, MapReply, Prepare, Prepared, Reached, UndoAfter, Wait,
};
use crate::ask::{Ask, AskFuture, Backoff, BoxAsk, Plan, Sealed, steps};
use crate::database::EntityName;
use crate::database::runs::{RunId, StepName};
use crate::durable::cast;
use crate::durable::codec::{Storable, decode, to_raw};
use crate::entity::stable_hash;
use crate::outcome::AskError;

/// Names one step of one run: the same at every try, and unlike any other. Give it to an outside service as an idempotency key.
///
/// As text it has at most 64 characters, all of them digits, letters or `-`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StepId {
    entity: u64,
    run: RunId,
    name: u64,
    occurrence: u32,
}

impl StepId {
    pub(super) fn new(
        entity: &EntityName,
        run: RunId,
        StepName(name, occurrence): &StepName,
    ) -> Self {
        let entity = stable_hash(&[entity.entities.as_bytes(), entity.key.as_bytes()].join(&0));
        Self {
            entity,
            run,
            name: stable_hash(name.as_bytes()),
            occurrence: *occurrence,
        }
    }

    /// The id of the run itself, which all its steps and undos share.
    pub fn run(&self) -> String {
        format!("{:016x}-{:x}", self.entity, self.run)
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}-{}", self.run(), self.name, self.occurrence)
    }
}

impl fmt::Debug for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StepId({self})")
    }
}

/// The ask that [`Flow::step`](super::Flow::step) returns.
#[must_use = "a step does nothing until it is awaited"]
pub struct Step<A, T> {
    name: Arc<str>,
    asking: Asking,
    undo: Option<UndoAfter>,
    limit: Option<Duration>,
    /// With it, only `Flow` needs `Storable`, so a type without it is one error.
    deliver: Deliver,
    types: PhantomData<fn(A) -> T>,
}

/// The ask that [`Flow::update`](super::Flow::update), [`sleep`](super::Flow::sleep) and [`until`](super::Flow::until) return.
#[must_use = "a step does nothing until it is awaited"]
pub struct Checkpoint<T> {
    name: Arc<str>,
    action: Action,
    deliver: Deliver,
    answer: PhantomData<fn() -> T>,
}

/// `encode` makes what is stored of the answer.
pub(super) fn prepared<Q: Ask>(
    ask: Q,
    encode: fn(Q::Reply) -> Encoded,
    is_answer_needed: bool,
) -> Prepared {
    match ask.into_plan().into_request(true) {
        Ok(request) => {
            let (wire, read) = (request.wire, request.read);
            let map: MapReply = Box::new(move |json| encode(read(json)?));
            Prepared::Request(wire, (request.is_mapped && is_answer_needed).then_some(map))
        }
        Err(plan) => Prepared::Other(crate::ask::Map::new(plan, encode).boxed()),
    }
}

pub(super) fn prepared_undo(ask: impl Ask) -> Prepared {
    prepared(ask, |_| to_raw(&()), false)
}

impl<A: 'static, T: Storable + Send + 'static> Step<A, T> {
    pub(super) fn new<Q: Ask<Reply = T>>(
        name: &str,
        make: impl Fn(&A, StepId) -> Q + Send + Sync + 'static,
    ) -> Self {
        let prepare = Arc::new(move |actor: &mut dyn Any, id| {
            prepared(make(cast(actor), id), |answer| to_raw(&answer), true)
        });
        Self {
            name: name.into(),
            asking: Asking {
                prepare,
                retry: None,
                at_most: None,
            },
            undo: None,
            limit: None,
            deliver: deliver::<T>(),
            types: PhantomData,
        }
    }

    /// Registers another step as this one's answer is stored, to run if the body returns `Err`. `None` does nothing.
    ///
    /// It also runs in a run that succeeds, if this step has lost a race or outlived its timeout.
    pub fn undo<Q: Ask>(
        self,
        name: &str,
        make: impl Fn(&A, StepId, &T) -> Option<Q> + Send + Sync + 'static,
    ) -> Self {
        let after = move |json: crate::database::runs::Json| -> Prepare {
            Arc::new(move |actor, id| match decode(json.get().as_bytes()) {
                Ok(answer) => {
                    make(cast(actor), id, &answer).map_or(Prepared::Nothing, prepared_undo)
                }
                Err(why) => Prepared::Other(
                    crate::ask::fail(format!(
                        "the answer that it is to undo cannot be read: {why}"
                    ))
                    .boxed(),
                ),
            })
        };
        Self {
            undo: Some((name.into(), Box::new(after))),
            ..self
        }
    }

    /// The pauses between its tries. Once its [`attempts`](Backoff::attempts) are used up, the step gives the last error.
    ///
    /// By default it is tried without end, with pauses that grow from 100 ms to 5 minutes, and is reported from the fifth failure.
    pub fn retry(mut self, backoff: Backoff) -> Self {
        self.asking.retry = Some(backoff);
        self
    }

    /// Gives `TimedOut` unless it has an answer within `limit`, by a stored timer. A try that has begun goes on to its end.
    pub fn timeout(self, limit: Duration) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }

    /// How many steps of this name each host runs at a time. The default is 1,024.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    pub fn at_most(mut self, count: usize) -> Self {
        assert!(
            count > 0,
            "with `at_most(0)` the step would never run: give at least 1"
        );
        self.asking.at_most = Some(count);
        self
    }
}

impl<A, T: Send + 'static> Step<A, T> {
    fn into_boxed(self) -> BoxAsk<T> {
        let step = register(self.name, Action::Ask(self.asking), self.deliver, self.undo);
        match self.limit {
            Some(limit) => step.timeout(limit).boxed(),
            None => step,
        }
    }
}

impl<T: Send + 'static> Checkpoint<T> {
    pub(super) fn new(name: &str, action: Action) -> Self
    where
        T: Storable,
    {
        Self {
            name: name.into(),
            action,
            deliver: deliver::<T>(),
            answer: PhantomData,
        }
    }

    fn into_boxed(self) -> BoxAsk<T> {
        register(self.name, self.action, self.deliver, None)
    }
}

fn deliver<T: Storable + Send + 'static>() -> Deliver {
    |json, path| decode::<T>(json).map(|answer| path.send(Ok(answer)))
}

fn register<T: Send + 'static>(
    name: Arc<str>,
    action: Action,
    deliver: Deliver,
    undo: Option<UndoAfter>,
) -> BoxAsk<T> {
    steps::step(name.clone(), move |path| {
        let outside = || {
            AskError::refused("a step can be awaited only in the body of its workflow".into())
                .without_effect()
        };
        Reached::with(|reached| reached.add(name, Wait::new(action, Some((path, deliver)), undo)))
            .ok_or_else(outside)
    })
}

macro_rules! impl_step {
    ([$($more:tt)*] $step:ty) => {
        impl<T: Send + 'static, $($more)*> IntoFuture for $step {
            type Output = Result<T, AskError>;
            type IntoFuture = AskFuture<BoxAsk<T>>;

            fn into_future(self) -> Self::IntoFuture {
                AskFuture::new(self.into_boxed())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T, $($more)*> Sealed for $step {}

        impl<T: Send + 'static, $($more)*> Ask for $step {
            type Reply = T;
            type Plan = BoxAsk<T>;

            fn into_plan(self) -> BoxAsk<T> {
                self.into_boxed()
            }
        }

        impl<T, $($more)*> fmt::Debug for $step {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple("Step").field(&self.name).finish()
            }
        }
    };
}

impl_step!([A: 'static] Step<A, T>);
impl_step!([] Checkpoint<T>);
