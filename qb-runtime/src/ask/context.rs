//! What a running ask may do, the same on a core and outside.

use std::cell::RefCell;
use std::sync::Weak;
use std::time::Duration;

use super::host::ExternalHost;
use super::scope::{DeadlineScope, LazyPart};
use crate::outcome::{ActorId, AskError, Cause, Waits, catch};
use crate::scheduler::{Core, Current, InFlight, ReplyTo, Signal, TraceEvent, Wakeup};
use crate::sys::{Clock, with_budget};

pub struct Context<'a> {
    pub(super) place: Place<'a>,
    pub(super) next_leaf: u32,
    /// Whom the ask's requests come from.
    pub(super) sender: Option<ActorId>,
    pub(super) waiter: Waiter,
    /// What the ask's requests take with them.
    pub(super) deadline: Option<&'a DeadlineScope>,
    /// How many boxed asks the caller is in.
    pub(super) depth: u32,
    /// Set in a frame: where to put off what would otherwise be a deeper call.
    pub(super) steps: Option<&'a RefCell<Vec<Step>>>,
}

/// A boxed ask that is nested so deeply that a loop runs it, and not its holder. See `frames.rs`.
pub(super) trait AnyFrame: Send + Sync {
    /// Starts it if there is no signal, and else resumes it.
    fn step(&self, context: &mut Context<'_>, signal: Option<&mut Signal<'_>>) -> Stepped;
    fn list_waits(&self, waits: &mut Waits);
}

pub(super) enum Step {
    Start(Weak<dyn AnyFrame>),
    Wake(u32),
}

pub(super) enum Stepped {
    NotMine,
    Running,
    Done { wakes: Option<u32> },
}

pub(super) enum Place<'a> {
    Core { core: &'a Core, job: ActorId },
    External(&'a mut ExternalHost),
}

/// Who is held up until the ask ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiter {
    Nobody,
    /// The asker of the request that it answers.
    Asker,
    /// Its owner, in an async handler.
    Owner(ActorId),
    Thread,
}

/// An entry on the ask's core that ends with the leaf that holds it.
pub(super) struct OwnedEntry(pub ActorId);

impl Drop for OwnedEntry {
    #[inline]
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some(core) = core {
                core.remove(self.0);
            }
        });
    }
}

/// Signals its leaf once, unless it is dropped first.
pub(super) struct LeafTimer {
    pub leaf: u32,
    _entry: Option<OwnedEntry>,
}

