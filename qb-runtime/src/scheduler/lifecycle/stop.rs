//! How an actor's value ends: its children first, then `on_stop` and `Drop`, then whatever else it owned.
//!
//! Each actor's part is deferred on its own, so a deep tree needs no deep stack.

use std::rc::Rc;
use std::task::Poll;

use super::spawn::{RemoteChild, leave_remote_parent};
use super::state::{State, Transition};
use super::supervisor::Supervisor;
use super::waiters::notify_ended;
use crate::outcome::{ActorId, AskError, Exit, Failure, catch};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::{kill, run_on_core_of, stop};
use crate::scheduler::message::header::{Info, Route};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::observe::observer::TraceEvent;
use crate::scheduler::observe::report::catch_unowned;
use crate::scheduler::shared::Stage;
use crate::scheduler::slots::links::{Ending, Links};
use crate::scheduler::slots::manager::{Manager, TurnKind};
use crate::scheduler::slots::slot::{CoreSlot, Extension};
use crate::scheduler::slots::vtable::{ActorHooks, Role};

/// How the actor is ending, if it is and will not restart.
pub fn final_exit(slot: &CoreSlot) -> Option<Exit> {
    if !slot.state().is_ending() {
        return None;
    }
    slot.read_links(|links| {
        links.with_ending(|ending| (!ending.restarts).then(|| ending.exit.clone()))?
    })
}

fn is_child_actor(slot: &CoreSlot) -> bool {
    matches!(slot.role(), Role::Actor | Role::RemoteChild)
}

/// Any other actor that is idle loses nothing by being killed instead of stopped.
fn has_work_at_its_end(slot: &CoreSlot) -> bool {
    let hooks = slot.vtable().actor.as_ref();
    slot.is_managed() || hooks.is_some_and(|hooks| hooks.stop.is_some())
}

