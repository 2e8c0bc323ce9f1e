//! The local actor that stands for a subject.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_nats::{Message, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::buffer::{BUFFER_MIB, Reservation};
use super::credit::Credit;
use super::link::{CLOSED, Link};
use super::open_asks::{Asker, NoAnswer};
use super::outbox::{Outbox, Outgoing};
use super::wire::{self, WireError};
use crate::actor::{Ctx, Event, EventEntry, Handlers, Handles, NoReply, Reply, Turn};
use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Class, Info, Rejection, Route, trace_context};

/// Subscribes a starting import to a topic, and returns the topic's entry on its core.
pub type Subscribe<E> = Box<dyn FnOnce(&mut Ctx<Import<E>>) -> Option<ActorId> + Send>;

pub struct Import<E> {
    link: Arc<Link>,
    /// Or else what is wrong with the subject.
    outbox: Result<Arc<Outbox>, String>,
    credit: Credit,
    subscribe: Option<Subscribe<E>>,
}

impl<E: Serialize> Import<E> {
    pub fn new(
        id: ActorId,
        link: Arc<Link>,
        outbox: Result<Arc<Outbox>, String>,
        subscribe: Option<Subscribe<E>>,
    ) -> Self {
        Self {
            link,
            outbox,
            credit: Credit::new(id),
            subscribe,
        }
    }

    fn encode(&self, event: &E) -> Result<(Arc<Outbox>, Vec<u8>, Reservation), AskError> {
        let refused =
            |why| AskError::explained(AskErrorKind::Refused, format!("was refused: {why}"));
        let outbox = self.outbox.as_ref().map_err(|why| refused(why.clone()))?;
        if self.link.is_closed() {
            return Err(unanswered(&outbox.subject, NoAnswer::Closed));
        } else if let Some(why) = outbox.known_refusal() {
            return Err(refused(why));
        }
        let payload = wire::encode(event, self.link.client.max_payload())
            .map_err(|why| refused(format!("it {why}")))?;
        let reservation = self
            .link
            .buffer
            .reserve(wire::cost(payload.len()))
            .ok_or_else(|| {
                let why =
                    format!("was turned away: the bridge's buffer of {BUFFER_MIB} MiB is full");
                AskError::explained(AskErrorKind::Overloaded, why)
            })?;
        Ok((Arc::clone(outbox), payload, reservation))
    }
}

