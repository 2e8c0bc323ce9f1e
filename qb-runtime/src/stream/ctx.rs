//! Adding a stream to an actor, and removing it.

use futures_core::Stream;

use super::entry::StreamEntry;
use super::events::StreamId;
use crate::actor::{Ctx, Event, Handles};
use crate::scheduler::Core;

impl<A> Ctx<A> {
    /// Delivers the items of `stream` to this actor as events, and then [`StreamEnded`](crate::StreamEnded) if the actor
    /// handles that.
    ///
    /// The next item is taken only when the actor is free: not during an async handler, while the last item is
    /// postponed, or while the core is overloaded. The stream is polled on the actor's core, so it must not block, and
    /// a panic in it fails the actor. It is dropped with the actor value, and a shutdown takes no more items from it.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// use futures_core::Stream;
    /// use qb_runtime::StreamEnded;
    ///
    /// #[event]
    /// struct Price(u64);
    /// # struct Prices(std::ops::Range<u64>);
    /// # impl Stream for Prices {
    /// #     type Item = Price;
    /// #     fn poll_next(mut self: std::pin::Pin<&mut Self>, _: &mut std::task::Context<'_>) -> std::task::Poll<Option<Price>> {
    /// #         self.0.next().map(Price).into()
    /// #     }
    /// # }
    /// # fn prices() -> impl Stream<Item = Price> { Prices(1..4) }
    ///
    /// #[actor]
    /// struct Ticker {
    ///     highest: u64,
    /// }
    ///
    /// #[actor]
    /// impl Ticker {
    ///     #[on_start]
    ///     fn start(&mut self, ctx: &mut Ctx<Self>) {
    ///         ctx.add_stream(prices());
    ///     }
    ///
    ///     #[on]
    ///     fn price(&mut self, Price(price): Price) {
    ///         self.highest = self.highest.max(price);
    ///     }
    ///
    ///     #[on]
    ///     fn ended(&self, _: StreamEnded, ctx: &mut Ctx<Self>) {
    ///         assert_eq!(self.highest, 3);
    ///         ctx.stop();
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().start()?;
    /// engine.spawn(Ticker { highest: 0 });
    /// engine.join().into_result()?;
    #[doc = end_example!()]
    pub fn add_stream<E: Event>(&mut self, stream: impl Stream<Item = E> + 'static) -> StreamId
    where
        A: Handles<E>,
    {
        Core::running(|core| StreamEntry::open(core, self.id(), Box::pin(stream)))
    }

    /// Drops a stream of this actor. Nothing more of it arrives: no item that was postponed, and no `StreamEnded`.
    ///
    /// Returns `false` if nothing more would have arrived anyway, or the stream is another actor's.
    pub fn remove_stream(&mut self, StreamId(stream): StreamId) -> bool {
        Core::running(|core| {
            let slot = core.slots().get(stream);
            let is_mine = slot.is_some_and(|slot| slot.is_owned_by(self.id()));
            if is_mine {
                core.remove(stream);
            }
            core.cancel_notices(self.id(), stream) || is_mine
        })
    }
}
