//! An entry's ties to others: its name, a parent on another core, who waits for it, and what it supervises or watches.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracing::Span;

use super::ties::Ties;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::lifecycle::restart_group::RestartGroup;
use crate::scheduler::message::reply_to::ReplyTo;

#[derive(Default)]
pub struct Links {
    name: OnceCell<Arc<str>>,
    remote_parent: Cell<Option<RemoteParent>>,
    drop_guards: RefCell<Vec<Box<dyn Any + Send>>>,
    /// By ticket.
    waiters: RefCell<BTreeMap<u64, (LifecycleEvent, ReplyTo)>>,
    /// The `tracing` span that the actor's task, or this ask, runs in.
    span: RefCell<Option<Span>>,
    /// Set while the actor waits for its children or its async `on_stop`.
    ending: RefCell<Option<Ending>>,
    /// The current value's supervised children.
    restart_group: RefCell<Option<Arc<RestartGroup>>>,
    /// The current value's watches, by the actor that is watched.
    watches: RefCell<FxHashMap<ActorId, ActorId>>,
    ties: Ties,
}

#[derive(Clone, Copy)]
pub struct RemoteParent {
    pub actor: ActorId,
    /// The entry that represents the child on the parent's core.
    pub proxy: ActorId,
}

/// What a waiter waits for. `Started` is answered with `()`, and `Stopped` with an `Exit`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LifecycleEvent {
    Started,
    Stopped,
}

/// How an actor's value is ending.
pub struct Ending {
    pub exit: Exit,
    /// A new value will follow, so the backlog, the watchers and the name stay.
    pub restarts: bool,
    /// An async `on_stop` is not waited for.
    pub is_killed: bool,
    pub children_left: usize,
}

impl Links {
    pub fn name(&self) -> Option<Arc<str>> {
        self.name.get().cloned()
    }

    pub fn remote_parent(&self) -> Option<RemoteParent> {
        self.remote_parent.get()
    }

    /// The restart group of the current value's children, made if there is none.
    pub fn restart_group(&self) -> Arc<RestartGroup> {
        self.restart_group
            .borrow_mut()
            .get_or_insert_default()
            .clone()
    }

    pub fn has_restart_group(&self, group: &Arc<RestartGroup>) -> bool {
        self.restart_group
            .borrow()
            .as_ref()
            .is_some_and(|own| Arc::ptr_eq(own, group))
    }

    pub fn ties(&self) -> &Ties {
        &self.ties
    }

    pub fn is_watching(&self, actor: ActorId) -> bool {
        self.watches.borrow().contains_key(&actor)
    }

    pub fn add_watch(&self, actor: ActorId, watch: ActorId) {
        self.watches.borrow_mut().insert(actor, watch);
    }

    pub fn remove_watch(&self, actor: ActorId) -> Option<ActorId> {
        self.watches.borrow_mut().remove(&actor)
    }
}

/// For the scheduler alone.
impl Links {
    pub(in crate::scheduler) fn init(
        &self,
        name: Option<Arc<str>>,
        parent: Option<RemoteParent>,
        drop_guards: Vec<Box<dyn Any + Send>>,
    ) {
        if let Some(name) = name {
            self.name.get_or_init(|| name);
        }
        self.remote_parent.set(parent);
        self.drop_guards.replace(drop_guards);
    }

    pub(in crate::scheduler) fn drop_guards(&self) {
        drop(self.drop_guards.take());
    }

    pub(in crate::scheduler) fn close_restart_group(&self) {
        self.restart_group.take();
    }

    /// Ends what belonged to the value that has gone, for a backlog that goes on to the next.
    pub(in crate::scheduler) fn forget_value(&self) {
        self.watches.take();
        self.ties.clear();
        self.close_restart_group();
    }

    pub(in crate::scheduler) fn add_waiter(
        &self,
        ticket: u64,
        event: LifecycleEvent,
        reply: ReplyTo,
    ) {
        self.waiters.borrow_mut().insert(ticket, (event, reply));
    }

    pub(in crate::scheduler) fn remove_waiter(
        &self,
        ticket: u64,
    ) -> Option<(LifecycleEvent, ReplyTo)> {
        self.waiters.borrow_mut().remove(&ticket)
    }

    pub(in crate::scheduler) fn has_waiters(&self) -> bool {
        !self.waiters.borrow().is_empty()
    }

    /// Each with its ticket.
    pub(in crate::scheduler) fn waiters(&self) -> Vec<(u64, (LifecycleEvent, ReplyTo))> {
        Vec::from_iter(self.waiters.borrow().clone())
    }

    pub(in crate::scheduler) fn take_waiters(
        &self,
        wanted: impl Fn(LifecycleEvent) -> bool,
    ) -> Vec<(LifecycleEvent, ReplyTo)> {
        let mut waiters = self.waiters.borrow_mut();
        waiters
            .extract_if(.., |_, waiter| wanted(waiter.0))
            .map(|(_, waiter)| waiter)
            .collect()
    }

    pub(in crate::scheduler) fn span(&self) -> Option<Span> {
        self.span.borrow().clone()
    }

    pub(in crate::scheduler) fn replace_span(&self, span: Option<Span>) -> Option<Span> {
        self.span.replace(span)
    }

    pub(in crate::scheduler) fn set_ending(&self, ending: Ending) {
        self.ending.replace(Some(ending));
    }

    pub(in crate::scheduler) fn take_ending(&self) -> Option<Ending> {
        self.ending.take()
    }

    /// `visit` must run no user code.
    pub(in crate::scheduler) fn with_ending<T>(
        &self,
        visit: impl FnOnce(&mut Ending) -> T,
    ) -> Option<T> {
        self.ending.borrow_mut().as_mut().map(visit)
    }
}