impl<E> Drop for Import<E> {
    fn drop(&mut self) {
        if let Ok(outbox) = &self.outbox {
            outbox.close();
        }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Event<Reply: DeserializeOwned> + Serialize> Handlers for Import<E> {
    const DECLARED: (Option<&'static str>, Option<usize>) = (Some("NATS"), None);
    const EVENTS: &'static [EventEntry<Self>] = &[EventEntry::of::<E>()];
    const ON_START: Option<fn(&mut Self, &mut Turn<Self, NoReply>)> = Some(|import, turn| {
        if let (Some(subscribe), Ok(outbox)) = (import.subscribe.take(), &import.outbox)
            && let Some(entry) = subscribe(turn.ctx())
        {
            outbox.set_gate(entry);
            import.credit = Credit::new(entry);
        }
    });
}

#[diagnostic::do_not_recommend]
impl<E: Event<Reply: DeserializeOwned> + Serialize> Handles<E> for Import<E> {
    type Answer = crate::actor::AtOnce;

    fn handle(&mut self, event: E, turn: &mut Turn<Self, E::Reply>) {
        let (reply, ctx) = (turn.reply(), turn.ctx());
        let encoded = self.encode(&event);
        if !reply.is_awaited() {
            // An event that is refused may be of any size.
            self.credit.add_handled(
                encoded
                    .as_ref()
                    .map_or(BUFFER_MIB << 20, |(_, payload, _)| payload.len()),
            );
        }
        let (outbox, payload, reservation) = match encoded {
            Ok(encoded) => encoded,
            Err(error) => {
                let subject = self.outbox.as_ref().map_or("", |outbox| &outbox.subject);
                self.link.counters.add_dropped(1, subject, &error);
                let reason = match error.kind() {
                    AskErrorKind::Overloaded => DeadLetterReason::Overloaded,
                    AskErrorKind::Gone => DeadLetterReason::Gone,
                    _ => DeadLetterReason::Failed,
                };
                let route = Route {
                    target: ctx.id(),
                    sender: ctx.sender(),
                };
                Rejection::because(reason).dead_letter(
                    route,
                    &const { Info::of::<E>(Class::Event) },
                    Box::new(event),
                );
                return reply.into_reply_to().fail(error.without_effect());
            }
        };
        let reservation = Arc::new(reservation);
        let deadline = reply
            .time_left()
            .and_then(|left| Instant::now().checked_add(left));
        let trace = trace_context::capture();
        let token = reply.is_awaited().then(|| {
            self.link.asks.open(Box::new(RemoteAsk {
                reply,
                import: ctx.id(),
                outbox: Arc::clone(&outbox),
                reservation: Arc::clone(&reservation),
                repeat: self.link.is_clustered().then(|| Repeat {
                    link: Arc::downgrade(&self.link),
                    payload: payload.clone(),
                    deadline,
                    trace: trace.clone(),
                    until: Instant::now() + PROPAGATION,
                }),
            }))
        });
        if !outbox.push(Outgoing {
            payload,
            token,
            deadline,
            trace,
            connects: self.link.connects(),
            reservation,
        }) {
            self.link.counters.add_dropped(1, &outbox.subject, CLOSED);
        }
    }
}

struct RemoteAsk<T> {
    reply: Reply<T>,
    import: ActorId,
    outbox: Arc<Outbox>,
    /// It is freed after the reply is sent, so a shutdown waits until then.
    reservation: Arc<Reservation>,
    repeat: Option<Repeat>,
}

/// How long one server of several may take to hear of another's new subscription.
const PROPAGATION: Duration = Duration::from_millis(500);

/// What it takes to send a request again, after the server has said that nobody got it.
struct Repeat {
    link: Weak<Link>,
    payload: Vec<u8>,
    deadline: Option<Instant>,
    trace: Option<Arc<str>>,
    until: Instant,
}

impl<T: DeserializeOwned + Send + 'static> Asker for RemoteAsk<T> {
    fn has_given_up(&self) -> bool {
        self.reply.is_closed()
    }

    fn settle(self: Box<Self>, outcome: Result<Message, NoAnswer>) {
        if outcome
            .as_ref()
            .is_ok_and(|reply| reply.status == Some(StatusCode::NO_RESPONDERS))
            && let Some(repeat) = self
                .repeat
                .as_ref()
                .filter(|repeat| Instant::now() < repeat.until)
            && let Some(link) = repeat.link.upgrade()
        {
            let (outbox, connects) = (Arc::clone(&self.outbox), link.connects());
            let (payload, deadline, reservation) = (
                repeat.payload.clone(),
                repeat.deadline,
                Arc::clone(&self.reservation),
            );
            let trace = repeat.trace.clone();
            let token = link.asks.open(self);
            return drop(tokio::spawn(async move {
                tokio::time::sleep(PROPAGATION / 20).await;
                if !outbox.push(Outgoing {
                    payload,
                    token: Some(token),
                    deadline,
                    trace,
                    connects,
                    reservation,
                }) && let Some(asker) = link.asks.take(token)
                {
                    asker.settle(Err(NoAnswer::Closed));
                }
            }));
        }
        if outcome.is_ok() {
            self.outbox.note_answer();
        }
        let result = read_reply::<T>(outcome, &self.outbox.subject, self.import);
        self.reply.into_reply_to().send(result);
    }
}

fn read_reply<T: DeserializeOwned>(
    reply: Result<Message, NoAnswer>,
    subject: &str,
    import: ActorId,
) -> Result<T, AskError> {
    let reply = reply.map_err(|why| unanswered(subject, why))?;
    if reply.status == Some(StatusCode::NO_RESPONDERS) {
        return Err(AskError::explained(
            AskErrorKind::Gone,
            format!("has no answer from {subject:?}: nothing serves that subject"),
        )
        .without_effect());
    }
    if let Some(error) = WireError::read(&reply) {
        return Err(error.into_ask_error(subject, import));
    }
    wire::decode(&reply.payload).map_err(|why| {
        AskError::explained(
            AskErrorKind::Uncertain,
            format!("was handled, but the reply from {subject:?} {why}"),
        )
    })
}

fn unanswered(subject: &str, why: NoAnswer) -> AskError {
    match why {
        NoAnswer::TimedOut(limit) => AskError::explained(
            AskErrorKind::TimedOut,
            format!("has no answer from {subject:?} within {limit:?}"),
        ),
        NoAnswer::Refused(why) => {
            AskError::explained(AskErrorKind::Refused, format!("was refused: {why}"))
        }
        NoAnswer::Unsent => AskError::explained(
            AskErrorKind::TimedOut,
            format!("was not sent to {subject:?} in time: the server was away"),
        )
        .without_effect(),
        NoAnswer::RepliesRefused(why) => AskError::explained(
            AskErrorKind::Uncertain,
            format!("was sent to {subject:?}, but no reply can come: {why}"),
        ),
        NoAnswer::Closed => AskError::explained(
            AskErrorKind::Gone,
            format!("has no answer from {subject:?}: {CLOSED}"),
        ),
    }
}
