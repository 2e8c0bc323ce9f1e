//! Where a layer that starts and replaces actors by itself, as entities are, plugs into their lives.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::vtable::{Role, VTable};
use crate::outcome::{ActorId, Exit};
use crate::raw::HasVTable;
use crate::scheduler::core::Core;
use crate::scheduler::message::reply_to::Signal;
use crate::scheduler::slots::slot::CoreSlot;

/// Owns some actors of one core. They fail alone, and what waits for one can go to its successor.
///
/// It counts as a top-level actor until it calls `Core::retire_manager`.
pub trait Manager: Any {
    /// What logs and errors call the actor.
    fn name_of(&self, id: ActorId) -> Option<Arc<str>>;

    /// The actor has had input that did not pass through its manager.
    fn note_use(&self, id: ActorId);
    /// How long one of its actors' async handlers may run before that fails it.
    fn task_limit(&self) -> Option<Duration>;
    /// The actor is told to end, perhaps not for the first time. Returns whether its backlog is kept for a successor.
    fn ending(&self, core: &Core, id: ActorId, slot: &CoreSlot, exit: &Exit) -> bool;

    /// Whether the ending must wait before its next step, until `Core::resume_managed`.
    fn delays_ending(&self, id: ActorId) -> bool;

    /// The actor is gone. If events were kept, `successor` has them, and waits for `Core::build`.
    fn ended(&self, core: &Core, id: ActorId, successor: Option<ActorId>);

    /// Takes a slot with `Core::insert_managed`.
    fn insert_actor(&self, core: &Core) -> ActorId;

    /// Runs one turn of a durable actor, or one poll of its async handler. `code` says whether that has ended.
    fn transaction(
        &self,
        core: &Core,
        id: ActorId,
        kind: TurnKind,
        code: &mut dyn FnMut() -> Poll<()>,
    ) -> Poll<()>;

    /// A reply has come for a request that it made in its own name.
    fn signal(&self, core: &Core, signal: Signal<'_>);
    /// Records with these hints are about to be delivered to it. See `Core::want_hints`.
    fn prefetch(&self, core: &Core, hints: &[u32]);

    /// The engine stops its actors, or the core has failed.
    fn close(&self, core: &Core);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnKind {
    /// A handler, a hook or a callback.
    Call,
    /// A poll of an async one.
    Poll,
    /// The `Drop` of the actor's value, or of an async handler that is cancelled.
    Drop,
}

/// A manager in its slot.
pub struct ManagerEntry(pub Rc<dyn Manager>);

impl HasVTable<VTable> for ManagerEntry {
    const VTABLE: &'static VTable = &VTable {
        signal: |core, _, slot, signal| {
            let manager = slot.value.borrow_mut::<Self>().map(|entry| entry.0.clone());
            manager
                .expect("the entry is a manager")
                .signal(core, signal);
        },
        ..VTable::of::<Self>(Role::Other)
    };
}
