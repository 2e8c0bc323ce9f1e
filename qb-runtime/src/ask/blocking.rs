use std::sync::{Arc, LazyLock};

use super::algebra::Ask;
use super::context::{Context, Place};
use super::leaf::Leaf;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{AskError, AskErrorKind, Cause, LostWork, Waits, catch};
use crate::scheduler::{Current, InFlight, Signal, current_span, in_span};
use crate::scheduler::{emit, is_gate_closed};
use crate::sys::BlockingPool;

static POOL: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::new("qb-blocking", 64));

/// An ask whose answer is what `work` returns. It runs on one of at most 64 helper threads, where it may block.
///
/// If the ask ends before a thread is free, `work` is skipped. The simulator calls it in line.
///
/// A shutdown waits for it, up to its timeout. So give a wait that may never end, such as for a line of input, a thread
/// of your own.
///
/// # Example
#[doc = with_prelude!()]
/// let is_there = ask::blocking(|| std::env::temp_dir().exists());
/// assert!(is_there.wait()?);
#[doc = end_example!()]
pub fn blocking<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
    work: F,
) -> impl Ask<Reply = T> {
    Blocking(work, &POOL)
}

/// The same on threads that are kept for one kind of work.
#[cfg(feature = "store")]
pub fn blocking_on<T: Send + 'static>(
    pool: &'static LazyLock<BlockingPool>,
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Ask<Reply = T> {
    Blocking(work, pool)
}

pub struct Blocking<F>(F, &'static LazyLock<BlockingPool>);

impl_ask!([F] Blocking<F>);

impl<T: Send + 'static, F: FnOnce() -> T + Send + 'static> Plan for Blocking<F> {
    type Output = T;
    type Run = Working<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        // Taken first, because a leaf is how the asks around it know that it has done something.
        let leaf = context.new_leaf();
        let is_simulated = context.is_simulated();
        if is_simulated && !is_gate_closed() {
            return Started::Done(context.call(self.0));
        }
        let interest = Arc::new(());
        let (path, still_wanted) = (context.path_to(leaf), Arc::downgrade(&interest));
        let (request, pool) = (current_span(), self.1);
        let failure_path = path.clone();
        let work: Box<dyn FnOnce() + Send> = Box::new(move || {
            if still_wanted.strong_count() > 0 {
                path.send(Ok(catch(|| in_span(request.as_ref(), self.0))));
            }
        });
        emit(move |outcome| match outcome {
            Ok(()) if is_simulated => work(),
            Ok(()) => {
                if let Err(error) = pool.run(work) {
                    let why = format!("got no helper thread: {error}");
                    failure_path
                        .fail(AskError::explained(AskErrorKind::Overloaded, why).without_effect());
                }
            }
            Err(withheld) => failure_path.fail(withheld.ask_error()),
        });
        Started::Running(Working {
            leaf: Leaf::new(leaf, "blocking work"),
            _interest: interest,
            pending: match context.place {
                Place::Core { core, .. } => Some(InFlight::new(core)),
                Place::External(_) => None,
            },
        })
    }
}

pub struct Working<T> {
    leaf: Leaf<Result<T, Box<Cause>>>,
    _interest: Arc<()>,
    /// Until the work has ended.
    pending: Option<InFlight>,
}

impl<T> Drop for Working<T> {
    fn drop(&mut self) {
        if self.pending.is_some() {
            Current::with(|core| core.map(|core| core.shared().note_lost(LostWork::Blocking)));
        }
    }
}

impl<T: 'static> Run for Working<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        let resumed = self.leaf.resume(context, signal);
        resumed.then(|result| {
            self.pending = None;
            Resumed::Done(
                result
                    .and_then(|outcome| outcome.map_err(|cause| context.closure_panicked(*cause))),
            )
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.leaf.list_waits(waits);
    }
}
