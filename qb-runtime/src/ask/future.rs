use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake};

use super::Ask;
use super::context::{Context, InFlight};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{Survey, Wait};
use crate::scheduler::{Nudge, ReturnPath, Signal};

/// An ask whose answer is the output of `future`. It is polled wherever the ask runs, so it must not block.
pub fn future<F: Future<Output: Send + 'static> + Send + 'static>(
    future: F,
) -> impl Ask<Reply = F::Output> {
    FromFuture(future)
}

pub struct FromFuture<F>(F);

impl_ask!([F] FromFuture<F>);

impl<F: Future<Output: Send + 'static> + Send + 'static> Plan for FromFuture<F> {
    type Output = F::Output;
    type Run = Polling<F>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let leaf = context.new_leaf();
        let bell = Arc::new(Bell {
            path: context.path_to(leaf),
            is_rung: AtomicBool::new(false),
        });
        let mut polling = Polling {
            future: Box::pin(self.0),
            leaf,
            bell,
            _in_flight: context.in_flight(),
        };
        match polling.poll(context) {
            Resumed::Done(result) => Started::Done(result),
            _ => Started::Running(polling),
        }
    }
}

struct Bell {
    path: ReturnPath,
    /// A nudge is on its way. Clearing it with a swap acquires what the wakers before it wrote.
    is_rung: AtomicBool,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if !self.is_rung.swap(true, Ordering::AcqRel) {
            self.path.clone().send(Ok(Nudge));
        }
    }
}

pub struct Polling<F> {
    future: Pin<Box<F>>,
    leaf: u32,
    bell: Arc<Bell>,
    _in_flight: Option<InFlight>,
}

impl<F: Future> Polling<F> {
    fn poll(&mut self, context: &Context<'_>) -> Resumed<F::Output> {
        self.bell.is_rung.swap(false, Ordering::AcqRel);
        let waker = self.bell.clone().into();
        match context.call(|| {
            self.future
                .as_mut()
                .poll(&mut task::Context::from_waker(&waker))
        }) {
            Ok(Poll::Pending) => Resumed::Running,
            Ok(Poll::Ready(output)) => Resumed::Done(Ok(output)),
            Err(error) => Resumed::Done(Err(error)),
        }
    }
}

impl<F: Future + Send + 'static> Run for Polling<F> {
    type Output = F::Output;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<F::Output> {
        if signal.leaf == self.leaf {
            self.poll(context)
        } else {
            Resumed::NotMine
        }
    }

    fn survey(&self, survey: &mut Survey) {
        survey.waits(self.leaf, || Wait::Other("a future".to_owned()));
    }
}
