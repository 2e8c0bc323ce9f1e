// input/calls.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

pub struct Tally(pub u64);

impl ::qb_runtime::__private::Declared for Tally {}

const _: () = ::qb_runtime::__private::has_block::<Tally>();

impl Tally {
    /// Counts `n` more.
    pub fn add(&mut self, n: u64) {
        self.0 += n;
    }
    /// Gives the count, and stops.
    pub fn close(&self, ctx: &mut Ctx<Self>) -> u64 {
        ctx.stop();
        self.0
    }
}

///The event of the call `Tally::add`.
pub struct TallyAdd {
    /// The argument of this name.
    pub n: u64,
}

impl ::qb_runtime::Event for TallyAdd {
    type Reply = ::qb_runtime::NoReply;
}

///The event of the call `Tally::close`.
pub struct TallyClose;

impl ::qb_runtime::Event for TallyClose {
    type Reply = <__TallyReplies as ::qb_runtime::__private::ReplyOf<1>>::Type;
}

impl ::qb_runtime::Request for TallyClose
where
    for<'__qb> Self: ::qb_runtime::Event,
{}

#[doc(hidden)]
pub struct __TallyReplies(::core::marker::PhantomData<fn() -> Tally>);

impl<__Reply> ::qb_runtime::__private::ReplyOf<1> for __TallyReplies
where
    u64: ::qb_runtime::__private::Identity<Type = __Reply>,
{
    type Type = __Reply;
}

///The calls of `Tally`, as methods of its address.
pub trait TallyCalls: ::qb_runtime::__private::CallTarget<Actor = Tally> {
    /// Counts `n` more.
    #[inline]
    fn add(&self, n: u64) {
        ::qb_runtime::__private::CallTarget::send(self, TallyAdd { n });
    }
    #[cfg(doc)]
    /// Gives the count, and stops.
    #[inline]
    fn close(&self) -> impl ::qb_runtime::Ask<Reply = u64> + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, TallyClose {})
    }
    #[cfg(not(doc))]
    /// Gives the count, and stops.
    #[inline]
    fn close(
        &self,
    ) -> impl ::qb_runtime::Ask<
        Reply = <__TallyReplies as ::qb_runtime::__private::ReplyOf<1>>::Type,
    > + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, TallyClose {})
    }
}

impl<__Target: ::qb_runtime::__private::CallTarget<Actor = Tally>> TallyCalls
for __Target {}

impl ::qb_runtime::__private::Handlers for Tally {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Tally,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <TallyAdd as ::qb_runtime::__private::IsEvent>::Event,
        >(),
        ::qb_runtime::EventEntry::of::<
            <TallyClose as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
}

impl ::qb_runtime::Handles<TallyAdd> for Tally {
    type Answer = ::qb_runtime::__private::AtOnce;
    #[inline]
    fn handle(
        &mut self,
        __event: TallyAdd,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <TallyAdd as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let __returned = Self::add(self, __event.n);
        let () = __returned;
    }
}

impl ::qb_runtime::Handles<TallyClose> for Tally {
    type Answer = ::qb_runtime::__private::AtOnce;
    const WRITES: ::core::primitive::bool = false;
    #[inline]
    fn handle(
        &mut self,
        __event: TallyClose,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <TallyClose as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let __param0 = ::qb_runtime::__private::call_context(__turn);
        let __returned = Self::close(self, __param0);
        ::qb_runtime::__private::reply::<Self, TallyClose>(__returned, __turn);
    }
}
