use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake};

use super::algebra::Ask;
use super::context::Context;
use super::immediate::{fail, ready};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{BoxError, Wait, Waits};
use crate::scheduler::{InFlight, ReplyTo, Signal, Wakeup};
use crate::scheduler::{emit, is_gate_closed, past_gate};
use crate::sys::WakeFlag;

/// An ask whose answer is the output of `future`. It is polled wherever the ask runs, so it must not block.
///
/// # Example
#[doc = with_counter!()]
/// let twice = ask::future(async move { counter.ask(Get).await.map(|sum| sum * 2) });
/// assert_eq!(twice.wait()??, 0);
#[doc = end_example!()]
pub fn future<F: Future<Output: Send + 'static> + Send + 'static>(
    future: F,
) -> impl Ask<Reply = F::Output> {
    FromFuture(future)
}

/// Like [`future`], for a future of a `Result`. An `Err` fails the ask as [`fail`] does: as `Refused`, with it as the source.
///
/// # Example
#[doc = with_prelude!()]
/// let parse = |text: &'static str| ask::try_future(async move { text.parse::<u8>() });
/// assert_eq!(parse("7").wait()?, 7);
/// assert_eq!(parse("seven").wait().unwrap_err().kind(), qb_runtime::AskErrorKind::Refused);
#[doc = end_example!()]
pub fn try_future<T, E, F>(future: F) -> impl Ask<Reply = T>
where
    T: Send + 'static,
    E: Into<BoxError> + Send + 'static,
    F: Future<Output = Result<T, E>> + Send + 'static,
{
    FromFuture(future).and_ask(|result| result.map_or_else(fail, ready))
}

pub struct FromFuture<F>(F);

impl_ask!([F] FromFuture<F>);

impl<F: Future<Output: Send + 'static> + Send + 'static> Plan for FromFuture<F> {
    type Output = F::Output;
    type Run = Polling<F>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let leaf = context.new_leaf();
        let waker = Arc::new(LeafWaker {
            path: context.path_to(leaf),
            flag: WakeFlag::default(),
        });
        let mut polling = Polling {
            future: Box::pin(self.0),
            leaf,
            waker,
            _in_flight: context.in_flight(),
        };
        if is_gate_closed() {
            let path = polling.waker.path.clone();
            emit(move |outcome| match outcome {
                Ok(()) => path.send(Ok(Wakeup)),
                Err(why) => path.fail(why.ask_error()),
            });
            return Started::Running(polling);
        }
        match polling.poll(context) {
            Resumed::Done(result) => Started::Done(result),
            _ => Started::Running(polling),
        }
    }
}

struct LeafWaker {
    path: ReplyTo,
    flag: WakeFlag,
}

impl Wake for LeafWaker {
    fn wake(self: Arc<Self>) {
        if self.flag.set() {
            past_gate(|| self.path.clone().send(Ok(Wakeup)));
        }
    }
}

pub struct Polling<F> {
    future: Pin<Box<F>>,
    leaf: u32,
    waker: Arc<LeafWaker>,
    _in_flight: Option<InFlight>,
}

impl<F: Future> Polling<F> {
    fn poll(&mut self, context: &Context<'_>) -> Resumed<F::Output> {
        self.waker.flag.clear();
        let waker: task::Waker = self.waker.clone().into();
        match context.poll(|| {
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
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        match signal.take::<Wakeup>() {
            Ok(_) => self.poll(context),
            Err(withheld) => Resumed::Done(Err(withheld)),
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.add(self.leaf, || Wait::Other("a future".to_owned()));
    }
}