impl Core {
    /// `end` for the commonest case, a plain actor without hooks that stops. Returns `false` if this is not that case.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn try_stop_plain(&self, id: ActorId) -> bool {
        let has_no_hooks = |hooks: &ActorHooks| hooks.stop.is_none() && hooks.tick.is_none();
        let Some(slot) = self.slots.get(id).filter(|slot| slot.is_plain()) else {
            return false;
        };
        if !slot.vtable().actor.as_ref().is_some_and(has_no_hooks)
            || self.exits.core_failure().is_some()
        {
            return false;
        }
        slot.close();
        slot.apply(Transition::Stop);
        slot.apply(Transition::Drop);
        self.begin_turn(Route::to(id), Info::NO_EVENT);
        if let Err(cause) = catch(|| slot.value.clear()) {
            self.fail_turn(*cause);
        }
        // Its `Drop` may have failed, dropped a `Reply` or started an ask.
        if self.port.is_interrupted() || slot.has_children() {
            self.finish(
                id,
                slot,
                Ending {
                    exit: Exit::Stopped,
                    restarts: false,
                    is_killed: false,
                    children_left: 0,
                },
            );
        } else {
            self.free_actor(id, slot, &Exit::Stopped);
        }
        true
    }

    /// Begins to end the actor's value. It has ended on return, unless it has to wait for its task or its children.
    #[inline(never)]
    pub(in crate::scheduler) fn end(
        &self,
        id: ActorId,
        slot: &CoreSlot,
        exit: Exit,
        restarts: bool,
    ) {
        let state = slot.state();
        let is_killed = matches!(exit, Exit::Killed) && !restarts;
        let restarts = match self.manager_of(slot) {
            Some(manager) => manager.ending(self, id, slot, &exit),
            None => restarts && !state.stops_after_task(),
        };
        let mut ending = Ending {
            exit,
            is_killed,
            restarts,
            children_left: 0,
        };
        if let Some(cause) = self.exits.core_failure() {
            self.end_with_core(id, slot, cause, &mut ending);
        }
        if state.is_ending() {
            return self.escalate_ending(id, slot, ending);
        }
        if !ending.restarts {
            self.tell_supervisor_of_stop(slot);
        }
        if state.has_task() && matches!(ending.exit, Exit::Stopped) {
            return slot.apply(Transition::StopAfterTask);
        }
        slot.close();
        slot.apply(Transition::Stop);
        if let Some(extension) = slot.extension() {
            self.cancel_work(id, &extension, &mut ending);
        }
        self.end_children_and_finish(id, slot, ending);
    }

    fn end_children_and_finish(&self, id: ActorId, slot: &CoreSlot, mut ending: Ending) {
        if self.is_ending_delayed(id, slot)
            || slot.has_children() && self.end_children(slot, &mut ending)
        {
            slot.extend().links().set_ending(ending);
        } else {
            self.finish(id, slot, ending);
        }
    }

    /// Goes on with an ending that the actor's manager has delayed.
    pub(in crate::scheduler) fn resume_managed(&self, id: ActorId) {
        let is_delayed = |links: &Links| links.with_ending(|ending| ending.children_left == 0);
        if let Some(slot) = self.slots.actor(id)
            && slot.state() != State::StoppingAsync
            && slot.read_links(is_delayed) == Some(true)
            && let Some(ending) = slot.read_links(Links::take_ending)
        {
            self.end_children_and_finish(id, slot, ending);
        }
    }

    /// On a core that has failed, nothing restarts and every exit is that failure.
    #[cold]
    fn end_with_core(&self, id: ActorId, slot: &CoreSlot, cause: &Failure, ending: &mut Ending) {
        (ending.restarts, ending.is_killed) = (false, true);
        if ending.exit.failure().is_none() {
            ending.exit = Exit::Failed(cause.clone());
        }
        if final_exit(slot).is_none()
            && let Some(supervisor) = self.supervisors.get(slot)
        {
            self.tell_parent(id, slot, cause);
            supervisor.core_failed(self, id, cause);
        }
    }

    fn cancel_work(&self, id: ActorId, extension: &Extension, ending: &mut Ending) {
        if let Some(links) = extension.existing_links() {
            links.close_restart_group();
        }
        self.cancel_task(id, extension, ending);
        if ending.restarts {
            extension.backlog.release_postponed();
        } else {
            self.reject_backlog(id, &extension.backlog, &Rejection::after(&ending.exit));
        }
    }

    fn cancel_task(&self, id: ActorId, extension: &Extension, ending: &mut Ending) {
        if let Some(task) = extension.task.take() {
            self.port.metrics.in_flight.add(-1);
            if let Some(timer) = task.timer {
                self.remove(timer);
            }
            // `finish` counts the others.
            if ending.is_killed
                && let Some(unfinished) = self.shared.unfinished()
                && !self.slots.get(id).is_some_and(has_work_at_its_end)
            {
                unfinished.add_actors(1);
            }
            self.drop_while_ending(id, ending, || drop(task));
        }
    }

    /// The actor will take no more events than it has already.
    #[inline]
    pub(in crate::scheduler) fn tell_supervisor_of_stop(&self, slot: &CoreSlot) {
        if let Some(supervisor) = self.supervisors.get(slot) {
            supervisor.stopping();
        }
    }

    /// An async `on_stop` has failed or run out of time.
    pub(super) fn fail_async_stop(&self, id: ActorId, slot: &CoreSlot, failure: Failure) {
        if let Some(mut ending) = slot.read_links(Links::take_ending) {
            self.fail_while_ending(failure, &mut ending);
            self.cancel_task_and_finish(id, slot, ending);
        }
    }

    fn cancel_task_and_finish(&self, id: ActorId, slot: &CoreSlot, mut ending: Ending) {
        self.cancel_task(id, &slot.extend(), &mut ending);
        self.finish(id, slot, ending);
    }

    /// An actor that waits for its children or its `on_stop` is told to end again. A restart may become an end, or a stop a kill.
    fn escalate_ending(&self, id: ActorId, slot: &CoreSlot, request: Ending) {
        let Some(mut ending) = slot.read_links(Links::take_ending) else {
            return;
        };
        let extension = slot.extend();
        ending.is_killed |= request.is_killed;
        if ending.restarts && !request.restarts {
            ending.restarts = false;
            self.tell_supervisor_of_stop(slot);
            self.reject_backlog(id, &extension.backlog, &Rejection::after(&request.exit));
            ending.exit = request.exit;
        } else if ending.exit == Exit::Stopped && request.exit != Exit::Stopped {
            ending.exit = request.exit;
            if slot.state() != State::StoppingAsync {
                self.end_children(slot, &mut ending);
            }
        }
        if ending.is_killed && slot.state() == State::StoppingAsync {
            self.cancel_task_and_finish(id, slot, ending);
        } else {
            extension.links().set_ending(ending);
        }
    }

    pub(super) fn child_actors(&self, slot: &CoreSlot) -> Vec<ActorId> {
        let actor_of = |child: &CoreSlot| {
            let remote = child.value.borrow_mut::<RemoteChild>();
            remote.map_or_else(|| self.slots.id_of(child), |remote| remote.0)
        };
        let children = self.slots.children(slot);
        children
            .filter(|child| is_child_actor(child))
            .map(actor_of)
            .collect()
    }

    /// Stops the children if the actor was stopped, and else kills them. Returns whether there are any to wait for.
    fn end_children(&self, slot: &CoreSlot, ending: &mut Ending) -> bool {
        // A shutdown has let every group finish its work already.
        let stops_groups = ending.exit == Exit::Stopped && self.shared.stage() == Stage::Running;
        let (mut children, mut group_stops) = (Vec::new(), Vec::new());
        for child in self
            .slots
            .children(slot)
            .filter(|child| is_child_actor(child))
        {
            match child.value.borrow_mut::<RemoteChild>().as_deref() {
                Some(RemoteChild(_, Some(stop))) if stops_groups => group_stops.push(stop.clone()),
                Some(RemoteChild(actor, _)) => children.push(*actor),
                None => children.push(self.slots.id_of(child)),
            }
        }
        ending.children_left = children.len() + group_stops.len();
        group_stops.iter().for_each(|stop| stop());
        if slot.is_managed() && ending.children_left > 0 {
            self.limit_childrens_stop(self.slots.id_of(slot), slot);
        }
        for child in children {
            self.port.metrics.progress.add(1);
            if ending.exit == Exit::Stopped {
                stop(child)
            } else {
                kill(child)
            }
        }
        ending.children_left > 0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leave_parent(&self, slot: &CoreSlot) {
        let count_down = |ending: &mut Ending| {
            // A child that an async `on_stop` has spawned is not being waited for yet.
            ending.children_left = ending.children_left.checked_sub(1)?;
            Some(ending.children_left)
        };
        if let Some(parent) = self.slots.unlink(slot)
            && parent.state().is_ending()
            && parent.read_links(|links| links.with_ending(count_down)?) == Some(0)
        {
            self.defer(Deferred::FinishStop(self.slots.id_of(parent)));
        }
    }

    /// A child on another core has ended, or was never spawned.
    pub(super) fn remove_remote_child(&self, proxy: ActorId) {
        if let Some(slot) = self.slots.get(proxy) {
            slot.value.clear();
            self.leave_parent(slot);
            self.slots.free(proxy, slot);
        }
    }

    pub(in crate::scheduler) fn resume_ending(&self, id: ActorId) {
        if let Some(slot) = self.slots.actor(id)
            && let Some(ending) = slot.read_links(Links::take_ending)
        {
            self.cancel_task_and_finish(id, slot, ending);
        }
    }

    /// Runs `on_stop` and `Drop`. It is called again after an async `on_stop`, and if either spawned children.
    #[inline(never)]
    fn finish(&self, id: ActorId, slot: &CoreSlot, mut ending: Ending) {
        let had_started = slot.state() == State::Stopping;
        slot.apply(Transition::Drop);
        if let Some(hooks) = &slot.vtable().actor {
            if hooks.tick.is_some() {
                self.set_ticking(id, false);
            }
            if had_started && let Some(on_stop) = hooks.stop {
                self.call_while_ending(id, &mut ending, |exit| on_stop(id, slot, exit));
                if slot.state() == State::StoppingAsync {
                    // The task's first poll comes before this, so even a killed actor runs up to its first wait.
                    if ending.is_killed {
                        self.defer(Deferred::FinishStop(id));
                    }
                    return slot.extend().links().set_ending(ending);
                }
            }
        }
        let manager = self.manager_of(slot);
        if self.is_ending_delayed(id, slot) {
            return slot.extend().links().set_ending(ending);
        }
        self.drop_while_ending(id, &mut ending, || slot.value.clear());
        if slot.has_children() {
            self.remove_owned_entries(id, slot, &mut ending);
            if self.end_children(slot, &mut ending) {
                return slot.extend().links().set_ending(ending);
            }
        }
        if ending.restarts && manager.is_none() {
            return self.go_down(id, slot);
        }
        if ending.is_killed
            && let Some(unfinished) = self.shared.unfinished()
            && has_work_at_its_end(slot)
        {
            unfinished.add_actors(1);
        }
        match manager {
            Some(manager) => self.free_managed(&*manager, id, slot, &ending),
            None => self.free_actor(id, slot, &ending.exit),
        }
    }

    fn free_managed(&self, manager: &dyn Manager, id: ActorId, slot: &CoreSlot, ending: &Ending) {
        let is_kept = ending.restarts && !self.is_stopping() && !self.has_failed();
        let kept = is_kept
            .then(|| self.take_for_successor(id, slot, &ending.exit))
            .flatten();
        slot.set_managed(false);
        self.free_actor(id, slot, &ending.exit);
        let successor = kept.map(|extension| self.start_successor(manager, extension));
        manager.ended(self, id, successor);
    }

    /// Drops an actor's value or its task. What that sends is output like any other.
    #[inline]
    fn drop_while_ending(&self, id: ActorId, ending: &mut Ending, code: impl FnOnce()) {
        self.call_while_ending(id, ending, |_| {
            let Some(manager) = self.slots.get(id).and_then(|slot| self.manager_of(slot)) else {
                return code();
            };
            let mut code = Some(code);
            _ = manager.transaction(self, id, TurnKind::Drop, &mut || {
                if let Some(code) = code.take() {
                    code();
                }
                Poll::Ready(())
            });
        });
    }

    /// Runs user code of an actor that is ending. A failure in it becomes the actor's exit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn call_while_ending(&self, id: ActorId, ending: &mut Ending, code: impl FnOnce(&Exit)) {
        self.begin_turn(Route::to(id), Info::NO_EVENT);
        if let Err(cause) = catch(|| code(&ending.exit)) {
            self.fail_turn(*cause);
        }
        if let Some(failure) = self.turn.take_failure() {
            self.fail_while_ending(failure, ending);
        }
        self.fail_dropped_replies(|| {
            if let Some(unfinished) = self.shared.unfinished() {
                unfinished.add_ask();
            }
            AskError::after(&ending.exit)
        });
    }

    /// Removes the actor's timers, asks, subscriptions and sockets.
    fn remove_owned_entries(&self, id: ActorId, slot: &CoreSlot, ending: &mut Ending) {
        // The `Drop` of one may remove or add others.
        loop {
            let entries = self
                .slots
                .children(slot)
                .filter(|child| !is_child_actor(child));
            let entries: Vec<_> = entries.map(|entry| self.slots.id_of(entry)).collect();
            if entries.is_empty() {
                return;
            }
            for entry in entries {
                self.call_while_ending(id, ending, |_| self.remove(entry));
            }
        }
    }

    /// Ends an actor whose spawn has not arrived.
    pub(super) fn end_reserved(&self, id: ActorId, slot: &CoreSlot, exit: &Exit) {
        // `free_actor` takes it off this count.
        self.port.metrics.live[slot.role() as usize].add(1);
        // The guard that would free its name is still with the spawn.
        self.shared.names.release(id);
        self.free_actor(id, slot, exit);
        self.slots.refill_id_pool();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn free_actor(&self, id: ActorId, slot: &CoreSlot, exit: &Exit) {
        self.shared.observe(|| TraceEvent::End(id));
        if let Some(forgotten) = self.exits.add(id, exit) {
            // Its last clone drops the user's error, which may panic.
            run_on_core_of(id, move |_| drop(forgotten));
        }
        self.leave_parent(slot);
        let (root_tier, supervisor) = (
            slot.is_root().then(|| slot.tier()),
            self.supervisors.remove(slot),
        );
        slot.set_root(false);
        let extension = self.slots.free(id, slot);
        if self.port.inbox.capacities.has(id) {
            self.remove_capacity(id);
        }
        if extension.is_some() || supervisor.is_some() {
            self.announce_end(id, extension, supervisor, exit);
        }
        if let Some(tier) = root_tier {
            self.shared.remove_root(tier);
        }
    }

    #[inline(never)]
    fn announce_end(
        &self,
        id: ActorId,
        extension: Option<Rc<Extension>>,
        supervisor: Option<Rc<dyn Supervisor>>,
        exit: &Exit,
    ) {
        if let Some(extension) = extension {
            self.reject_backlog(id, &extension.backlog, &Rejection::after(exit));
            if let Some(links) = extension.existing_links() {
                links.drop_guards();
                notify_ended(&extension, exit);
                if let Some(parent) = links.remote_parent() {
                    leave_remote_parent(parent);
                }
            }
        }
        catch_unowned(id, Info::NO_EVENT, || drop(supervisor));
        self.fail_dropped_replies(|| AskError::after(exit));
    }
}
