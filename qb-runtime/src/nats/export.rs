//! Serves a subject for a local actor.
//!
//! This runs on the bridge's thread and not as an actor, so that a core's death is reported to remote askers too.

use std::any::TypeId;
use std::future;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use async_nats::{Message, Subject, Subscriber};
use futures_util::{FutureExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, watch};

use super::link::Link;
use super::wire::{self, WireError};
use crate::actor::{Event, NoReply, Recipient};
use crate::ask;
use crate::outcome::{ActorId, AskErrorKind};
use crate::scheduler::{Denied, Port};

const MAX_UNANSWERED: u32 = 16_384;

type Answer = Result<Vec<u8>, WireError>;

pub struct Export<E: 'static> {
    link: Arc<Link>,
    target: Recipient<E>,
    /// One permit per request that may still be taken on.
    openings: Arc<Semaphore>,
}

impl<E: Event<Reply: Serialize> + DeserializeOwned> Export<E> {
    pub fn new(link: Arc<Link>, target: Recipient<E>) -> Self {
        Self {
            link,
            target,
            openings: Arc::new(Semaphore::new(MAX_UNANSWERED as usize)),
        }
    }

    /// Serves until the actor ends or the bridge closes, and then answers what it has taken on.
    ///
    /// The bridge waits for `closing` to be dropped.
    pub async fn serve(self, mut messages: Subscriber, mut closing: watch::Receiver<bool>) {
        let actor = self.target.id();
        let mut ended = pin!(async {
            tokio::select! {
                _ = ask::stopped(actor).into_future() => {}
                _ = closing.wait_for(|closing| *closing) => {}
            }
        });
        let mut is_subscribed = true;
        loop {
            tokio::select! {
                message = messages.next() => match message {
                    Some(message) => self.accept(message).await,
                    None => break,
                },
                () = &mut ended, if is_subscribed => {
                    is_subscribed = false;
                    // What has arrived already still comes out of `messages`. An error means that it is closed anyway.
                    _ = messages.unsubscribe().await;
                }
            }
        }
        _ = self.openings.acquire_many(MAX_UNANSWERED).await;
    }

    async fn accept(&self, message: Message) {
        let event = match wire::decode::<E>(&message.payload) {
            Ok(event) => event,
            Err(why) => {
                let error = WireError::new(AskErrorKind::Refused, &format!("the payload {why}"));
                tracing::warn!(target: "qb", subject = %message.subject, error = ?error.message(), "a message from NATS is refused");
                if let Some(asker) = message.reply {
                    respond(&self.link, asker, Err(error)).await;
                }
                return;
            }
        };
        match message.reply {
            Some(asker) if TypeId::of::<E::Reply>() != TypeId::of::<NoReply>() => {
                self.ask(event, asker).await
            }
            Some(asker) => respond(&self.link, asker, self.send(event).await).await,
            None => drop(self.send(event).await),
        }
    }

    async fn send(&self, event: E) -> Answer {
        let Err(error) = self.target.send_async(event).await else {
            return Ok(b"null".to_vec());
        };
        let refusal = WireError::new(AskErrorKind::Gone, &error.to_string());
        // The engine is closed, so this makes a dead letter of it.
        self.target.send(error.into_inner());
        Err(refusal)
    }

    async fn ask(&self, request: E, asker: Subject) {
        let Ok(opening) = Arc::clone(&self.openings).try_acquire_owned() else {
            let why = format!("the exporter has {MAX_UNANSWERED} unanswered requests");
            return respond(
                &self.link,
                asker,
                Err(WireError::new(AskErrorKind::Overloaded, &why)),
            )
            .await;
        };
        relief(self.target.id()).await;
        let mut reply = Box::pin(ask::call(self.target, request).into_future());
        // The first poll sends the request, which must happen before the next message is looked at.
        let at_once = reply.as_mut().now_or_never();
        let link = Arc::clone(&self.link);
        tokio::spawn(async move {
            let outcome = match (at_once, link.client.timeout()) {
                (Some(outcome), _) => Ok(outcome),
                (None, None) => Ok(reply.await),
                (None, Some(limit)) => tokio::time::timeout(limit, reply).await.map_err(|_| limit),
            };
            let answer = match outcome {
                Ok(Ok(value)) => wire::encode(&value, link.client.max_payload()).map_err(|why| {
                    WireError::new(AskErrorKind::Failed, &format!("the reply {why}"))
                }),
                Ok(Err(error)) => Err(error.into()),
                Err(limit) => Err(WireError::new(
                    AskErrorKind::TimedOut,
                    &format!("the exported actor did not answer within {limit:?}"),
                )),
            };
            respond(&link, asker, answer).await;
            drop(opening);
        });
    }
}

/// Waits, as any outside producer does, while the actor's core is overloaded or its backlog is long.
async fn relief(actor: ActorId) {
    future::poll_fn(|context| {
        match Port::of(actor)
            .inbox
            .admit(actor, Some(context.waker().clone()), || Some(actor))
        {
            Err(Denied::Overloaded) => Poll::Pending,
            _ => Poll::Ready(()),
        }
    })
    .await;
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
