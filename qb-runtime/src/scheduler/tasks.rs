//! Async handlers. Each runs as a task that owns its actor until it ends, and the core polls it between records.

use std::sync::Arc;
use std::task::Context;
use std::task::{Poll, Wake};

use super::core::Core;
use super::lifecycle::state::{State, Transition};
use super::message::control::run_on_live_core_of;
use super::slots::task::Task;
use crate::outcome::{ActorId, catch};
use crate::raw::PooledFuture;
use crate::sys::WakeFlag;

/// An actor's waker. It asks for one poll, however often it is called before that poll.
struct TaskWaker {
    actor: ActorId,
    flag: WakeFlag,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.flag.set() {
            let waker = self.clone();
            run_on_live_core_of(self.actor, move |core| {
                waker.flag.clear();
                core.poll_task(waker.actor);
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
        slot.extend().task.set(Task {
            future,
            turn: self.turn.context(),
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
        let waker = extension.task.waker(|| {
            Arc::new(TaskWaker {
                actor: id,
                flag: WakeFlag::default(),
            })
            .into()
        });

        self.turn.set(task.turn);
        if self.slots.is_inspected() {
            self.inspect_resumed_turn(slot);
        }
        let poll = || catch(|| task.future.poll(&mut Context::from_waker(waker)));
        match self.turn.while_polling(id, waker, poll) {
            Ok(Poll::Pending) => {}
            // The actor now stops, which drops the task and catches a second panic.
            Err(cause) => self.fail_turn(*cause),
            Ok(Poll::Ready(())) => {
                *place = None;
                self.port.metrics.in_flight.add(-1);
                if slot.state() == State::Busy && !self.turn.has_failed() {
                    slot.apply(Transition::Return);
                    self.reschedule_backlog(id, slot, &extension.backlog);
                } else {
                    self.resume(id, slot);
                }
            }
        }
    }
}
