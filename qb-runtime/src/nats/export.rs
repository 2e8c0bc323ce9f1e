//! Serves a subject for a local actor.
//!
//! This runs on the bridge's thread and not as an actor, so that a core's death is reported to remote askers too.

use std::any::TypeId;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use async_nats::Subject;
use futures_util::future::{Either, join};
use futures_util::{FutureExt, StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, oneshot};

use super::intake::{Incoming, Intake, Subscriptions};
use super::link::CLOSED;
use super::pace::{self, Pace};
use super::wire::{self, WireError};
use crate::actor::{Event, NoReply, Target};
use crate::ask::{self, Ask};
use crate::outcome::AskErrorKind;
use crate::scheduler::Demand;

const MAX_UNANSWERED: usize = 16_384;

pub struct Export<E, D> {
    intake: Intake,
    target: D,
    /// One permit per request that may still be accepted.
    permits: Semaphore,
    event: PhantomData<fn(E)>,
}

impl<E: Event<Reply: Serialize> + DeserializeOwned, D: Target<E>> Export<E, D> {
    pub fn new(intake: Intake, target: D) -> Self {
        Self {
            intake,
            target,
            permits: Semaphore::new(MAX_UNANSWERED),
            event: PhantomData,
        }
    }

    /// Serves until the actor ends, `stop` is sent or the bridge leaves, and then answers all that it has received.
    pub async fn serve(self, subscriptions: Subscriptions, stop: oneshot::Receiver<()>) {
        let actor = D::id(&self.target);
        let must_leave = async move {
            tokio::select! {
                _ = ask::stopped(actor).into_future() => {}
                Ok(()) = stop => {}
            }
        };
        let this = &self;
        let requests = stream::unfold(Pace::default(), |mut pace| async move {
            loop {
                if let Some(answering) = this.accept(this.intake.pop().await?, &mut pace).await {
                    return Some((answering, pace));
                }
            }
        });
        // All answers share this task, because waking a task from a core costs a system call.
        let answer = requests.for_each_concurrent(None, |answering| {
            // A reply's `Drop` may panic. The panic hook tells of it, and the other requests go on.
            AssertUnwindSafe(answering).catch_unwind().map(drop)
        });
        join(self.intake.fill(subscriptions, must_leave), answer.boxed()).await;
        self.intake.link.flush().await;
    }

    /// Hands the event to the actor. Returns the rest of the work if its reply is to be awaited.
    async fn accept<'a>(
        &'a self,
        message: Incoming,
        pace: &mut Pace,
    ) -> Option<impl Future<Output = ()> + Send + use<'a, E, D>> {
        let Incoming {
            payload,
            asker,
            deadline,
            trace,
        } = message;
        let (link, target) = (&*self.intake.link, D::id(&self.target));
        let event = match wire::decode::<E>(&payload) {
            Ok(event) => event,
            Err(why) => {
                self.intake
                    .refuse(asker, AskErrorKind::Refused, &format!("the payload {why}"))
                    .await;
                return None;
            }
        };
        let is_request = asker.is_some() && TypeId::of::<E::Reply>() != TypeId::of::<NoReply>();
        let permit = is_request.then(|| self.permits.try_acquire()).transpose();
        let Ok(permit) = permit else {
            let why = format!("the exporter has {MAX_UNANSWERED} unanswered requests");
            self.intake
                .refuse(asker, AskErrorKind::Overloaded, &why)
                .await;
            return None;
        };
        let room = async {
            pace.keep(&[target], payload.len()).await;
            // An actor at its capacity turns a request away, and its asker hears of that.
            pace::admit(Demand {
                sink: target.into(),
                needs_capacity: !is_request,
            })
            .await
        };
        match (link.unless_flushing(room).await, asker, permit) {
            (None, asker, _) => {
                self.intake
                    .refuse(asker, AskErrorKind::Unavailable, CLOSED)
                    .await
            }
            // If the engine is closed, the request fails as `Gone`.
            (Some(_), Some(asker), Some(permit)) => {
                link.counters.add_received();
                let answering = self
                    .intake
                    .in_trace(trace.as_deref(), || self.ask(event, asker, deadline));
                return Some(answering.map(|()| drop(permit)));
            }
            (Some(Ok(admitted)), asker, _) => {
                link.counters.add_received();
                self.intake
                    .in_trace(trace.as_deref(), || D::tell(&self.target, admitted, event));
                link.respond(asker?, Ok(b"null".to_vec())).await;
            }
            (Some(Err(_)), asker, _) => {
                // The engine is closed, so this makes a dead letter of it.
                D::tell(&self.target, target, event);
                self.intake
                    .refuse(asker, AskErrorKind::Gone, "the actor's engine has stopped")
                    .await;
            }
        }
        None
    }

    /// Sends the request at once, and so before the next message is looked at.
    fn ask(
        &self,
        request: E,
        asker: Subject,
        deadline: Option<Instant>,
    ) -> impl Future<Output = ()> + Send {
        let (link, call) = (&*self.intake.link, ask::call(self.target.clone(), request));
        let mut reply = Box::pin(match deadline {
            None => Either::Left(call.into_future()),
            Some(deadline) => Either::Right(
                call.deadline(deadline.saturating_duration_since(Instant::now()))
                    .into_future(),
            ),
        });
        let at_once = reply.as_mut().now_or_never();
        async move {
            let outcome = match (at_once, link.client.timeout()) {
                (Some(outcome), _) => Ok(Some(outcome)),
                (None, None) => Ok(link.unless_flushing(reply).await),
                (None, Some(limit)) => tokio::time::timeout(limit, link.unless_flushing(reply))
                    .await
                    .map_err(|_| limit),
            };
            let answer = match outcome {
                // It is dropped after the response, since its `Drop` may panic.
                Ok(Some(Ok(ref value))) => {
                    wire::encode(value, link.client.max_payload()).map_err(|why| {
                        let why = format!("the reply {why}");
                        link.counters.add_dropped(1, &self.intake.subject, &why);
                        // The handler has run, so the asker must not take this for a failure that changed nothing.
                        let why = format!("it was handled, but {why}");
                        WireError::new(AskErrorKind::Uncertain, &why)
                    })
                }
                Ok(Some(Err(error))) => Err(error.into()),
                Ok(None) => Err(WireError::new(
                    AskErrorKind::Uncertain,
                    "the bridge closed before the exported actor answered",
                )),
                Err(limit) => Err(WireError::new(
                    AskErrorKind::TimedOut,
                    &format!("the exported actor did not answer within {limit:?}"),
                )),
            };
            link.respond(asker, answer).await;
        }
    }
}
