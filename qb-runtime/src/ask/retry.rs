use super::algebra::Ask;
use super::backoff::Backoff;
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask, may_have_acted};
use super::sleep::Sleeping;
use crate::outcome::{AskError, AskErrorKind, Wait, Waits};
use crate::scheduler::Signal;

/// Runs the ask that `attempt` makes until one succeeds, pausing after each failure.
///
/// It gives up with the last error when the backoff's attempts are spent, and at once on `WouldDeadlock` or `Uncertain`.
///
/// # Example
#[doc = with_prelude!()]
/// let mut attempts = 0;
/// let flaky = ask::retry(qb_runtime::Backoff::fixed(Duration::from_millis(1)).attempts(5), move || {
///     attempts += 1;
///     if attempts < 3 { ask::fail("not yet") } else { ask::ready(attempts) }
/// });
/// assert_eq!(flaky.wait()?, 3);
#[doc = end_example!()]
pub fn retry<A: Ask, F: FnMut() -> A + Send + 'static>(
    backoff: Backoff,
    attempt: F,
) -> impl Ask<Reply = A::Reply> {
    Retry {
        attempt,
        backoff,
        failures: 0,
        has_acted: false,
    }
}

pub struct Retry<F> {
    attempt: F,
    backoff: Backoff,
    failures: u32,
    /// Whether an attempt may have had an effect.
    has_acted: bool,
}

impl_ask!([F] Retry<F>);

enum Step<R> {
    Trying(R),
    Pausing(Sleeping, AskError),
}

type RunOf<A> = <<A as Ask>::Plan as Plan>::Run;
type Next<A> = Result<Step<RunOf<A>>, Result<<A as Ask>::Reply, AskError>>;

impl<A: Ask, F: FnMut() -> A> Retry<F> {
    fn try_again(&mut self, context: &mut Context<'_>) -> Next<A> {
        match context
            .call(&mut self.attempt)
            .map_err(Err)?
            .into_plan()
            .start(context)
        {
            Started::Running(run) => Ok(Step::Trying(run)),
            Started::Done(result) => self.judge(context, result),
        }
    }

    fn judge(&mut self, context: &mut Context<'_>, result: Result<A::Reply, AskError>) -> Next<A> {
        self.failures = self.failures.saturating_add(1);
        let had_acted = self.has_acted;
        self.has_acted |= may_have_acted::<RunOf<A>>(&result);
        let result = result.map_err(|error| match error.kind() {
            // It stays so while there are attempts left, or the retry would end here.
            AskErrorKind::Unavailable if !self.backoff.is_spent(self.failures) => error,
            _ => error.uncertain_if(had_acted),
        });
        match result {
            Err(error) if self.backoff.is_spent(self.failures) => Err(Err(
                error.within(format_args!("attempt {0} of {0}", self.failures))
            )),
            Err(error)
                if !matches!(
                    error.kind(),
                    AskErrorKind::WouldDeadlock | AskErrorKind::Uncertain
                ) =>
            {
                Ok(Step::Pausing(
                    Sleeping::new(context, self.backoff.delay(self.failures)),
                    error,
                ))
            }
            result => Err(result),
        }
    }
}

impl<A: Ask, F: FnMut() -> A + Send + 'static> Plan for Retry<F> {
    type Output = A::Reply;
    type Run = Retrying<F, RunOf<A>>;

    fn start(mut self, context: &mut Context<'_>) -> Started<Self::Run> {
        self.try_again(context).map_or_else(Started::Done, |step| {
            Started::Running(Retrying { retry: self, step })
        })
    }
}

pub struct Retrying<F, R> {
    retry: Retry<F>,
    step: Step<R>,
}

impl<A: Ask, F: FnMut() -> A + Send + 'static> Run for Retrying<F, RunOf<A>> {
    type Output = A::Reply;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<A::Reply> {
        let next = match &mut self.step {
            Step::Trying(run) => run
                .resume(context, signal)
                .then(|result| Resumed::Done(Ok(self.retry.judge(context, result)))),
            Step::Pausing(pause, _) => pause
                .resume(context, signal)
                .then(|_| Resumed::Done(Ok(self.retry.try_again(context)))),
        };
        next.then(|next| match next.unwrap_or_else(|error| Err(Err(error))) {
            Ok(step) => {
                self.step = step;
                Resumed::Running
            }
            Err(result) => Resumed::Done(result),
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        match &self.step {
            Step::Trying(run) => run.list_waits(waits),
            Step::Pausing(pause, error) => {
                waits.add(pause.timer.leaf, || {
                    Wait::Other(format!(
                        "a retry (attempt {} said: {error})",
                        self.retry.failures
                    ))
                });
            }
        }
    }
}
