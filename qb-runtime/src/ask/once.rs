//! A request with an id, which its entity answers once. Such a request can be repeated whenever its fate is in doubt.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::backoff::Backoff;
use super::chain::CALLED_ONCE;
use super::context::Context;
use super::plan::{BoxedRun, Plan, Resumed, Run, Started, impl_ask};
use super::sleep::Sleeping;
use crate::actor::WireRequest;
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, BoxError, Waits};
use crate::scheduler::Signal;
use crate::sys::Time;

const MAX_ID_BYTES: usize = 1024;
const BACKOFF: Backoff =
    Backoff::exponential(Duration::from_millis(10), Duration::from_secs(1)).attempts(9);
/// From the first doubt on.
const PATIENCE: Duration = Duration::from_secs(30);
/// A try that took this long was being served, as a workflow's is, so the doubts before it no longer count.
const LONG_TRY: Duration = Duration::from_secs(15);

type Json = Box<RawValue>;
type Read<T> = Box<dyn FnOnce(&[u8]) -> Result<T, BoxError> + Send>;
type Sender = Box<dyn Fn(&WireRequest, &mut Context<'_>) -> Started<BoxedRun<Json>> + Send>;

/// An ask that has been taken apart.
pub struct Request<T> {
    pub(crate) wire: WireRequest,
    pub(crate) is_mapped: bool,
    /// Makes the ask's answer of the reply's JSON.
    pub(crate) read: Read<T>,
    pub(super) send: Sender,
}

impl<T: 'static> Request<T> {
    pub(super) fn map<U>(self, change: impl FnOnce(T) -> U + Send + 'static) -> Request<U> {
        let read = self.read;
        Request {
            wire: self.wire,
            is_mapped: true,
            read: Box::new(|json| read(json).map(change)),
            send: self.send,
        }
    }
}

/// The ask that [`Ask::once`](super::Ask::once) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Once<P>(pub(super) P, pub(super) Id);

impl_ask!([P] Once<P>);

pub(super) enum Id {
    Given(Arc<str>),
    /// By the target. Without one, the ask runs as it is.
    Chosen(fn(ActorId) -> Option<Arc<str>>),
}

pub fn once_if<P>(plan: P, choose: fn(ActorId) -> Option<Arc<str>>) -> Once<P> {
    Once(plan, Id::Chosen(choose))
}

impl WireRequest {
    /// Its JSON, unless no turn could store the request with its reply.
    pub(crate) fn storable(&self) -> Result<&str, String> {
        match (self.id.as_ref().map(|id| id.len()), &self.json) {
            (Some(0), _) => Err("its id is empty: give each request an id of its own".to_owned()),
            (Some(bytes @ 1025..), _) => Err(format!("its id has {bytes} bytes, and the limit is {MAX_ID_BYTES}")),
            _ if self.returns_ask_and_writes => {
                Err("its handler takes `&mut self` and returns an ask, so no commit holds both its effect and its reply: answer at once, or make it a `#[workflow]`".to_owned())
            }
            (_, Err(why)) => Err(format!("it has no JSON form: {why}")),
            (_, Ok(json)) => Ok(json),
        }
    }
}

impl<P: Plan> Plan for Once<P> {
    type Output = P::Output;
    type Run = BoxedRun<P::Output>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let id = match self.1 {
            Id::Given(id) => id,
            Id::Chosen(choose) => match self.0.first_target().and_then(choose) {
                Some(id) => id,
                None => return self.0.start(context).wrap(|run| Box::new(run) as _),
            },
        };
        let mut request = match self.0.into_request(false) {
            Ok(request) => request,
            Err(plan) => {
                let why = "`.once` is for one request with a wire name to a durable entity: put it right after `entity.call(..)`, and before a timeout";
                return Started::Done(Err(refusal(why.to_owned(), plan.first_request())));
            }
        };
        request.wire.id = Some(id);
        if let Err(why) = request.wire.storable() {
            return Started::Done(Err(refusal(
                format!("{:?} cannot be sent with `.once`: {why}", request.wire.wire),
                None,
            )));
        }
        let (wire, send, read) = (request.wire, request.send, request.read);
        let mut tries = Tries {
            wire,
            send,
            doubts: 0,
            first_doubt: Time::NEVER,
            sent_at: Time::default(),
        };
        match tries.send(context) {
            Ok(step) => Started::Running(Box::new(Repeating {
                tries,
                step,
                read: Some(read),
            })),
            Err(result) => Started::Done(finish(context, read, result)),
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }

