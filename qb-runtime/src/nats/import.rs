//! The local actor that stands for a subject.

use std::marker::PhantomData;
use std::sync::Arc;

use async_nats::{Message, StatusCode, Subject};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;

use super::link::{BUFFER_MIB, CLOSED, Link, Outgoing};
use super::open_asks::Silence;
use super::wire::{self, WireError};
use crate::actor::{Event, EventEntry, Handlers, Handles, Turn};
use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Class, Info, Rejection, Route};

pub struct Import<E> {
    subject: Result<Subject, String>,
    link: Arc<Link>,
    outbox: UnboundedSender<Outgoing>,
    event: PhantomData<fn(E)>,
}

impl<E: Serialize> Import<E> {
    pub fn new(subject: &str, link: Arc<Link>, outbox: UnboundedSender<Outgoing>) -> Self {
        Self {
            subject: wire::subject(subject),
            link,
            outbox,
            event: PhantomData,
        }
    }

    fn admit(&self, event: &E) -> Result<(&Subject, Outgoing), AskError> {
        let refused =
            |why| AskError::explained(AskErrorKind::Refused, format!("was refused: {why}"));
        let subject = self.subject.as_ref().map_err(|why| refused(why.clone()))?;
        if self.link.is_closed() {
            return Err(silent(subject, Silence::Closed));
        }
        let payload = wire::encode(event, self.link.client.max_payload())
            .map_err(|why| refused(format!("it {why}")))?;
        let outgoing = self.link.admit(subject, payload).ok_or_else(|| {
            let why = format!("was turned away: the bridge's buffer of {BUFFER_MIB} MiB is full");
            AskError::explained(AskErrorKind::Overloaded, why)
        })?;
        Ok((subject, outgoing))
    }
}

#[diagnostic::do_not_recommend]
impl<E: Event<Reply: DeserializeOwned> + Serialize> Handlers for Import<E> {
    const DECLARED: (Option<&'static str>, Option<usize>) = (Some("NATS"), None);
    const EVENTS: &'static [EventEntry<Self>] = &[EventEntry::of::<E>()];
}

#[diagnostic::do_not_recommend]
impl<E: Event<Reply: DeserializeOwned> + Serialize> Handles<E> for Import<E> {
    fn handle(&mut self, event: E, turn: &mut Turn<Self, E::Reply>) {
        let (ctx, reply) = turn.split();
        let import = ctx.id();
        let (subject, mut outgoing) = match self.admit(&event) {
            Ok(admitted) => admitted,
            Err(error) => {
                let reason = match error.kind() {
                    AskErrorKind::Overloaded => DeadLetterReason::Overloaded,
                    AskErrorKind::Gone => DeadLetterReason::Gone,
                    _ => {
                        tracing::warn!(target: "qb", %error, "an event cannot go to NATS");
                        DeadLetterReason::Failed
                    }
                };
                let route = Route {
                    target: import,
                    sender: ctx.sender(),
                };
                Rejection::because(reason).dead_letter(
                    route,
                    &const { Info::of::<E>(Class::Event) },
                    Box::new(event),
                );
                return reply.fail(error);
            }
        };
        if reply.is_awaited() {
            let subject = subject.clone();
            self.link.expect_reply(&mut outgoing, move |message| {
                reply
                    .into_reply_to()
                    .send(read_reply::<E::Reply>(message, &subject, import));
            });
        }
        if self.outbox.send(outgoing).is_err() {
            tracing::warn!(target: "qb", %subject, error = CLOSED, "an event for NATS is lost");
        }
    }
}

fn read_reply<T: DeserializeOwned>(
    reply: Result<Message, Silence>,
    subject: &str,
    import: ActorId,
) -> Result<T, AskError> {
    let reply = reply.map_err(|silence| silent(subject, silence))?;
    if reply.status == Some(StatusCode::NO_RESPONDERS) {
        return Err(AskError::explained(
            AskErrorKind::Gone,
            format!("has no answer from {subject:?}: nothing serves that subject"),
        ));
    }
    if let Some(error) = WireError::read(&reply) {
        return Err(error.into_ask_error(subject, import));
    }
    wire::decode(&reply.payload).map_err(|why| {
        AskError::explained(
            AskErrorKind::Failed,
            format!("failed: the reply from {subject:?} {why}"),
        )
    })
}

fn silent(subject: &str, silence: Silence) -> AskError {
    match silence {
        Silence::TimedOut(limit) => AskError::explained(
            AskErrorKind::TimedOut,
            format!("has no answer from {subject:?} within {limit:?}"),
        ),
        Silence::Closed => AskError::explained(
            AskErrorKind::Gone,
            format!("has no answer from {subject:?}: {CLOSED}"),
        ),
    }
}
