//! Async handlers. Each runs as a task that owns its actor until it ends, and the core polls it between records.

use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use super::core::Core;
use super::deferred::Deferred;
use super::lifecycle::state::{State, Transition};
use super::message::control::run_on_live_core_of;
use super::shared::Stage;
use super::slots::slot::CoreSlot;
use super::slots::task::{Task, TaskWaker};
use crate::outcome::{ActorId, Cause, Exit, catch};
use crate::raw::PooledFuture;
use crate::sys::with_budget;

/// A managed actor's handler that has no time limit is reported once after this long.
const REPORT_AFTER: Duration = Duration::from_secs(300);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.flag.set() {
            let waker = self.clone();
            run_on_live_core_of(self.actor(), move |core| {
                waker.flag.clear();
                core.poll_task(waker.actor());
            });
        }
    }
}

impl Core {
    /// Called in the actor's turn. The first poll comes when that turn has returned the actor to its slot.
    #[inline]
    pub fn begin_task(&self, id: ActorId, future: PooledFuture) {
        let slot = self
            .slots
            .get(id)
            .expect("an actor that is running has a slot");
        slot.close();
        slot.apply(Transition::BeginTask);
        self.slots.extend(slot).task.set(Task {
            future,
            turn: self.turn.context(),
            request: self.turn.request(),
            timer: None,
            began: self.timers.recent_time(&self.shared.clock),
        });
        self.port.metrics.in_flight.add(1);
        self.turn.set_unpolled_task(id);
        self.port.set_interrupt(true);
    }

    pub fn poll_task(&self, id: ActorId) {
        let Some((slot, extension)) = self
            .slots
            .get(id)
            .and_then(|slot| Some((slot, slot.extension()?)))
        else {
            return;
        };
        // No user code can reach the task: it is begun, polled and cancelled only between turns.
        let mut place = extension.task.borrow_mut();
        let Some(task) = &mut *place else { return };
        let waker = extension.task.waker(id);

        self.turn.set(task.turn, Some(slot));
        if self.turn.is_traced() {
            self.resume_span(slot);
        }
        self.turn.set_request(task.request);
        let poll = || with_budget(|| catch(|| task.future.poll(&mut Context::from_waker(waker))));
        let polled = self.turn.while_polling(id, waker, poll);
        task.request = self.turn.set_request(None);
        match polled {
            Ok(Poll::Pending) if task.timer.is_none() => task.timer = self.limit_task(id, slot),
            Ok(Poll::Pending) => {}
            // The actor now stops, which drops the task and catches a second panic.
            Err(cause) => self.fail_turn(*cause),
            Ok(Poll::Ready(())) => {
                if let Some(timer) = task.timer {
                    self.remove(timer);
                }
                *place = None;
                drop(place);
                self.port.metrics.in_flight.add(-1);
                if slot.state() == State::Busy && !self.turn.has_failed() {
                    slot.apply(Transition::Return);
                    self.reschedule_backlog(id, slot, &extension);
                } else if slot.state() == State::StoppingAsync {
                    self.defer(Deferred::FinishStop(id));
                } else {
                    self.resume(id, slot);
                }
            }
        }
    }

    /// Arms a timer for a task that has had to wait, if it has a time limit.
    #[inline]
    fn limit_task(&self, id: ActorId, slot: &CoreSlot) -> Option<ActorId> {
        let limit = match slot.state() {
            State::StoppingAsync => self.shared.settings.shutdown_timeout,
            _ if slot.is_managed() => self.manager_of(slot)?.task_limit().unwrap_or(REPORT_AFTER),
            _ => self.supervisors.get(slot)?.task_limit()?,
        };
        let (timer, timer_slot) =
            self.call_after(limit, move |core| core.task_timed_out(id, limit));
        self.slots.adopt(id, slot, timer, timer_slot);
        Some(timer)
    }

    #[cold]
    fn task_timed_out(&self, id: ActorId, limit: Duration) {
        let Some(slot) = self.slots.get(id) else {
            return;
        };
        let event = slot
            .extension()
            .and_then(|extension| extension.task.borrow_mut().as_ref()?.turn.info.event());
        let why = match slot.state() {
            // The report of unfinished work tells of it.
            State::StoppingAsync if self.shared.stage() != Stage::Running => {
                self.shared.set_timed_out();
                return self.defer(Deferred::End(id, Exit::Killed));
            }
            State::StoppingAsync => {
                format!("its `on_stop` did not finish within the shutdown timeout of {limit:?}")
            }
            _ if self
                .manager_of(slot)
                .is_some_and(|manager| manager.task_limit().is_none()) =>
            {
                let why = format!(
                    "its async handler has run for {limit:?}, and goes on while its other events wait; `.watchdog(limit)` on the entities would end it"
                );
                return self.shared.announce_failure(&self.failure_of(
                    id,
                    event,
                    Cause::error(why.into()),
                ));
            }
            state if state.has_started() => {
                format!("its async handler ran for longer than the watchdog's limit of {limit:?}")
            }
            _ => format!("its start took longer than the watchdog's limit of {limit:?}"),
        };
        self.defer(Deferred::Fail(self.failure_of(
            id,
            event,
            Cause::error(why.into()),
        )));
    }
}
