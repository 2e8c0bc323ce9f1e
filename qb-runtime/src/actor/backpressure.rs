//! Sends that feel overload, for producers outside the engine.

use std::any::type_name;
use std::error::Error;
use std::task::{Poll, Waker};
use std::{fmt, future, thread};

use super::addr::Addr;
use super::recipient::{Recipient, Target};
use super::traits::{Actor, Event, Handles};
use crate::outcome::{ActorId, short_name};
use crate::scheduler::{Admission, Closed, Current, Demand, Port, Sending, Shared, Sink};
use crate::sys::Parker;

/// An event that was not sent, and why.
#[derive(Clone, PartialEq, Eq)]
pub struct SendError<E> {
    event: E,
    kind: SendErrorKind,
}

/// Why an event was handed back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SendErrorKind {
    /// The actor or its core has too much waiting.
    Overloaded,
    /// The engine is shutting down or has stopped. An event for an actor that has stopped is a dead letter instead.
    Gone,
    /// `send_blocking` would have had to wait on a thread that runs actors, or an async handler awaited `send_async` to
    /// its own actor, which is full.
    WouldDeadlock,
}

impl<E> SendError<E> {
    pub(crate) fn new(event: E, kind: SendErrorKind) -> Self {
        Self { event, kind }
    }

    /// Why the event was not sent.
    pub fn kind(&self) -> SendErrorKind {
        self.kind
    }

    /// The event.
    pub fn into_inner(self) -> E {
        self.event
    }
}

impl<E> fmt::Display for SendError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.kind {
            SendErrorKind::Overloaded => {
                "the actor is overloaded; try later, or wait with `send_blocking` or `send_async`"
            }
            SendErrorKind::Gone => "the actor's engine is shutting down or has stopped",
            SendErrorKind::WouldDeadlock => {
                "the actor is overloaded, and waiting here would deadlock: on a thread that runs actors use `send_async`, and in the actor's own handler call the method directly"
            }
        };
        write!(f, "{} was not sent: {why}", short_name(type_name::<E>()))
    }
}

impl<E> fmt::Debug for SendError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SendError({self})")
    }
}

impl<E> Error for SendError<E> {}

/// Whether this thread runs a core, or the simulator that `actor` lives in.
pub fn would_deadlock_waiting_for(actor: ActorId) -> bool {
    let simulation = || Shared::of(actor)?.0.simulation.clone();
    Current::is_entered()
        || simulation().is_some_and(|executor| executor.thread.id() == thread::current().id())
}

fn demand(sink: Sink) -> Demand {
    Demand {
        sink,
        needs_capacity: true,
    }
}

/// The target to put on the event, and what makes a shutdown wait for it.
type Admitted = Result<(ActorId, Sending), SendErrorKind>;

/// A task's events wait in its own core's queue and lanes, which no pass has measured since it began to run.
fn overloaded_own_core() -> Option<ActorId> {
    Current::with(|core| {
        let core = core.filter(|core| core.is_in_task())?;
        core.update_overload();
        core.is_overloaded().then(|| core.port().own_id())
    })
}

pub fn admit(sink: Sink, can_wait: bool) -> Admitted {
    if overloaded_own_core().is_some() {
        return Err(SendErrorKind::Overloaded);
    }
    let port = Port::of(sink.actor);
    let sending = port.senders.begin();
    let admitted = port.inbox.try_admit(demand(sink), can_wait).map_err(gone)?;
    Ok((admitted.ok_or(SendErrorKind::Overloaded)?, sending))
}

fn poll_admit(target: ActorId, admission: &mut Admission, waker: &Waker) -> Poll<Admitted> {
    let sending = Port::of(target).senders.begin();
    let polled = admission.poll(waker).map_err(gone);
    polled.map_ok(|target| (target, sending))
}

pub fn admit_blocking(sink: Sink) -> Admitted {
    let target = sink.actor;
    match admit(sink, !Current::is_entered()) {
        Err(SendErrorKind::Overloaded) if would_deadlock_waiting_for(target) => {
            Err(SendErrorKind::WouldDeadlock)
        }
        Err(SendErrorKind::Overloaded) => {
            let (parker, mut admission) = (Parker::new(), Admission::new(demand(sink)));
            loop {
                match poll_admit(target, &mut admission, &parker.waker) {
                    Poll::Ready(admitted) => return admitted,
                    Poll::Pending => parker.park(None),
                }
            }
        }
        decided => decided,
    }
}

