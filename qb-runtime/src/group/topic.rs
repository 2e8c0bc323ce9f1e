use std::any::type_name;
use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, iter};

use super::subscribers::{CoreSubscribers, TopicState};
use crate::actor::{Ctx, Event, Handles, SendError, admit_blocking};
use crate::outcome::short_name;
use crate::raw::Payload;
use crate::scheduler::{
    Class, Core, CoreProtocol, CoreSlot, Current, Info, Rejection, Route, send,
};

/// Hands a clone of each event to every actor that has subscribed. Its own clones are the same topic.
///
/// It belongs to no engine, and making one is a single allocation. Its subscriptions end when its last clone is dropped.
///
/// ```
/// use qb_runtime::{Topic, prelude::*};
///
/// #[event]
/// #[derive(Clone)]
/// struct Price(u32);
///
/// #[actor]
/// struct Display(Topic<Price>);
///
/// #[actor]
/// impl Display {
///     #[on_start]
///     fn start(&mut self, ctx: &mut Ctx<Self>) {
///         ctx.subscribe(&self.0);
///     }
///
///     #[on]
///     fn show(&self, Price(cents): Price) {
///         println!("{cents}");
///     }
/// }
///
/// let engine = Engine::builder().start()?;
/// let prices = Topic::new();
/// engine.spawn(Display(prices.clone())).started().wait()?;
/// assert_eq!(prices.publish(Price(250)), 1);
/// # Ok::<(), qb_runtime::BoxError>(())
/// ```
pub struct Topic<E> {
    state: Arc<TopicState>,
    event: PhantomData<fn(E) -> E>,
}

impl<E> Topic<E> {
    /// A topic without subscribers.
    pub fn new() -> Self {
        Self {
            state: Arc::default(),
            event: PhantomData,
        }
    }

    /// Subscribes an actor from outside its turns, once its core gets to it.
    #[cfg(feature = "testkit")]
    pub(crate) fn subscribe_later(&self, actor: crate::outcome::ActorId) {
        let state = self.state.clone();
        crate::scheduler::run_on_live_core_of(actor, move |core| _ = state.subscribe(core, actor));
    }

    /// What a publication is sent to: one entry for each core that has a subscriber.
    #[cfg(feature = "nats")]
    pub(crate) fn core_entries(&self) -> Arc<[crate::outcome::ActorId]> {
        self.state.snapshot().core_entries
    }

    /// The same for all clones, and no other topic's while one of them lives.
    #[cfg(feature = "nats")]
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.state).addr()
    }

    /// How many actors are subscribed now.
    pub fn subscribers(&self) -> usize {
        self.state.subscribers()
    }
}

impl<E: Event + Clone> Topic<E> {
    /// Sends a clone of `event` to the actors that are subscribed now, and returns how many they are.
    ///
    /// It works from any thread and never blocks. The event crosses once to each core that has a subscriber, in order
    /// with this sender's other events.
    pub fn publish(&self, event: E) -> usize {
        let all = self.state.snapshot();
        let events = iter::repeat_n(event, all.core_entries.len());
        for (&local, event) in all.core_entries.iter().zip(events) {
            let publication = Publication {
                event,
                next_rank: all.next_rank,
                _keeps_the_subscriptions: self.state.clone(),
            };
            send(local, publication);
        }
        all.subscribers
    }

    /// Publishes from outside the engine, first blocking this thread while a core with a subscriber is overloaded.
    ///
    /// # Errors
    /// As [`Addr::send_blocking`](crate::Addr::send_blocking). No subscriber gets the event then.
    pub fn publish_blocking(&self, event: E) -> Result<usize, SendError<E>> {
        let core_entries = self.state.snapshot().core_entries;
        // The last core's admission is enough to make a shutdown wait.
        let mut last = None;
        for &id in core_entries.iter() {
            drop(last);
            match admit_blocking(id.into()) {
                Ok((_, sending)) => last = Some(sending),
                Err(kind) => return Err(SendError::new(event, kind)),
            }
        }
        Ok(match last {
            Some(sending) => sending.finish(|| self.publish(event)),
            None => self.publish(event),
        })
    }
}

/// An event on its way to one core's subscribers.
struct Publication<E> {
    event: E,
    /// Subscriptions from this rank on were made after the event was published.
    next_rank: u64,
    _keeps_the_subscriptions: Arc<TopicState>,
}

impl<E: Event + Clone> Payload<CoreProtocol> for Publication<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let snapshot = CoreSubscribers::in_slot(slot).snapshot();
        let in_time = snapshot
            .iter()
            .take_while(|(rank, _)| *rank < self.next_rank);
        core.fan_out(route.sender, in_time.map(|&(_, id)| id), &self.event);
    }

    fn reject(self, route: Route, why: &Rejection) {
        // The subscribers' own core rejects it only if the last subscriber there has left, so nobody misses it.
        let is_there = |core: &Core| core.owns(route.target);
        if !Current::with(|core| core.is_some_and(is_there)) {
            why.dead_letter(route, Self::INFO, Box::new(self.event));
        }
    }
}

impl<A> Ctx<A> {
    /// From now on this actor gets what is published on `topic`, until it unsubscribes, ends or restarts.
    ///
    /// Returns `false`, and changes nothing, if it was subscribed already.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// #[event]
    /// #[derive(Clone)]
    /// struct Closing;
    ///
    /// #[actor]
    /// struct Shop(qb_runtime::Topic<Closing>);
    ///
    /// #[actor]
    /// impl Shop {
    ///     #[on_start]
    ///     fn start(&mut self, ctx: &mut Ctx<Self>) {
    ///         ctx.subscribe(&self.0);
    ///     }
    ///
    ///     #[on]
    ///     fn close(&self, _: Closing, ctx: &mut Ctx<Self>) {
    ///         ctx.stop();
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().start()?;
    /// let news = qb_runtime::Topic::new();
    /// let shop = engine.spawn(Shop(news.clone()));
    /// shop.started().wait()?;
    /// assert_eq!(news.publish(Closing), 1);
    /// shop.stopped().wait()?;
    /// assert_eq!(news.subscribers(), 0);
    #[doc = end_example!()]
    pub fn subscribe<E: Event + Clone>(&mut self, topic: &Topic<E>) -> bool
    where
        A: Handles<E>,
    {
        Core::running(|core| topic.state.subscribe(core, self.id()))
    }

    /// Ends the subscription. Events that are already waiting for this actor, because it is busy, still arrive.
    ///
    /// Returns `false` if there was none.
    pub fn unsubscribe<E>(&mut self, topic: &Topic<E>) -> bool {
        Core::running(|core| topic.state.unsubscribe(core, self.id()))
    }
}

impl<E> Clone for Topic<E> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            event: PhantomData,
        }
    }
}

impl<E> Default for Topic<E> {
    fn default() -> Self {
        Self::new()
    }
}

/// Clones of one topic are equal.
impl<E> PartialEq for Topic<E> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }
}

impl<E> Eq for Topic<E> {}

impl<E> fmt::Debug for Topic<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (event, subscribers) = (short_name(type_name::<E>()), self.subscribers());
        write!(f, "Topic<{event}>({subscribers} subscribed)")
    }
}