    fn into_request(self, only_a_write: bool) -> Result<Request<P::Output>, Self> {
        match (self.0.into_request(only_a_write), self.1) {
            (Ok(mut request), Id::Given(id)) => {
                request.wire.id = Some(id);
                Ok(request)
            }
            (taken, id) => taken.map_err(|plan| Self(plan, id)),
        }
    }
}

fn refusal(why: String, request: Option<Addressee>) -> AskError {
    request.into_iter().fold(
        AskError::refused(why.into()).without_effect(),
        AskError::of_request,
    )
}

fn finish<T>(
    context: &Context<'_>,
    read: Read<T>,
    result: Result<Json, AskError>,
) -> Result<T, AskError> {
    let json = result?;
    let unreadable = |why| {
        AskError::explained(
            AskErrorKind::Uncertain,
            format!("was handled, but its stored reply cannot be read: {why}"),
        )
    };
    context
        .call(|| read(json.get().as_bytes()))?
        .map_err(unreadable)
}

struct Tries {
    wire: WireRequest,
    send: Sender,
    doubts: u32,
    first_doubt: Time,
    sent_at: Time,
}

enum Step {
    Sent(BoxedRun<Json>),
    Pausing(Sleeping),
}

/// What to wait for, or else the result.
type Next = Result<Step, Result<Json, AskError>>;

impl Tries {
    fn send(&mut self, context: &mut Context<'_>) -> Next {
        self.sent_at = context.clock().now();
        match (self.send)(&self.wire, context) {
            Started::Running(run) => Ok(Step::Sent(run)),
            Started::Done(result) => self.judge(context, result),
        }
    }

    fn judge(&mut self, context: &mut Context<'_>, result: Result<Json, AskError>) -> Next {
        let error = match result {
            Err(error) if error.kind() == AskErrorKind::Uncertain => error,
            Err(error) if self.doubts > 0 && error.kind() != AskErrorKind::Refused => {
                return Err(Err(error.into_uncertain()));
            }
            result => return Err(result),
        };
        let now = context.clock().now();
        if self.doubts == 0 || now.since(self.sent_at) > LONG_TRY {
            (self.doubts, self.first_doubt) = (0, now);
        }
        self.doubts += 1;
        match BACKOFF.is_spent(self.doubts) || now.since(self.first_doubt) > PATIENCE {
            true => Err(Err(error)),
            false => Ok(Step::Pausing(Sleeping::new(
                context,
                BACKOFF.delay(self.doubts),
            ))),
        }
    }
}

struct Repeating<T> {
    tries: Tries,
    step: Step,
    read: Option<Read<T>>,
}

impl<T: 'static> Run for Repeating<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        let next = match &mut self.step {
            Step::Sent(run) => match run.resume(context, signal) {
                Resumed::NotMine => return Resumed::NotMine,
                Resumed::Running => return Resumed::Running,
                Resumed::Done(result) => self.tries.judge(context, result),
            },
            Step::Pausing(pause) if signal.leaf == pause.timer.leaf => self.tries.send(context),
            Step::Pausing(_) => return Resumed::NotMine,
        };
        match next {
            Ok(step) => {
                self.step = step;
                Resumed::Running
            }
            Err(result) => Resumed::Done(finish(
                context,
                self.read.take().expect(CALLED_ONCE),
                result,
            )),
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        match &self.step {
            Step::Sent(run) => run.list_waits(waits),
            Step::Pausing(pause) => pause.list_waits(waits),
        }
    }
}
