//! A core that shares its thread with the tasks of another executor, which run between its passes.
//!
//! A task uses the core as a handler does, but belongs to no actor. While the core's loop is idle, the core is suspended
//! in `Current`, so whatever a task does with it first wakes the loop.

use std::cell::{Cell, OnceCell};
use std::task::Waker;

use super::core::{Core, Current};
use super::message::header::Info;
use super::shared::Stage;
use super::slots::vtable::{Role, VTable};
use super::transport::port::Port;

/// What stalls and snapshots show in place of an actor.
const TASK: &VTable = &VTable {
    type_name: || "a Tokio task",
    ..VTable::of::<()>(Role::Other)
};

#[derive(Default)]
pub struct Guests {
    /// Schedules the core's loop.
    waker: OnceCell<Waker>,
    are_running: Cell<bool>,
    is_any_woken: Cell<bool>,
    have_used_core: Cell<bool>,
}

impl Port {
    /// Says whether the core's thread is running tasks, where others can see it. Each call counts as the end of a turn.
    pub fn set_running_tasks(&self, is_running: bool) {
        let sample = &self.metrics.turn_sample;
        sample.answer_probes();
        sample.set_actor(is_running.then(|| self.own_id()));
        sample.set_vtable(TASK);
        sample.set_info(Info::NO_EVENT);
    }
}

impl Core {
    /// From here on the core sleeps by waiting for `waker`.
    pub fn share_thread(&self, waker: &Waker) {
        self.port
            .inbox
            .set_poller(self.guests.waker.get_or_init(|| waker.clone()).clone());
    }

    /// Whether the caller is a task.
    #[inline]
    pub fn is_in_task(&self) -> bool {
        cfg!(feature = "tokio") && self.guests.are_running.get()
    }

    /// Between two passes. During a shutdown tasks are outside the engine, or one that keeps asking would never let it end.
    #[inline]
    pub fn leave_to_tasks(&self, is_idle: bool) {
        self.set_in_task(true);
        if self.shared.stage() != Stage::Running {
            Current::suspend(None);
        } else if is_idle {
            Current::suspend(Some(|core| {
                core.guests.have_used_core.set(true);
                core.guests
                    .waker
                    .get()
                    .into_iter()
                    .for_each(Waker::wake_by_ref);
            }));
        }
    }

    /// Returns whether the core was idle, and needs a pass now.
    #[inline]
    pub fn return_from_tasks() -> bool {
        Current::resume();
        Self::running(|core| {
            core.set_in_task(false);
            core.guests.have_used_core.take()
        })
    }

    #[inline]
    pub fn set_in_task(&self, is_in_task: bool) {
        self.guests.are_running.set(is_in_task);
        self.port.set_running_tasks(is_in_task);
    }

    /// A task has been given an answer, so the loop lets it run before it spins or sleeps.
    #[inline]
    pub fn note_woken_task(&self) {
        self.guests.is_any_woken.set(true);
    }

    #[inline]
    pub fn take_woken_task(&self) -> bool {
        self.guests.is_any_woken.take()
    }
}