/// `is_target` says whether the event is for that actor.
pub async fn admit_async(sink: Sink, is_target: impl Fn(ActorId) -> bool) -> Admitted {
    let target = sink.actor;
    if let Some(own_core) = overloaded_own_core() {
        let mut admission = Admission::new(demand(own_core.into()));
        future::poll_fn(|context| admission.poll(context.waker()))
            .await
            .map_err(gone)?;
    }
    let mut admission = Admission::new(demand(sink));
    future::poll_fn(|context| {
        let (must_yield, awaiting) = Current::with(|core| {
            core.map_or((false, None), |core| {
                (
                    core.turn().must_yield(core.is_in_task()),
                    core.turn().polling_actor(),
                )
            })
        });
        if must_yield {
            context.waker().wake_by_ref();
            Poll::Pending
        } else if awaiting.is_some_and(&is_target) {
            // The actor takes no event until this handler ends, so no place can become free.
            let port = Port::of(target);
            let admitted = port.inbox.try_admit_own(demand(sink)).map_err(gone)?;
            let target = admitted.ok_or(SendErrorKind::WouldDeadlock)?;
            Poll::Ready(Ok((target, port.senders.begin())))
        } else {
            poll_admit(target, &mut admission, context.waker())
        }
    })
    .await
}

fn gone(_: Closed) -> SendErrorKind {
    SendErrorKind::Gone
}

pub fn send_if<E>(admitted: Admitted, to: &impl Target<E>, event: E) -> Result<(), SendError<E>> {
    match admitted {
        Ok((target, sending)) => {
            sending.finish(|| Target::tell(to, target, event));
            Ok(())
        }
        Err(kind) => Err(SendError { event, kind }),
    }
}

impl<A: Actor> Addr<A> {
    /// Sends the event unless the actor or its core is overloaded.
    ///
    /// # Errors
    /// Hands the event back under overload, and once the engine is shutting down.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let slot = engine.reserve::<Counter>().capacity(1); // not started, so its events wait
    /// assert!(slot.addr().try_send(Add(1)).is_ok());
    /// let Add(refused) = slot.addr().try_send(Add(2)).unwrap_err().into_inner();
    /// assert_eq!(refused, 2);
    #[doc = end_example!()]
    pub fn try_send<E: Event>(self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        send_if(admit(self.id().into(), false), &self, event)
    }

    /// Sends the event, first blocking this thread for as long as the actor or its core is overloaded.
    ///
    /// # Errors
    /// Hands the event back once the engine is shutting down, and where it would have to block a core.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// for _ in 0..10_000 {
    ///     counter.send_blocking(Add(1))?;
    /// }
    /// assert_eq!(counter.ask(Get).wait()?, 10_000);
    #[doc = end_example!()]
    pub fn send_blocking<E: Event>(self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        send_if(admit_blocking(self.id().into()), &self, event)
    }

    /// Sends the event, first suspending this task for as long as the actor or its core is overloaded.
    ///
    /// Producers that wait are served in order of arrival. If the future is dropped early, the event is dropped unsent.
    ///
    /// # Errors
    /// Hands the event back once the engine is shutting down, and if an async handler would wait for its own actor.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let producer = async move { counter.send_async(Add(5)).await };
    /// ask::future(producer).wait()??;
    /// assert_eq!(counter.ask(Get).wait()?, 5);
    #[doc = end_example!()]
    pub async fn send_async<E: Event>(self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        send_if(
            admit_async(self.id().into(), |actor| actor == self.id()).await,
            &self,
            event,
        )
    }
}

impl<E> Recipient<E> {
    /// Sends the event unless the actor or its core is overloaded.
    ///
    /// # Errors
    /// As [`Addr::try_send`].
    pub fn try_send(self, event: E) -> Result<(), SendError<E>> {
        send_if(admit(self.id().into(), false), &self, event)
    }

    /// Sends the event, blocking this thread under overload.
    ///
    /// # Errors
    /// As [`Addr::send_blocking`].
    pub fn send_blocking(self, event: E) -> Result<(), SendError<E>> {
        send_if(admit_blocking(self.id().into()), &self, event)
    }

    /// Sends the event, suspending this task under overload.
    ///
    /// # Errors
    /// As [`Addr::send_async`].
    pub async fn send_async(self, event: E) -> Result<(), SendError<E>> {
        send_if(
            admit_async(self.id().into(), |actor| actor == self.id()).await,
            &self,
            event,
        )
    }
}
