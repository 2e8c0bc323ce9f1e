//! Sending to a pool as a whole, through its own queue.

use std::future;
use std::task::Poll;

use super::pool::Pool;
use super::queue::Vacancy;
use crate::actor::{
    Actor, Event, Handles, Request, SendError, SendErrorKind, request_record,
    would_deadlock_waiting_for,
};
use crate::ask::{Ask, GroupCall};
use crate::scheduler::{Closed, Current, ReplyTo, Route, Sending};
use crate::sys::Parker;

impl<A: Actor> Pool<A> {
    /// Puts a job in the pool's own queue. Jobs are taken in order, each by the member that is free first.
    ///
    /// It never blocks. Once every member has ended, a job is a [`DeadLetter`](crate::DeadLetter).
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let pool = engine.pool(3, Restart::on_failure(), |_index| Counter(0));
    /// for _ in 0..6 {
    ///     pool.send(Add(1));
    /// }
    /// let handle = engine.handle();
    /// engine.shutdown(); // works the queue off
    /// assert_eq!(handle.stats().handled(), 6);
    #[doc = end_example!()]
    pub fn send<E: Event>(&self, event: E)
    where
        A: Handles<E>,
    {
        let sender = Current::with(|core| core?.turn().actor());
        let job = request_record::<A, E>(event, ReplyTo::Nowhere);
        self.queue().push(sender, job);
    }

    /// An ask for the reply of the member that is free first. Its request waits in the queue of [`send`](Self::send).
    ///
    /// Errors name the first member for the pool, whichever took the request.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let pool = engine.pool(3, Restart::on_failure(), |_index| Counter(7));
    /// assert_eq!(pool.ask(Get).wait()?, 7);
    #[doc = end_example!()]
    pub fn ask<E: Request>(&self, request: E) -> impl Ask<Reply = E::Reply> + use<A, E>
    where
        A: Handles<E>,
    {
        let queue = self.queue().clone();
        GroupCall {
            stand_in: self.members()[0],
            has_others: self.members().len() > 1,
            request,
            send: move |route: Route, request: E, reply: ReplyTo| {
                queue.push(route.sender, request_record::<A, E>(request, reply));
            },
        }
    }

    /// Like [`send`](Self::send), unless the queue is full or other producers wait for room.
    ///
    /// # Errors
    /// Hands the event back in that case, and once the engine is shutting down.
    pub fn try_send<E: Event>(&self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        let mut place = Vacancy::new(self.queue());
        let admitted = or_else(place.poll(None), SendErrorKind::Overloaded);
        self.send_if(admitted, event)
    }

    /// Like [`send`](Self::send), but first blocks this thread until the queue has room.
    ///
    /// # Errors
    /// Hands the event back once the engine is shutting down, and where it would have to block a core.
    pub fn send_blocking<E: Event>(&self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        let mut place = Vacancy::new(self.queue());
        let mut polled = place.poll(None);
        if polled.is_pending() && !would_deadlock_waiting_for(self.members()[0].id()) {
            let parker = Parker::new();
            polled = place.poll(Some(&parker.waker));
            while polled.is_pending() {
                parker.park(None);
                polled = place.poll(Some(&parker.waker));
            }
        }
        self.send_if(or_else(polled, SendErrorKind::WouldDeadlock), event)
    }

    /// Like [`send`](Self::send), but first suspends this task until the queue has room.
    ///
    /// Producers that wait are served in order of arrival. If the future is dropped early, the event is dropped unsent.
    ///
    /// # Errors
    /// Hands the event back once the engine is shutting down, and if a member would wait for its own pool.
    pub async fn send_async<E: Event>(&self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        let mut place = Vacancy::new(self.queue());
        let admitted = future::poll_fn(|context| {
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
                return Poll::Pending;
            }
            let polled = place.poll(Some(context.waker()));
            let is_member = |id| self.members().iter().any(|member| member.id() == id);
            // If every member waited here, no place could become free.
            if polled.is_pending() && !awaiting.is_some_and(is_member) {
                return Poll::Pending;
            }
            Poll::Ready(or_else(polled, SendErrorKind::WouldDeadlock))
        });
        self.send_if(admitted.await, event)
    }

    fn send_if<E: Event>(
        &self,
        admitted: Result<Sending, SendErrorKind>,
        event: E,
    ) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        match admitted {
            Ok(sending) => sending.finish(|| self.send(event)),
            Err(kind) => return Err(SendError::new(event, kind)),
        }
        Ok(())
    }
}

fn or_else(
    polled: Poll<Result<Sending, Closed>>,
    if_full: SendErrorKind,
) -> Result<Sending, SendErrorKind> {
    match polled {
        Poll::Ready(admitted) => admitted.map_err(|Closed| SendErrorKind::Gone),
        Poll::Pending => Err(if_full),
    }
}
