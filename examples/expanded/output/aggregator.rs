// input/aggregator.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

pub struct Readings {
    pub total: u64,
    pub first: u64,
}

const _: () = {
    impl ::qb_runtime::__private::Aggregate<(u64, (u64, ()))> for Readings {
        const PARTS: &'static [&'static ::core::primitive::str] = &["total", "first"];
        fn assemble((__part0, (__part1, ())): (u64, (u64, ()))) -> Self {
            Self {
                total: __part0,
                first: __part1,
            }
        }
    }
    #[must_use = "an ask does nothing until it is run"]
    pub struct ReadingsBuilder<__Whole, __P0, __P1>(
        __P0,
        __P1,
        ::core::marker::PhantomData<fn() -> __Whole>,
    );
    impl Readings {
        /// Starts an ask that gathers one reply for each field.
        pub fn gather() -> ReadingsBuilder<
            Self,
            ::qb_runtime::__private::Missing,
            ::qb_runtime::__private::Missing,
        > {
            ReadingsBuilder(
                ::qb_runtime::__private::Missing,
                ::qb_runtime::__private::Missing,
                ::core::marker::PhantomData,
            )
        }
    }
    impl<__P0, __P1> ReadingsBuilder<Readings, __P0, __P1> {
        /// Gives the ask whose reply fills the field of this name.
        pub fn total<__Ask, __Form>(
            self,
            __ask: __Ask,
        ) -> ReadingsBuilder<Readings, ::qb_runtime::__private::Given<__Ask::Plan>, __P1>
        where
            __Ask: ::qb_runtime::__private::Part<Readings, u64, __Form>,
            __P0: ::qb_runtime::__private::Vacant<Readings>,
        {
            ReadingsBuilder(__ask.into_part(), self.1, ::core::marker::PhantomData)
        }
        /// Gives the ask whose reply fills the field of this name.
        pub fn first<__Ask, __Form>(
            self,
            __ask: __Ask,
        ) -> ReadingsBuilder<Readings, __P0, ::qb_runtime::__private::Given<__Ask::Plan>>
        where
            __Ask: ::qb_runtime::__private::Part<Readings, u64, __Form>,
            __P1: ::qb_runtime::__private::Vacant<Readings>,
        {
            ReadingsBuilder(self.0, __ask.into_part(), ::core::marker::PhantomData)
        }
        ::qb_runtime::__private::ask_methods!(
            Readings : map and_ask timeout deadline without_deadline through settled
            boxed wait on_reply reply_to send_to
        );
    }
    #[diagnostic::on_unimplemented(
        message = "the part `total` of `Readings` is missing",
        label = "add `.total(ask)` after `gather()`"
    )]
    pub trait __Given0: ::core::marker::Send + 'static {
        type Plan: ::qb_runtime::__private::Plan;
        fn plan(self) -> Self::Plan;
    }
    #[diagnostic::do_not_recommend]
    impl<__P: ::qb_runtime::__private::Plan> __Given0
    for ::qb_runtime::__private::Given<__P> {
        type Plan = __P;
        fn plan(self) -> __P {
            self.0
        }
    }
    #[diagnostic::on_unimplemented(
        message = "the part `first` of `Readings` is missing",
        label = "add `.first(ask)` after `gather()`"
    )]
    pub trait __Given1: ::core::marker::Send + 'static {
        type Plan: ::qb_runtime::__private::Plan;
        fn plan(self) -> Self::Plan;
    }
    #[diagnostic::do_not_recommend]
    impl<__P: ::qb_runtime::__private::Plan> __Given1
    for ::qb_runtime::__private::Given<__P> {
        type Plan = __P;
        fn plan(self) -> __P {
            self.0
        }
    }
    #[diagnostic::do_not_recommend]
    impl<__Whole, __P0, __P1> ::qb_runtime::__private::Sealed
    for ReadingsBuilder<__Whole, __P0, __P1> {}
    impl<
        __P0: __Given0<Plan: ::qb_runtime::__private::Plan<Output = u64>>,
        __P1: __Given1<Plan: ::qb_runtime::__private::Plan<Output = u64>>,
    > ::qb_runtime::Ask for ReadingsBuilder<Readings, __P0, __P1>
    where
        for<'__qb> Readings: ::core::marker::Send,
        for<'__qb> u64: ::core::marker::Send,
        for<'__qb> u64: ::core::marker::Send,
    {
        type Reply = Readings;
        type Plan = ::qb_runtime::__private::Gather<
            Readings,
            (__P0::Plan, (__P1::Plan, ())),
        >;
        fn into_plan(self) -> Self::Plan {
            ::qb_runtime::__private::Gather::new((self.0.plan(), (self.1.plan(), ())))
        }
    }
    impl<
        __P0: __Given0<Plan: ::qb_runtime::__private::Plan<Output = u64>>,
        __P1: __Given1<Plan: ::qb_runtime::__private::Plan<Output = u64>>,
    > ::core::future::IntoFuture for ReadingsBuilder<Readings, __P0, __P1>
    where
        for<'__qb> Readings: ::core::marker::Send,
        for<'__qb> u64: ::core::marker::Send,
        for<'__qb> u64: ::core::marker::Send,
    {
        type Output = ::core::result::Result<Readings, ::qb_runtime::AskError>;
        type IntoFuture = ::qb_runtime::__private::AskFuture<
            ::qb_runtime::__private::Gather<Readings, (__P0::Plan, (__P1::Plan, ()))>,
        >;
        fn into_future(self) -> Self::IntoFuture {
            ::qb_runtime::__private::AskFuture::new(::qb_runtime::Ask::into_plan(self))
        }
    }
};
