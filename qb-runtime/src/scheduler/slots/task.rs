//! The async handler that an actor is in.

use std::cell::{OnceCell, RefCell, RefMut};
use std::task::Waker;

use crate::outcome::ActorId;
use crate::raw::PooledFuture;
use crate::scheduler::lifecycle::open_requests::RequestId;
use crate::scheduler::turn::TurnContext;

pub struct Task {
    pub future: PooledFuture,
    /// The turn that began it. Each poll goes on as that turn.
    pub turn: TurnContext,
    pub request: Option<RequestId>,
    /// The timer that limits how long it may run.
    pub timer: Option<ActorId>,
}

#[derive(Default)]
pub struct TaskCell {
    task: RefCell<Option<Task>>,
    /// Made once, and used for all the actor's tasks.
    waker: OnceCell<Waker>,
}

impl TaskCell {
    #[inline]
    pub fn set(&self, task: Task) {
        *self.task.borrow_mut() = Some(task);
    }

    pub fn take(&self) -> Option<Task> {
        self.task.take()
    }

    #[inline]
    pub fn borrow_mut(&self) -> RefMut<'_, Option<Task>> {
        self.task.borrow_mut()
    }

    #[inline]
    pub fn waker(&self, make: impl FnOnce() -> Waker) -> &Waker {
        self.waker.get_or_init(make)
    }
}