impl<'a> Context<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(
        place: Place<'a>,
        next_leaf: u32,
        sender: Option<ActorId>,
        waiter: Waiter,
    ) -> Self {
        Self {
            place,
            next_leaf,
            sender,
            waiter,
            deadline: None,
            depth: 0,
            steps: None,
        }
    }

    /// Runs `code` with another deadline, or with none.
    pub(super) fn under<R>(
        &mut self,
        deadline: Option<&DeadlineScope>,
        code: impl FnOnce(&mut Context<'_>) -> R,
    ) -> R {
        self.nest(deadline, self.steps, code)
    }

    /// Runs a frame's `code`, and collects the steps that it puts off.
    pub(super) fn collecting<R>(
        &mut self,
        steps: &RefCell<Vec<Step>>,
        code: impl FnOnce(&mut Context<'_>) -> R,
    ) -> R {
        self.nest(self.deadline, Some(steps), code)
    }

    fn nest<R>(
        &mut self,
        deadline: Option<&DeadlineScope>,
        steps: Option<&RefCell<Vec<Step>>>,
        code: impl FnOnce(&mut Context<'_>) -> R,
    ) -> R {
        let place = match &mut self.place {
            &mut Place::Core { core, job } => Place::Core { core, job },
            Place::External(host) => Place::External(host),
        };
        let mut inner = Context {
            deadline,
            depth: self.depth,
            steps,
            ..Context::new(place, self.next_leaf, self.sender, self.waiter)
        };
        let result = code(&mut inner);
        self.next_leaf = inner.next_leaf;
        result
    }

    /// Starts or resumes a field of an aggregator.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn in_part<R>(&mut self, part: LazyPart, code: impl FnOnce(&mut Self) -> R) -> R {
        let entered = self.deadline.filter(|scope| scope.enter_part(part));
        let result = code(self);
        if let Some(scope) = entered {
            scope.leave_part();
        }
        result
    }

    #[inline]
    pub(super) fn steps_put_off(&self) -> usize {
        self.steps.map_or(0, |steps| steps.borrow().len())
    }

    /// A leaf that is signalled once the steps that were put off so far have been taken.
    #[cold]
    pub(super) fn wake_after_steps(&mut self) -> u32 {
        let leaf = self.new_leaf();
        self.steps
            .expect("only a frame puts steps off")
            .borrow_mut()
            .push(Step::Wake(leaf));
        leaf
    }

    pub(super) fn clock(&self) -> &Clock {
        match &self.place {
            Place::Core { core, .. } => &core.shared().clock,
            Place::External(host) => host.clock(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new_leaf(&mut self) -> u32 {
        let leaf = self.next_leaf;
        self.next_leaf = leaf.wrapping_add(1);
        leaf
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn path_to(&self, leaf: u32) -> ReplyTo {
        match &self.place {
            Place::Core { job, .. } => ReplyTo::Job { job: *job, leaf },
            Place::External(host) => host.path_to(leaf),
        }
    }

    #[inline]
    pub(super) fn set_timer(&mut self, delay: Duration) -> LeafTimer {
        let leaf = self.new_leaf();
        let entry = match &mut self.place {
            &mut Place::Core { core, job } if core.gate().is_closed() => {
                Some(OwnedEntry(core.call_after_gate(delay, move |core| {
                    wake_leaf(core, job, leaf)
                })))
            }
            &mut Place::Core { core, job } => Some(OwnedEntry(
                core.call_after(delay, move |core| wake_leaf(core, job, leaf))
                    .0,
            )),
            #[cfg(feature = "store")]
            Place::External(host) if let Some(body) = super::steps::body() => {
                (body.set_timer)(delay, host.path_to(leaf));
                None
            }
            Place::External(host) => {
                host.add_deadline(leaf, delay);
                None
            }
        };
        LeafTimer {
            leaf,
            _entry: entry,
        }
    }

    /// For a leaf that will finish by itself. A shutdown waits for it only if it works for an unanswered request.
    pub(super) fn in_flight(&self) -> Option<InFlight> {
        match self.place {
            Place::Core { core, .. } if self.waiter == Waiter::Asker => Some(InFlight::new(core)),
            Place::Core { core, .. } => InFlight::for_request(core, core.turn().request()?),
            Place::External(_) => None,
        }
    }

    /// Polls a user's future, and tells its core which actor is held up by it.
    pub(super) fn poll<R>(&self, poll: impl FnOnce() -> R) -> Result<R, AskError> {
        match (&self.place, self.waiter) {
            (Place::Core { core, .. }, Waiter::Owner(owner)) => core
                .turn()
                .while_polling_for(Some(owner), || with_budget(|| self.call(poll))),
            (Place::Core { core, .. }, _) => core
                .turn()
                .while_polling_for(None, || with_budget(|| self.call(poll))),
            (Place::External(_), _) => self.call(poll),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn observe(&self, event: impl FnOnce() -> TraceEvent<'static>) {
        match &self.place {
            Place::Core { core, .. } => core.shared().observe(event),
            Place::External(ExternalHost {
                home: Some(home), ..
            }) => home.engine.observe(event),
            Place::External(_) => {}
        }
    }

    pub(super) fn is_simulated(&self) -> bool {
        match &self.place {
            Place::Core { core, .. } => core.shared().simulation.is_some(),
            Place::External(host) => host.simulation.is_some(),
        }
    }

    /// Calls a user's closure. A panic in it fails this ask and nothing else.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call<R>(&self, closure: impl FnOnce() -> R) -> Result<R, AskError> {
        catch(closure).map_err(|cause| self.closure_panicked(*cause))
    }

    #[cold]
    pub(super) fn closure_panicked(&self, cause: Cause) -> AskError {
        #[cfg(feature = "store")]
        if let Some(body) = super::steps::body() {
            (body.has_panicked)(cause.to_string());
        }
        let (engine, failure) = match &self.place {
            Place::Core { core, .. } => (core.shared(), core.failure_of_turn(cause)),
            Place::External(host) => match &host.home {
                Some(home) => (&home.engine, home.failure(cause)),
                None => return AskError::panicked(&cause, None),
            },
        };
        engine.announce_failure(&failure);
        AskError::panicked(failure.cause(), Some(failure.clone()))
    }
}

fn wake_leaf(core: &Core, job: ActorId, leaf: u32) {
    if let Some(slot) = core.slots().get(job) {
        (slot.vtable().signal)(
            core,
            job,
            slot,
            Signal {
                leaf,
                value: &mut Some(Ok::<_, AskError>(Wakeup)),
            },
        );
    }
}
