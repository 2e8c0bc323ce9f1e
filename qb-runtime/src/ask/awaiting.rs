//! `.await` on an ask.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::{fmt, mem};

use super::context::{Context, Waiter};
use super::external::External;
use super::job::{DoneJob, Finish, Job, run_on_core};
use super::leaf::Leaf;
use super::plan::{Plan, Run, Started};
use crate::actor::Reply;
use crate::outcome::{ActorId, AskError, AskErrorKind, catch};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, Current, Role, Shared, VTable, run_on_core_of, run_on_live_core_of};
use crate::sys::{Executor, allow_lingering, global_executor};

/// The future of an ask. It runs on any executor, and dropping it cancels the ask.
#[must_use = "futures do nothing unless awaited"]
pub struct AskFuture<P: Plan>(State<P>);

enum State<P: Plan> {
    Unstarted(P, Option<Arc<Executor>>),
    OnCore(CoreJob),
    External(External<P::Run>),
    /// It was started on a core, and then polled somewhere else.
    Moved(Box<External<Leaf<P::Output>>>),
    Done,
}

// Nothing in it is ever pinned.
impl<P: Plan> Unpin for AskFuture<P> {}

impl<P: Plan> AskFuture<P> {
    #[doc(hidden)]
    #[inline]
    pub fn new(plan: P) -> Self {
        Self(State::Unstarted(plan, None))
    }
}

impl<P: Plan> Future for AskFuture<P> {
    type Output = Result<P::Output, AskError>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        let (state, waker) = (&mut self.0, context.waker());
        Current::with(|core| {
            let (core, id) = match (core, &*state) {
                (Some(core), State::OnCore(job)) if core.owns(job.0) => (core, job.0),
                #[cfg(feature = "store")]
                (Some(core), _) if core.gate().is_closed() && super::steps::body().is_some() => {
                    return state.poll_in_body();
                }
                (Some(core), State::Unstarted(..)) => {
                    let (plan, _) = state.take_plan();
                    let (id, is_done) = start_job(core, plan, waker);
                    // Forgetting `Done` spares the hot path a call of the whole enum's drop.
                    mem::forget(mem::replace(state, State::OnCore(CoreJob(id))));
                    if !is_done {
                        return Poll::Pending;
                    }
                    (core, id)
                }
                _ => return state.poll_outside(waker),
            };
            let polled = poll_job::<P::Run>(core, id, waker);
            if polled.is_ready() {
                // The job is gone, so there is nothing to cancel.
                mem::forget(mem::replace(state, State::Done));
            }
            polled
        })
    }
}

/// Also returns whether the result is in already.
#[cfg_attr(not(debug_assertions), inline(always))]
fn start_job<P: Plan>(core: &Core, plan: P, waker: &Waker) -> (ActorId, bool) {
    let awaited = Awaited::Wake {
        waker: Notify::new(core, waker),
        owner: core.turn().polling_actor(),
    };
    run_on_core(core, plan, awaited)
}

impl<P: Plan> State<P> {
    /// Nothing here drops a whole `State`, which would make the compiler copy it to the stack first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_plan(&mut self) -> (P, Option<Arc<Executor>>) {
        match mem::replace(self, Self::Done) {
            Self::Unstarted(plan, simulation) => (plan, simulation),
            started => {
                mem::forget(started);
                unreachable!("an ask starts once")
            }
        }
    }

    #[inline(never)]
    fn poll_outside(&mut self, waker: &Waker) -> Poll<Result<P::Output, AskError>> {
        if matches!(self, Self::Unstarted(..)) {
            let (plan, simulation) = self.take_plan();
            let mut external = match External::start(plan, simulation, waker) {
                Ok(external) => external,
                Err(result) => return Poll::Ready(result),
            };
            let polled = if external.has_deadlines() {
                external.poll_with_timer(waker)
            } else {
                Poll::Pending
            };
            if polled.is_pending() {
                // The task yields even if the reply comes meanwhile, so that a loop of asks lets other tasks run.
                external.linger_if_alone();
                mem::forget(mem::replace(self, Self::External(external)));
            }
            return polled;
        }
        allow_lingering();
        let polled = match self {
            Self::External(external) => external.poll_with_timer(waker),
            _ => self.poll_moved(waker),
        };
        if polled.is_ready() {
            *self = Self::Done;
        }
        polled
    }

    /// A run polls its body after each signal, so any waker that the body has kept is not a step's.
    #[cfg(feature = "store")]
    #[cold]
    fn poll_in_body(&mut self) -> Poll<Result<P::Output, AskError>> {
        let polled = self.poll_outside(Waker::noop());
        if let Some(body) = super::steps::body().filter(|_| polled.is_pending()) {
            (body.is_pending)();
        }
        polled
    }

    #[cold]
    fn poll_moved(&mut self, waker: &Waker) -> Poll<Result<P::Output, AskError>> {
        let mut external = match mem::replace(self, Self::Done) {
            Self::Moved(external) => external,
            Self::OnCore(job) => {
                match External::start(Collect::<P::Run>(job, PhantomData), None, waker) {
                    Ok(external) => Box::new(external),
                    Err(result) => return Poll::Ready(result),
                }
            }
            _ => panic!("the future of an ask was polled after it had ended"),
        };
        let polled = external.poll_with_timer(waker);
        *self = Self::Moved(external);
        polled
    }
}

