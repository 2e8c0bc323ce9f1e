//! Async handlers. Each owns its actor until it ends, and the core polls it between other records.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use super::core::SavedTurn;
use super::{Chore, Core, Phase, errand};
use crate::outcome::{ActorId, Exit, catch};
use crate::raw::PooledFuture;

pub struct Task {
    future: PooledFuture,
    turn: SavedTurn,
}

/// Made once per actor, and used for all its tasks.
pub struct TaskWaker {
    bell: Arc<Bell>,
    waker: Waker,
}

struct Bell {
    actor: ActorId,
    /// A poll is on its way. Clearing it with a swap acquires what the wakers before it wrote.
    is_rung: AtomicBool,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_rung.swap(true, Ordering::AcqRel) {
            let actor = self.actor;
            errand(actor, move |core| {
                core.into_iter().for_each(|core| core.answer_bell(actor))
            });
        }
    }
}

impl Core {
    /// Called from the actor's turn. The first poll comes when that turn has returned the actor to its slot.
    #[inline]
    pub fn begin_task(&self, id: ActorId, future: PooledFuture) {
        let slot = self.slot(id).expect("an actor that is running has a slot");
        slot.enter(Phase::Busy);
        *slot.ensure_extra().task.borrow_mut() = Some(Task {
            future,
            turn: self.saved_turn(),
        });
        self.port.vitals.in_flight.add(1);
        self.unpolled_task.set(Some(id));
        self.port.set_attention(true);
    }

    /// The actor whose task is being polled, if `waker` is that task's own and not a combinator's.
    #[inline]
    pub fn task_of_waker(&self, waker: &Waker) -> Option<ActorId> {
        self.turn
            .awaiting
            .get()
            .filter(|_| waker.data() == self.turn.waker_data.get())
    }

    fn answer_bell(&self, id: ActorId) {
        if let Some(extra) = self.slot(id).and_then(|slot| slot.extra())
            && let Some(waker) = extra.task_waker.get()
        {
            waker.bell.is_rung.swap(false, Ordering::AcqRel);
            self.poll_task(id);
        }
    }

    pub fn poll_task(&self, id: ActorId) {
        let Some((slot, extra)) = self.slot(id).and_then(|slot| Some((slot, slot.extra()?))) else {
            return;
        };
        // No user code can reach it: a task is cancelled, begun and polled only between turns.
        let mut place = extra.task.borrow_mut();
        let Some(task) = &mut *place else { return };
        let TaskWaker { waker, .. } = extra.task_waker.get_or_init(|| {
            let bell = Arc::new(Bell {
                actor: id,
                is_rung: AtomicBool::new(false),
            });
            TaskWaker {
                waker: bell.clone().into(),
                bell,
            }
        });

        self.set_turn(task.turn);
        if self.is_inspected() {
            self.inspect_turn_from(slot);
        }
        self.turn.awaiting.set(Some(id));
        self.turn.waker_data.set(waker.data());
        let polled = catch(|| task.future.poll(&mut Context::from_waker(waker)));
        self.turn.awaiting.set(None);
        match polled {
            Ok(Poll::Pending) => {}
            // The ending that follows drops the task, where a second panic is contained.
            Err(cause) => self.fail_turn(*cause),
            Ok(Poll::Ready(())) => {
                *place = None;
                self.port.vitals.in_flight.add(-1);
                if slot.started.get() && !self.has_failed_turn() {
                    slot.phase.set(Phase::Running);
                    self.review_waiting(id, slot, &extra);
                } else {
                    self.resume(id, slot);
                }
                if slot.phase.get() == Phase::Running && extra.stops_after_task.take() {
                    self.add_chore(Chore::End(id, Exit::Stopped));
                }
            }
        }
    }
}
