use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::body::{Action, Asking, Encoded, Reached};
use super::runs::EntityRuns;
use super::step::{Checkpoint, Step, StepId, prepared_undo};
use crate::actor::{Actor, Ctx, Turn, call_in_transaction};
use crate::ask::Ask;
use crate::durable::codec::{Storable, to_raw};
use crate::durable::{Awake, Durable, cast};
use crate::scheduler::ReplyTo;

/// The first parameter of a `#[workflow]` of the entity `A`. It makes the steps, each of which is an [`Ask`].
///
/// A step is known by its name, and by how often that name has occurred in the run. Everything else in the body runs again
/// at each replay, and must then do the same: time, randomness and reads of the state belong in [`update`](Self::update).
pub struct Flow<A>(pub(super) PhantomData<fn(A) -> A>);

const IN_BODY: &str =
    "a `Flow` can be used only in the body of its workflow, and not in a step's closure";

fn update<A: 'static, T>(
    change: impl FnOnce(&mut A, &mut Ctx<A>) -> T + Send + 'static,
    encode: fn(&T) -> Encoded,
) -> Action
where
    T: 'static,
{
    Action::Update(Some(Box::new(move |id, slot, finish| {
        call_in_transaction(
            id,
            slot,
            ReplyTo::Nowhere,
            |actor, turn: &mut Turn<A, ()>| finish(encode(&change(actor, turn.ctx()))),
        );
    })))
}

impl<A: Durable> Flow<A> {
    /// Runs the ask that `make` returns at least once, and stores its answer. `make` is called for each try, and sees the
    /// state as it is then.
    ///
    /// If the ask is one wire request to a `&mut self` handler of a durable entity, mapped or not, it is stored at the
    /// start and takes effect exactly once. Any other ask that would write to one pauses the run.
    ///
    /// An `AskError` or a panic is tried again, as [`Step::retry`] says. `Refused` from an entity or a workflow is not.
    pub fn step<Q: Ask<Reply: Storable>>(
        self,
        name: &str,
        make: impl Fn(&A, StepId) -> Q + Send + Sync + 'static,
    ) -> Step<A, Q::Reply> {
        Step::new(name, make)
    }

    /// One ordinary turn of the entity, which is stored with its value in one commit. It runs even after a cancel.
    pub fn update<T: Storable + Send + 'static>(
        self,
        name: &str,
        change: impl FnOnce(&mut A, &mut Ctx<A>) -> T + Send + 'static,
    ) -> Checkpoint<T> {
        Checkpoint::new(name, update(change, to_raw))
    }

    /// Waits for `duration`, through restarts too. Meanwhile the entity may sleep, and move to another host.
    pub fn sleep(self, name: &str, duration: Duration) -> Checkpoint<()> {
        Checkpoint::new(name, Action::Sleep(duration))
    }

    /// Waits until `condition` holds. That is checked at once and after each turn that may have changed the state, so any
    /// call serves as a signal. Meanwhile the entity may sleep, and move to another host.
    pub fn until(
        self,
        name: &str,
        condition: impl Fn(&A) -> bool + Send + Sync + 'static,
    ) -> Checkpoint<()> {
        Checkpoint::new(
            name,
            Action::Until(Arc::new(move |actor| condition(cast(actor)))),
        )
    }

    /// Registers a step that runs if the body returns `Err`. Put it ahead of an outside effect, which may happen without an answer.
    ///
    /// Undos run in reverse order, once all steps in flight have ended. Each is tried until it succeeds, and cannot be cancelled.
    pub fn undo<Q: Ask>(self, name: &str, make: impl Fn(&A, StepId) -> Q + Send + Sync + 'static) {
        let asking = Asking {
            prepare: Arc::new(move |actor, id| prepared_undo(make(cast(actor), id))),
            retry: None,
            at_most: None,
        };
        Reached::with(|reached| reached.add_undo(name, Action::Ask(asking))).expect(IN_BODY);
    }

    /// Like [`undo`](Self::undo), for an [`update`](Self::update).
    pub fn undo_update(
        self,
        name: &str,
        change: impl FnOnce(&mut A, &mut Ctx<A>) + Send + 'static,
    ) {
        Reached::with(|reached| reached.add_undo(name, update(change, to_raw))).expect(IN_BODY);
    }

    /// `false` for a run that had passed this place before the code had it. Put steps that a deploy adds inside `if flow.added(..)`.
    pub fn added(self, name: &str) -> bool {
        Reached::with(|reached| reached.added(name)).expect(IN_BODY)
    }
}

impl<A: Actor> Ctx<A> {
    /// Cancels this entity's runs of the workflow with this wire name, with this turn. The turn fails if there is no such workflow.
    ///
    /// Their waits end as [`Cancelled`](crate::AskErrorKind::Cancelled), and so does each step that has not begun. A request
    /// to a durable entity that has begun goes on to its real result, and any other step ends after its current try.
    pub fn cancel_workflow(&mut self, name: &str)
    where
        A: Durable,
    {
        if Awake::with(self.id(), |awake| {
            EntityRuns::of(awake).is_some_and(|runs| runs.cancel_all_of(name))
        }) != Some(true)
        {
            self.fail(format!(
                "it cannot cancel {name:?}: it has no `#[workflow]` of that name"
            ));
        }
    }
}

impl<A> Clone for Flow<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Flow<A> {}

impl<A> fmt::Debug for Flow<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Flow")
    }
}