impl<P: Plan> fmt::Debug for AskFuture<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AskFuture").finish_non_exhaustive()
    }
}

/// Runs an ask that nobody waits for from outside the cores. It starts now, and goes on on a helper thread.
pub(super) fn detach<P: Plan>(
    plan: P,
    near: Option<ActorId>,
    finish: impl FnOnce(Result<P::Output, AskError>) + Send + 'static,
) {
    let engine = plan.first_target().or(near).and_then(Shared::of);
    let simulation = engine
        .as_ref()
        .and_then(|(engine, _)| engine.simulation.clone());
    simulation
        .clone()
        .unwrap_or_else(global_executor)
        .spawn(async move {
            let result = AskFuture(State::Unstarted(plan, simulation)).await;
            if let (Err(cause), Some((engine, core))) = (catch(|| finish(result)), engine) {
                engine.announce_failure(&Shared::unowned_failure(
                    engine.ports[core].own_id(),
                    core,
                    None,
                    *cause,
                ));
            }
        });
}

/// Cancels its job when dropped.
struct CoreJob(ActorId);

impl Drop for CoreJob {
    #[inline]
    fn drop(&mut self) {
        let job = self.0;
        Current::with(|core| match core {
            Some(core) if core.owns(job) => core.remove(job),
            _ => run_on_live_core_of(job, move |core| core.remove(job)),
        });
    }
}

/// Whom to tell that the result is in.
enum Notify {
    /// The async handler of this actor, which the core can poll without going through its waker.
    Task(ActorId),
    Waker(Waker),
}

impl Notify {
    #[inline]
    fn new(core: &Core, waker: &Waker) -> Self {
        core.turn()
            .actor_woken_by(waker)
            .map_or_else(|| Self::Waker(waker.clone()), Self::Task)
    }
}

enum Awaited<T> {
    Wake {
        waker: Notify,
        owner: Option<ActorId>,
    },
    Forward(Reply<T>),
}

/// A result that waits in its job's entry for the next poll.
struct Finished<T>(Result<T, AskError>);

impl<T: 'static> HasVTable<VTable> for Finished<T> {
    const VTABLE: &'static VTable = &VTable::of::<()>(Role::Ask);
}

impl<T: Send + 'static> Finish<T> for Awaited<T> {
    #[inline]
    fn waiter(&self) -> Waiter {
        match self {
            Self::Wake {
                owner: Some(owner), ..
            } => Waiter::Owner(*owner),
            _ => Waiter::Asker,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish(self, entry: DoneJob<'_>, result: Result<T, AskError>) {
        let notifier = match self {
            Self::Forward(reply) => return forward(reply, entry, result),
            Self::Wake { waker, .. } => waker,
        };
        entry.slot.value.put(Pooled::new(Finished(result)));
        match notifier {
            _ if entry.is_nested => {}
            Notify::Task(actor) => entry.core.poll_task(actor),
            Notify::Waker(waker) => {
                entry.core.note_woken_task();
                waker.wake();
            }
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn poll_job<R: Run<Output: Send + 'static>>(
    core: &Core,
    id: ActorId,
    waker: &Waker,
) -> Poll<Result<R::Output, AskError>> {
    let Some(slot) = core.slots().get(id) else {
        return Poll::Ready(Err(owner_has_ended()));
    };
    if let Some(finished) = slot.value.take::<Finished<R::Output>>() {
        core.release_entry(id, slot);
        return Poll::Ready(finished.into_inner().0);
    }
    if let Some(mut job) = slot.value.borrow_mut::<Job<R, Awaited<R::Output>>>() {
        job.set_finish(Awaited::Wake {
            waker: Notify::new(core, waker),
            owner: core.turn().polling_actor(),
        });
    }
    Poll::Pending
}

/// Gives a result to the thread that the future has moved to. Unlike a handler's answer, it stays as it is.
#[cold]
fn forward<T: Send + 'static>(reply: Reply<T>, entry: DoneJob<'_>, result: Result<T, AskError>) {
    entry.release();
    reply.into_reply_to().send(result);
}

fn owner_has_ended() -> AskError {
    AskError::explained(AskErrorKind::Gone, "ended with the actor that started it")
}

/// Fetches the result of a job on another thread.
struct Collect<R>(CoreJob, PhantomData<fn() -> R>);

impl<R: Run<Output: Send + 'static>> Plan for Collect<R> {
    type Output = R::Output;
    type Run = Leaf<R::Output>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let (leaf, job) = (context.new_leaf(), self.0);
        let (id, reply) = (job.0, Reply::<R::Output>::new(context.path_to(leaf)));
        // From here on the job runs to its end, or to its owner's.
        mem::forget(job);
        run_on_core_of(id, move |core| {
            let Some((core, slot)) = core.and_then(|core| Some((core, core.slots().get(id)?)))
            else {
                return reply.into_reply_to().fail(owner_has_ended());
            };
            if let Some(finished) = slot.value.take::<Finished<R::Output>>() {
                forward(
                    reply,
                    DoneJob {
                        core,
                        id,
                        slot,
                        owner: None,
                        is_nested: false,
                    },
                    finished.into_inner().0,
                );
            } else if let Some(mut job) = slot.value.borrow_mut::<Job<R, Awaited<R::Output>>>() {
                job.set_finish(Awaited::Forward(reply));
            }
        });
        Started::Running(Leaf::new(leaf, "an ask that was started on a core"))
    }
}
