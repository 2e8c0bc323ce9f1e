//! Serves a subject for a local actor.
//!
//! This runs on the bridge's thread and not as an actor, so that a core's death is reported to remote askers too.

use std::any::TypeId;
use std::future;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use async_nats::{Message, Subject, Subscriber};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, watch};

use super::link::Link;
use super::wire::{self, WireError};
use crate::actor::{Event, NoReply, Recipient};
use crate::ask;
use crate::outcome::{ActorId, AskErrorKind};
use crate::scheduler::{Admission, Demand};

const MAX_UNANSWERED: usize = 16_384;

type Answer = Result<Vec<u8>, WireError>;

pub struct Export<E: 'static> {
    link: Arc<Link>,
    target: Recipient<E>,
    /// One permit per request that may still be taken on.
    openings: Semaphore,
}

impl<E: Event<Reply: Serialize> + DeserializeOwned> Export<E> {
    pub fn new(link: Arc<Link>, target: Recipient<E>) -> Self {
        Self {
            link,
            target,
            openings: Semaphore::new(MAX_UNANSWERED),
        }
    }

    /// Serves until the actor ends or the bridge closes, and then answers what it has taken on.
    ///
    /// The bridge waits for `closing` to be dropped.
    pub async fn serve(self, messages: Subscriber, mut closing: watch::Receiver<bool>) {
        let actor = self.target.id();
        let ended = pin!(async {
            tokio::select! {
                _ = ask::stopped(actor).into_future() => {}
                _ = closing.wait_for(|closing| *closing) => {}
            }
        });
        // All answers share this task, because waking a task from a core costs a system call.
        until(ended, messages)
            .filter_map(|message| self.accept(message))
            .for_each_concurrent(None, |answering| {
                // A reply's `Drop` may panic. The panic hook tells of it, and the other requests go on.
                AssertUnwindSafe(answering).catch_unwind().map(drop)
            })
            .await;
    }

    /// Hands the event to the actor. Returns the rest of the work if its reply is to be awaited.
    async fn accept(&self, message: Message) -> Option<impl Future<Output = ()>> {
        let answer = match wire::decode::<E>(&message.payload) {
            Ok(event) => match message.reply {
                Some(asker) if TypeId::of::<E::Reply>() != TypeId::of::<NoReply>() => {
                    return self.ask(event, asker).await;
                }
                _ => self.send(event).await,
            },
            Err(why) => {
                let error = WireError::new(AskErrorKind::Refused, &format!("the payload {why}"));
                tracing::warn!(target: "qb", subject = %message.subject, error = ?error.message(), "a message from NATS is refused");
                Err(error)
            }
        };
        respond(&self.link, message.reply?, answer).await;
        None
    }

    async fn send(&self, event: E) -> Answer {
        let Err(error) = self.target.send_async(event).await else {
            return Ok(b"null".to_vec());
        };
        let rejection = WireError::new(AskErrorKind::Gone, &error.to_string());
        // The engine is closed, so this makes a dead letter of it.
        self.target.send(error.into_inner());
        Err(rejection)
    }

    async fn ask(&self, request: E, asker: Subject) -> Option<impl Future<Output = ()>> {
        let link = &*self.link;
        let Ok(opening) = self.openings.try_acquire() else {
            let why = format!("the exporter has {MAX_UNANSWERED} unanswered requests");
            let rejection = WireError::new(AskErrorKind::Overloaded, &why);
            respond(link, asker, Err(rejection)).await;
            return None;
        };
        relief(self.target.id()).await;
        let mut reply = Box::pin(ask::call(self.target, request).into_future());
        // The first poll sends the request, which must happen before the next message is looked at.
        let at_once = reply.as_mut().now_or_never();
        Some(async move {
            let outcome = match (at_once, link.client.timeout()) {
                (Some(outcome), _) => Ok(outcome),
                (None, None) => Ok(reply.await),
                (None, Some(limit)) => tokio::time::timeout(limit, reply).await.map_err(|_| limit),
            };
            let answer = match outcome {
                // It is dropped after the response, since its `Drop` may panic.
                Ok(Ok(ref value)) => {
                    wire::encode(value, link.client.max_payload()).map_err(|why| {
                        WireError::new(AskErrorKind::Failed, &format!("the reply {why}"))
                    })
                }
                Ok(Err(error)) => Err(error.into()),
                Err(limit) => Err(WireError::new(
                    AskErrorKind::TimedOut,
                    &format!("the exported actor did not answer within {limit:?}"),
                )),
            };
            respond(link, asker, answer).await;
            drop(opening);
        })
    }
}

/// The messages that arrive before `ended`, which then ends the subscription.
fn until(ended: impl Future + Unpin, messages: Subscriber) -> impl Stream<Item = Message> {
    stream::unfold(
        (ended.map(drop).fuse(), messages),
        |(mut ended, mut messages)| async move {
            loop {
                tokio::select! {
                    message = messages.next() => return Some((message?, (ended, messages))),
                    // What has arrived already still comes out of `messages`. An error means that it is closed anyway.
                    () = &mut ended => drop(messages.unsubscribe().await),
                }
            }
        },
    )
}

/// Waits, as any outside producer does, while the actor's core is overloaded or its backlog is long.
async fn relief(actor: ActorId) {
    let mut admission = Admission::new(Demand {
        target: actor,
        needs_capacity: false,
    });
    // If the engine is closed, the request that follows fails as `Gone`.
    _ = future::poll_fn(|context| admission.poll(context.waker())).await;
}

async fn respond(link: &Link, asker: Subject, answer: Answer) {
    let published = match answer {
        Ok(json) => link.client.publish(asker, json.into()).await,
        Err(error) => {
            let (headers, details) = error.write(link.client.max_payload());
            link.client
                .publish_with_headers(asker, headers, details.into())
                .await
        }
    };
    if let Err(error) = published {
        tracing::warn!(target: "qb", %error, "a reply for NATS is lost");
    }
}
