//! An ask that an entry on a chosen core answers. The entry is removed if the ask ends first.

use std::marker::PhantomData;
use std::sync::Arc;

use super::algebra::Ask;
use super::context::Context;
use super::leaf::Leaf;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, AskError, AskErrorKind, Waits};
use crate::scheduler::{
    Core, CoreSlot, Port, Promise, Shared, Signal, Stage, emit_on_core_of, run_on_live_core_of,
};

/// `fill` puts the entry in its reserved slot. The ask is `Refused` unless it is `allowed`, and errors call it `what`.
#[track_caller]
pub fn on_core<T, F>(
    engine: Arc<Shared>,
    core: usize,
    allowed: Result<(), &'static str>,
    what: &'static str,
    fill: F,
) -> impl Ask<Reply = T>
where
    T: Send + 'static,
    F: FnOnce(&Core, ActorId, &CoreSlot, Promise) + Send + 'static,
{
    OnCore {
        port: engine.port(core),
        _engine: engine,
        allowed,
        what,
        fill,
        answer: PhantomData,
    }
}

pub struct OnCore<T, F> {
    port: &'static Port,
    /// It keeps the port from a later engine.
    _engine: Arc<Shared>,
    allowed: Result<(), &'static str>,
    what: &'static str,
    fill: F,
    answer: PhantomData<fn() -> T>,
}

impl_ask!([T, F] OnCore<T, F>);

impl<T, F> Plan for OnCore<T, F>
where
    T: Send + 'static,
    F: FnOnce(&Core, ActorId, &CoreSlot, Promise) + Send + 'static,
{
    type Output = T;
    type Run = Entry<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Entry<T>> {
        if let Err(why) = self.allowed {
            return Started::Done(Err(AskError::refused(why.into()).without_effect()));
        }
        let (leaf, id) = (context.new_leaf(), self.port.reserve_id());
        let reply = Promise::new(context.path_to(leaf));
        let fill = self.fill;
        emit_on_core_of(id, move |core| {
            let running = core.filter(|core| core.shared().stage() < Stage::Stopping);
            match running.and_then(|core| Some((core, core.occupy_reserved(id)?))) {
                Some((core, slot)) => fill(core, id, slot, reply),
                None => reply.into_reply_to().fail(
                    AskError::explained(
                        AskErrorKind::Gone,
                        "was not started: its core has stopped",
                    )
                    .without_effect(),
                ),
            }
        });
        Started::Running(Entry {
            leaf: Leaf::new(leaf, self.what),
            id,
        })
    }
}

pub struct Entry<T> {
    leaf: Leaf<T>,
    id: ActorId,
}

impl<T: 'static> Run for Entry<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        self.leaf.resume(context, signal)
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.leaf.list_waits(waits);
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        let id = self.id;
        run_on_live_core_of(id, move |core| core.remove(id));
    }
}
