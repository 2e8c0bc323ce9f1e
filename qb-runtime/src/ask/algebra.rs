use std::time::Duration;

use super::awaiting::detach;
use super::boxed::BoxAsk;
use super::breaker::{Breaker, Through};
use super::callback::{ReplyCallback, ReturnsNothing};
use super::chain::{AndAsk, Map, Settled};
use super::deadline::{Deadline, Inheriting, WithoutDeadline};
use super::external::wait_for;
use super::finish::{Callback, OnReply};
use super::job::run_on_core;
use super::plan::{Plan, Sealed};
use super::scope::DeadlineScope;
use super::timeout::Timeout;
use crate::actor::{Ctx, Reply, Target};
use crate::outcome::AskError;
use crate::scheduler::{Core, Current};

/// A description of a request whose answer is a `Reply`. Nothing is sent until it is run.
///
/// Run it with [`wait`](Self::wait), `.await`, [`on_reply`](Self::on_reply), [`reply_to`](Self::reply_to) or
/// [`send_to`](Self::send_to), or return it from a handler. One that is run on a core ends with the actor that ran it.
///
/// In edition 2024, a function of your own that takes a reference and returns an ask needs `impl Ask<..> + use<>`.
/// A handler does not. The trait cannot be implemented by hand.
///
/// # Example
#[doc = with_counter!()]
/// # use std::time::Duration;
/// counter.send(Add(21));
/// let doubled = counter.ask(Get).map(|sum| sum * 2).timeout(Duration::from_secs(60));
/// assert_eq!(doubled.wait()?, 42);
#[doc = end_example!()]
#[must_use = "an ask sends nothing until it is run: return it, or call `.wait()`, `.await`, `.on_reply`, `.reply_to` or `.send_to`"]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an ask",
    note = "`addr.ask(request)` makes one, and so do `ask::ready(value)` and `ask::future(future)`",
    note = "a `#[call]` without a return type is only sent: write `-> ()` to make it an ask"
)]
pub trait Ask:
    IntoFuture<Output = Result<Self::Reply, AskError>, IntoFuture: Send>
    + Sealed
    + Sized
    + Send
    + 'static
{
    /// The type of the answer.
    type Reply: Send + 'static;
    #[doc(hidden)]
    type Plan: Plan<Output = Self::Reply>;

    #[doc(hidden)]
    fn into_plan(self) -> Self::Plan;

    /// Changes the answer.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// assert_eq!(counter.ask(Get).map(|sum| sum.to_string()).wait()?, "0");
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn map<U: Send + 'static, F>(self, change: F) -> Map<Self::Plan, F>
    where
        F: FnOnce(Self::Reply) -> U + Send + 'static,
    {
        Map::new(self.into_plan(), change)
    }

    /// Goes on with another ask, made from the answer to this one.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let other = engine.spawn(Counter(5));
    /// let both = counter.ask(Get).and_ask(move |first| other.ask(Get).map(move |second| (first, second)));
    /// assert_eq!(both.wait()?, (0, 5));
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn and_ask<B: Ask, F>(self, next: F) -> AndAsk<Self::Plan, F>
    where
        F: FnOnce(Self::Reply) -> B + Send + 'static,
    {
        AndAsk::new(self.into_plan(), next)
    }

    /// Fails as `TimedOut`, naming what is still missing, unless the answer comes within `limit` of the start.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// let slow = ask::sleep(Duration::from_secs(60)).timeout(Duration::from_millis(1));
    /// assert_eq!(slow.wait().unwrap_err().to_string(), "a sleep of 60s timed out after 1ms");
    #[doc = end_example!()]
    #[inline]
    fn timeout(self, limit: Duration) -> Timeout<Self::Plan> {
        Timeout::new(self.into_plan(), limit)
    }

    /// A timeout that travels with the ask's requests, so that the work for them ends when the asker gives up.
    ///
    /// A request whose deadline has passed is not handled: it is an `Expired` dead letter. An ask that a handler returns
    /// for it, or runs by [`reply_to`](Self::reply_to), inherits the deadline and ends with it. An awaited ask inherits
    /// none, and a running handler is never cancelled. The error is `TimedOut`, and names the innermost request that was
    /// missing. Of two deadlines, the earlier holds.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// # use std::time::Duration;
    /// assert_eq!(counter.ask(Get).deadline(Duration::from_secs(60)).wait()?, 0);
    ///
    /// let too_late = counter.ask(Get).deadline(Duration::ZERO).wait().unwrap_err();
    /// assert_eq!(too_late.to_string(), "Get to Counter (core 0) timed out after 0ns");
    #[doc = end_example!()]
    #[inline]
    fn deadline(self, limit: Duration) -> Deadline<Self::Plan> {
        Deadline::new(self.into_plan(), limit)
    }

    /// Exempts the ask from the deadline that it would inherit, for work that must not stop halfway.
    ///
    /// Its requests carry no deadline from outside it. If it is a part of a larger ask, an inherited deadline ends that
    /// only once this part has ended. The asker still times out.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// # use std::time::Duration;
    /// #[actor]
    /// struct Audit(Addr<Counter>);
    ///
    /// #[actor]
    /// impl Audit {
    ///     #[on]
    ///     fn get(&self, request: Get) -> impl Ask<Reply = u64> {
    ///         self.0.ask(request).without_deadline()
    ///     }
    /// }
    ///
    /// assert_eq!(engine.spawn(Audit(counter)).ask(Get).deadline(Duration::from_secs(60)).wait()?, 0);
    #[doc = end_example!()]
    #[inline]
    fn without_deadline(self) -> WithoutDeadline<Self::Plan> {
        WithoutDeadline::new(self.into_plan())
    }

    /// Fails at once as `Unavailable` while `breaker` is open. Otherwise it runs, and the breaker counts its result.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// # use std::time::Duration;
    /// let breaker = qb_runtime::Breaker::new(5, Duration::from_secs(10));
    /// assert_eq!(counter.ask(Get).timeout(Duration::from_secs(60)).through(&breaker).wait()?, 0);
    #[doc = end_example!()]
    #[inline]
    fn through(self, breaker: &Breaker) -> Through<Self::Plan> {
        Through::new(self.into_plan(), breaker.clone())
    }

    /// Gives one request to a durable entity an id: an idempotency key. The reply is stored with the turn, and a repeat
    /// gets it without a second effect. qb repeats the request itself after a host's death or a commit in doubt.
    ///
    /// Ids have 1 byte to 1 KiB, are per key, and expire as [`remember`](crate::EntitiesBuilder::remember) says. The ask is
    /// `Refused` if it is anything but one wire request, if the id has had another request, or if the handler takes
    /// `&mut self` and does not answer within its turn.
    #[cfg(feature = "store")]
    fn once(self, id: &str) -> super::Once<Self::Plan> {
        super::Once(self.into_plan(), super::once::Id::Given(id.into()))
    }

    /// Never fails: the answer is the `Result`. This makes a part of an aggregator optional.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.stop();
    /// let or_zero = counter.ask(Get).settled().map(|result| result.unwrap_or(0));
    /// assert_eq!(or_zero.wait()?, 0);
    #[doc = end_example!()]
    #[inline]
    fn settled(self) -> Settled<Self::Plan> {
        Settled::new(self.into_plan())
    }

    /// Erases the type, so that different asks fit one variable or one `Vec`.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let asks = vec![counter.ask(Get).boxed(), ask::ready(9).boxed()];
    /// assert_eq!(ask::all(asks).wait()?, [0, 9]);
    #[doc = end_example!()]
    fn boxed(self) -> BoxAsk<Self::Reply> {
        BoxAsk::new(self.into_plan())
    }

    /// Runs the ask, and blocks this thread until it ends.
    ///
    /// # Errors
    /// The ask's own, or `WouldDeadlock` on a thread that runs actors.
    fn wait(self) -> Result<Self::Reply, AskError> {
        wait_for(self.into_plan())
    }

    /// Runs the ask, and calls `callback` with the actor and the result, as if it were a handler.
    ///
    /// The actor goes on handling events meanwhile. If it stops or restarts first, `callback` is dropped. It returns `()`,
    /// and cannot be async.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// #[actor]
    /// struct Cache(Addr<Counter>, u64);
    ///
    /// #[actor]
    /// impl Cache {
    ///     #[on]
    ///     fn get(&self, _: Get, reply: Reply<u64>, ctx: &mut Ctx<Self>) {
    ///         self.0.ask(Get).on_reply(ctx, |cache, sum, _ctx| {
    ///             cache.1 = sum.unwrap_or(cache.1);
    ///             reply.send(cache.1);
    ///         });
    ///     }
    /// }
    ///
    /// counter.send(Add(4));
    /// assert_eq!(engine.spawn(Cache(counter, 0)).ask(Get).wait()?, 4);
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn on_reply<A: 'static, F>(self, ctx: &mut Ctx<A>, callback: F)
    where
        F: FnOnce(&mut A, Result<Self::Reply, AskError>, &mut Ctx<A>) -> F::Returned + 'static,
        F: ReplyCallback<A, Self::Reply> + ReturnsNothing<F::Returned>,
    {
        // Holding it proves that this is a turn of an `A`.
        let _ = ctx;
        let finish = OnReply::<A, _, true>::new(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |actor, result, ctx| _ = callback(actor, result, ctx),
        );
        Core::running(|core| {
            run_on_core(core, self.into_plan(), finish);
        });
    }

    /// Runs the ask, and answers `reply` with its result, be it a value or an error. It inherits the request's
    /// [`deadline`](Self::deadline).
    ///
    /// # Example
    #[doc = with_counter!()]
    /// #[actor]
    /// struct Proxy(Addr<Counter>);
    ///
    /// #[actor]
    /// impl Proxy {
    ///     #[on]
    ///     fn get(&self, request: Get, reply: Reply<u64>) {
    ///         self.0.ask(request).reply_to(reply);
    ///     }
    /// }
    ///
    /// assert_eq!(engine.spawn(Proxy(counter)).ask(Get).wait()?, 0);
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reply_to(self, reply: Reply<Self::Reply>) {
        if reply.path().has_deadline() {
            answer_in_time(BoxAsk::new(self.into_plan()), reply);
        } else {
            answer(self.into_plan(), reply);
        }
    }

    /// Runs the ask, and sends the event that `wrap` makes of its result to an `Addr`, a `Recipient` or an `Entity`.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// ask::ready(8).send_to(counter, |result| Add(result.unwrap_or(0)));
    /// assert_eq!(counter.ask(Get).wait()?, 8);
    #[doc = end_example!()]
    #[inline]
    fn send_to<E, F>(self, destination: impl Target<E>, wrap: F)
    where
        F: FnOnce(Result<Self::Reply, AskError>) -> E + Send + 'static,
    {
        let id = Target::id(&destination);
        let send = move |result| Target::tell(&destination, id, wrap(result));
        Current::with(|core| match core {
            Some(core) => {
                run_on_core(core, self.into_plan(), Callback(send));
            }
            None => detach(self.into_plan(), Some(id), send),
        });
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn answer<P: Plan>(plan: P, reply: Reply<P::Output>) {
    Current::with(|core| match core {
        Some(core) => {
            run_on_core(core, plan, reply);
        }
        None => detach(plan, None, |result| reply.pass_on(result)),
    });
}

/// The ask is boxed, so that this is compiled once per type of reply and not once per handler.
#[cold]
#[inline(never)]
fn answer_in_time<T: Send + 'static>(ask: BoxAsk<T>, reply: Reply<T>) {
    let scope = DeadlineScope::inherit(reply.path()).expect("the request has a deadline");
    answer(Inheriting(ask, scope), reply);
}
