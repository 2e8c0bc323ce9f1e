//! The async handler that an actor is in.

use std::cell::{OnceCell, RefCell, RefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use crate::outcome::ActorId;
use crate::raw::PooledFuture;
use crate::scheduler::lifecycle::open_requests::RequestId;
use crate::scheduler::message::header::Info;
use crate::scheduler::turn::TurnContext;
use crate::sys::{Time, WakeFlag};

pub struct Task {
    pub future: PooledFuture,
    /// The turn that began it. Each poll goes on as that turn.
    pub turn: TurnContext,
    pub request: Option<RequestId>,
    /// The timer that limits how long it may run.
    pub timer: Option<ActorId>,
    pub began: Time,
}

#[derive(Default)]
pub struct TaskCell {
    task: RefCell<Option<Task>>,
    /// Made once, and used for all the tasks of whichever actor has this cell.
    waker: OnceCell<(Arc<TaskWaker>, Waker)>,
}

/// Asks for one poll of an actor's task, however often it is woken before that poll.
#[derive(Default)]
pub struct TaskWaker {
    /// It changes only while no future has a clone of the waker.
    actor: AtomicU64,
    pub flag: WakeFlag,
}

impl TaskWaker {
    pub fn actor(&self) -> ActorId {
        ActorId::from_bits(self.actor.load(Ordering::Relaxed))
            .expect("a waker is given its actor before it is used")
    }
}

impl TaskCell {
    #[inline]
    pub fn set(&self, task: Task) {
        *self.task.borrow_mut() = Some(task);
    }

    /// When the task began, and for which event.
    pub fn describe(&self) -> Option<(Time, &'static Info)> {
        let task = self.task.try_borrow().ok()?;
        task.as_ref().map(|task| (task.began, task.turn.info))
    }

    pub fn take(&self) -> Option<Task> {
        self.task.take()
    }

    #[inline]
    pub fn borrow_mut(&self) -> RefMut<'_, Option<Task>> {
        self.task.borrow_mut()
    }

    #[inline]
    pub fn waker(&self, actor: ActorId) -> &Waker {
        let (state, waker) = self.waker.get_or_init(|| {
            let state = Arc::<TaskWaker>::default();
            (state.clone(), state.into())
        });
        state.actor.store(actor.bits(), Ordering::Relaxed);
        waker
    }

    /// There is no task, and nobody else has its waker.
    #[inline]
    pub(super) fn is_blank(&self) -> bool {
        self.task.try_borrow().is_ok_and(|task| task.is_none())
            && self
                .waker
                .get()
                .is_none_or(|(state, _)| Arc::strong_count(state) == 2)
    }
}
