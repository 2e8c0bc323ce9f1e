//! What the code for a `#[workflow]` calls.

use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::sync::Arc;

use super::flow::Flow;
use super::runs::EntityRuns;
use crate::actor::{Event, Turn, fail_actor};
use crate::ask::steps::OfSteps;
use crate::ask::{Ask, once_if};
use crate::durable::{Awake, BodyFuture, Caller, Definition, Workflows};
use crate::entity::Registry;
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{Promise, Shared};

/// The value of `Features::workflows`.
pub const fn workflows(definitions: &'static [Definition]) -> Option<Workflows> {
    Some(Workflows {
        definitions,
        handlers: super::events::HANDLERS,
        load: EntityRuns::load,
        is_forgetting: super::runs::is_forgetting,
    })
}

/// The first argument of a body.
pub fn flow<A>() -> Flow<A> {
    Flow(PhantomData)
}

/// What a workflow can return.
#[diagnostic::on_unimplemented(
    message = "a workflow cannot fail with `{Self}`",
    label = "this is no error",
    note = "return `Result<T, BoxError>`, or another error type that converts into `BoxError`"
)]
pub trait WorkflowError {
    /// What its asker is told.
    fn into_message(self) -> String;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> WorkflowError for E {
    fn into_message(self) -> String {
        self.into().to_string()
    }
}

/// The body of `Definition::begin`.
pub fn begin<E: Event, Error: WorkflowError, F>(
    json: &[u8],
    body: fn(E) -> F,
) -> Result<BodyFuture, BoxError>
where
    F: Future<Output = Result<E::Reply, Error>> + 'static,
{
    let wire = E::WIRE.ok_or("a workflow has a wire name")?;
    let (future, encode) = (body((wire.decode)(json)?), wire.encode_value);
    let encode =
        move |value: E::Reply| Ok(serde_json::value::RawValue::from_string(encode(&value)?)?);
    Ok(Box::pin(async move {
        future.await.map(encode).map_err(Error::into_message)
    }))
}

/// The handler of a workflow's event.
pub fn start_workflow<A, E: Event>(event: E, turn: &mut Turn<A, E::Reply>) {
    let Some(wire) = E::WIRE else { return };
    let request =
        (wire.encode)(&event).and_then(|json| Ok(serde_json::value::RawValue::from_string(json)?));
    let request = match request {
        Ok(request) => request,
        Err(why) => {
            return fail_actor(
                format!("the request of its workflow cannot be stored: {why}").into(),
            );
        }
    };
    let reply = turn.take_reply();
    Awake::with(turn.ctx().id(), |awake| {
        let call = awake.entity.borrow_mut().take_call();
        let (caller, once) = call.map_or_else(
            || (Caller::Typed(Promise::new(reply), wire.answer), None),
            |call| (call.caller, call.once),
        );
        EntityRuns::of(awake).inspect(|runs| runs.start(awake, wire.name, request, caller, once));
    });
}

/// In a cluster the ask has an id even without `.once`, so that it can follow its run to another host.
pub fn ask_workflow<Q: Ask>(ask: Q) -> impl Ask<Reply = Q::Reply> {
    once_if(ask.into_plan(), new_id_in_cluster)
}

fn new_id_in_cluster(directory: ActorId) -> Option<Arc<str>> {
    Registry::of(&Shared::of(directory)?.0)
        .set_of(directory)?
        .router
        .get()?;
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one((half, std::process::id())));
    Some(format!("qb-{high:016x}{low:016x}").into())
}

/// What a body may await.
#[diagnostic::on_unimplemented(
    message = "a workflow can await only its steps and their combinations",
    label = "this is no step",
    note = "for a pause use `flow.sleep(name, duration)`; for an ask, `flow.step(name, |entity, id| ask)`; and for a future, `flow.step(name, |entity, id| ask::future(..))`",
    note = "a helper that awaits steps is given `flow` itself as an argument, and one that returns steps ends in `.boxed()`"
)]
pub trait Steps {}

#[diagnostic::do_not_recommend]
impl<Q: Ask<Plan: OfSteps>> Steps for Q {}

/// Generated code calls its method ahead of each `.await` in a body.
pub trait Awaited: Sized {
    /// Gives `self` back.
    fn __step(self) -> Self
    where
        Self: Steps,
    {
        self
    }
}

impl<T> Awaited for T {}
