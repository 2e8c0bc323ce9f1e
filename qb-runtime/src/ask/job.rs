//! An ask that runs on a core: an entry that belongs to the actor that started it.

use super::context::{Context, Place, Waiter};
use super::plan::{Plan, Resumed, Run, Started};
use crate::outcome::{ActorId, AskError};
use crate::raw::prefetch;
use crate::raw::{BlockOf, HasVTable};
use crate::scheduler::{Core, CoreSlot, Deferred, Dependent, RequestId, Role, Signal, VTable};
use std::ptr;

/// What becomes of a job's result.
pub trait Finish<T>: Sized + 'static {
    const ROLE: Role = Role::Ask;
    /// Whether the job goes on working for the request of the turn that started it.
    const KEEPS_REQUEST: bool = false;

    fn waiter(&self) -> Waiter {
        Waiter::Nobody
    }

    fn dependent(&self) -> Option<Dependent> {
        match self.waiter() {
            Waiter::Owner(owner) => Some(Dependent::Actor(owner)),
            _ => None,
        }
    }

    /// Releases the entry, or puts something else in it.
    fn finish(self, entry: DoneJob<'_>, result: Result<T, AskError>);
}

/// The empty slot of a job that is done.
#[derive(Clone, Copy)]
pub struct DoneJob<'a> {
    pub core: &'a Core,
    pub id: ActorId,
    pub slot: &'a CoreSlot,
    pub owner: Option<ActorId>,
    /// It was done as soon as it started, so the code that started it is still running.
    pub is_nested: bool,
}

impl DoneJob<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn release(self) {
        self.core.release_entry(self.id, self.slot);
    }
}

pub struct Job<R, F> {
    run: R,
    /// It is taken when the job is done, so that the run can be dropped where it is.
    finish: Option<F>,
    owner: Option<ActorId>,
    request: Option<RequestId>,
    next_leaf: u32,
}

/// Returns the job's id, and whether it is done already. Removing that entry cancels the ask.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run_on_core<P: Plan, F: Finish<P::Output>>(
    core: &Core,
    plan: P,
    finish: F,
) -> (ActorId, bool) {
    let (id, slot) = core.slots().insert::<Job<P::Run, F>>();
    let owner = core.adopt_for_current(id, slot);
    let mut context = Context::new(Place::Core { core, job: id }, 0, owner, finish.waiter());
    if core.gate().is_closed() && matches!(context.waiter, Waiter::Owner(_)) {
        core.gate()
            .note_awaited(id, &|&job| core.slots().get(job).is_some());
    }
    // With no call between the start and this block's filling, the run is built in it and not copied there.
    let block = BlockOf::new();
    let started = plan.start(&mut context);
    let follow_gate = || {
        if core.gate().is_closed() && !matches!(context.waiter, Waiter::Owner(_)) {
            core.remove_if_withheld(id);
        }
    };
    match started {
        Started::Running(run) => {
            slot.value.put(block.fill(Job {
                run,
                finish: Some(finish),
                owner,
                request: F::KEEPS_REQUEST.then(|| core.turn().request()).flatten(),
                next_leaf: context.next_leaf,
            }));
            if F::KEEPS_REQUEST {
                core.count_ask_of_source(1);
            }
            follow_gate();
            (id, false)
        }
        Started::Done(result) => {
            if F::KEEPS_REQUEST {
                core.count_ask_of_source(0);
            }
            follow_gate();
            let entry = DoneJob {
                core,
                id,
                slot,
                owner,
                is_nested: true,
            };
            finish.finish(entry, result);
            (id, true)
        }
    }
}

/// A `Drop` that panics leaves the run in the middle of a step, so it must get no further signal.
struct DiscardOnPanic<'a>(&'a Core, ActorId);

impl Drop for DiscardOnPanic<'_> {
    #[cold]
    fn drop(&mut self) {
        self.0.defer(Deferred::Discard(self.1));
    }
}

impl<R: Run, F: Finish<R::Output>> Job<R, F> {
    #[inline]
    pub fn set_finish(&mut self, finish: F) {
        self.finish = Some(finish);
    }

    fn signal(core: &Core, id: ActorId, slot: &CoreSlot, signal: Signal<'_>) {
        let guard = DiscardOnPanic(core, id);
        Self::resume(core, id, slot, signal);
        if F::KEEPS_REQUEST {
            core.turn().set_request(None);
        }
        std::mem::forget(guard);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(core: &Core, id: ActorId, slot: &CoreSlot, mut signal: Signal<'_>) {
        let Some(mut loan) = slot.value.borrow_mut::<Self>() else {
            return signal.discard_for(id);
        };
        let job = &mut *loan;
        // Asks are mostly answered in the order of their start, which is mostly that of their memory.
        prefetch(ptr::from_ref(slot).wrapping_add(8).cast());
        prefetch(ptr::from_ref(job).wrapping_add(8).cast());
        let Some(finish) = &job.finish else {
            return;
        };
        let owner = job.owner;
        core.hand_turn_to(owner, slot);
        if F::KEEPS_REQUEST {
            core.turn().set_request(job.request);
        }
        let mut context = Context::new(
            Place::Core { core, job: id },
            job.next_leaf,
            owner,
            finish.waiter(),
        );
        match job.run.resume(&mut context, &mut signal) {
            Resumed::NotMine => signal.discard_for(id),
            Resumed::Running => job.next_leaf = context.next_leaf,
            Resumed::Done(result) => {
                let mut job = loan.into_owned();
                let finish = job.finish.take();
                // Its aggregators and timers go before anybody hears of the result.
                drop(job);
                let Some(finish) = finish else { return };
                if F::KEEPS_REQUEST {
                    core.count_ask_of_source(-1);
                }
                finish.finish(
                    DoneJob {
                        core,
                        id,
                        slot,
                        owner,
                        is_nested: false,
                    },
                    result,
                );
            }
        }
    }
}

impl<R: Run, F: Finish<R::Output>> HasVTable<VTable> for Job<R, F> {
    const VTABLE: &'static VTable = &VTable {
        signal: Self::signal,
        list_waits: |slot, waits| {
            if let Some(job) = slot.value.borrow_mut::<Self>() {
                waits.is_awaited |=
                    matches!(job.finish.as_ref().map(F::waiter), Some(Waiter::Owner(_)));
                job.run.list_waits(waits);
            }
        },
        dependent: |slot| {
            slot.value
                .borrow_mut::<Self>()?
                .finish
                .as_ref()?
                .dependent()
        },
        ..VTable::of::<()>(F::ROLE)
    };
}
