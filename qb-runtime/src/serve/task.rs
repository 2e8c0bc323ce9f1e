//! A future that stays on one core, as an ask.
//!
//! The core polls it between records, as it does an async handler, so its asks never pass through Tokio's scheduler.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};

use super::check_for_tokio;
use crate::actor::EngineHandle;
use crate::ask::{Ask, on_core};
use crate::outcome::{ActorId, AskError, Cause, LostWork, catch};
use crate::raw::HasVTable;
use crate::scheduler::{
    Core, CoreSlot, InFlight, Promise, Role, Shared, VTable, run_on_live_core_of,
};
use crate::sys::{WakeFlag, with_budget};

impl EngineHandle {
    /// An ask for the output of a task on this core. `make` is called there, so the future need not be `Send`.
    ///
    /// As with any ask, nothing starts until it is run, the task is dropped if the ask ends first, and a shutdown waits
    /// for it up to its timeout. For work in the background, call `tokio::spawn` in it. A panic fails the ask alone.
    /// Without [`tokio_on_cores`](crate::Builder::tokio_on_cores) it is `Refused`.
    ///
    /// # Panics
    /// If the engine has no such core.
    ///
    /// # Example
    /// ```
    /// # use qb_runtime::prelude::*;
    /// let engine = Engine::builder().tokio_on_cores().start()?;
    /// let sum = engine.spawn_task_on(0, || async { tokio::spawn(async { 1 + 2 }).await });
    /// assert_eq!(sum.wait()??, 3);
    /// # Ok::<(), qb_runtime::BoxError>(())
    /// ```
    #[track_caller]
    pub fn spawn_task_on<F, T>(
        &self,
        core: usize,
        make: F,
    ) -> impl Ask<Reply = T::Output> + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Future<Output: Send + 'static> + 'static,
    {
        let allowed = check_for_tokio(&self.shared);
        on_core(
            self.shared.clone(),
            core,
            allowed,
            "a task",
            |core, id, slot, reply| {
                let signal = Arc::new(Signal {
                    task: id,
                    flag: WakeFlag::default(),
                });
                let task = Task {
                    future: Box::pin(async { make().await }),
                    reply,
                    waker: signal.clone().into(),
                    signal,
                    _in_flight: InFlight::new(core),
                };
                start(core, id, slot, task);
            },
        )
    }
}

fn start<T: Send + 'static>(core: &Core, id: ActorId, slot: &CoreSlot, task: Task<T>) {
    core.put_reserved(id, slot, task);
    Task::<T>::poll(core, id, slot);
}

struct Task<T> {
    future: Pin<Box<dyn Future<Output = T>>>,
    reply: Promise,
    signal: Arc<Signal>,
    waker: Waker,
    _in_flight: InFlight,
}

struct Signal {
    task: ActorId,
    flag: WakeFlag,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let id = self.task;
        if self.flag.set() {
            run_on_live_core_of(id, move |core| {
                if let Some(slot) = core.slots().get(id) {
                    (slot.vtable().fire)(core, id, slot);
                }
            });
        }
    }
}

impl<T: Send + 'static> Task<T> {
    fn poll(core: &Core, id: ActorId, slot: &CoreSlot) {
        let Some(mut loan) = slot.value.borrow_mut::<Self>() else {
            return;
        };
        let task = &mut *loan;
        task.signal.flag.clear();
        core.set_in_task(true);
        let polled = with_budget(|| {
            catch(|| {
                task.future
                    .as_mut()
                    .poll(&mut task::Context::from_waker(&task.waker))
            })
        });
        core.set_in_task(false);
        let result = match polled {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(cause) => Err(panicked(core, *cause)),
        };
        let reply = std::mem::take(&mut task.reply);
        drop(loan);
        reply.into_reply_to().send(result);
        core.remove(id);
    }
}

fn panicked(core: &Core, cause: Cause) -> AskError {
    let failure = Shared::unowned_failure(core.port().own_id(), core.index(), None, cause);
    core.shared().announce_failure(&failure);
    AskError::panicked(failure.cause(), Some(failure.clone()))
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Some((engine, _)) = Shared::of(self.signal.task).filter(|_| self.reply.is_awaited())
        {
            engine.note_lost(LostWork::Task);
        }
    }
}

impl<T: Send + 'static> HasVTable<VTable> for Task<T> {
    const VTABLE: &'static VTable = &VTable {
        fire: Self::poll,
        ..VTable::of::<()>(Role::Task)
    };
}
