// input/workflow.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use std::time::Duration;

use qb_runtime::BoxError;

use qb_runtime::prelude::*;

use qb_runtime::workflow::Flow;

pub struct Trial {
    has_ended: bool,
}

impl ::qb_runtime::__private::Declared for Trial {}

const _: () = ::qb_runtime::__private::has_block::<Trial>();

impl Trial {
    pub async fn expire(flow: Flow<Self>, seconds: u64) -> Result<(), BoxError> {
        #[allow(unused_imports)]
        use ::qb_runtime::__private::stored::Awaited as _;
        flow.sleep("trial", Duration::from_secs(seconds)).__step().await?;
        Ok(flow.update("end", |trial, _| trial.has_ended = true).__step().await?)
    }
}

///The event of the call `Trial::expire`.
pub struct TrialExpire {
    /// The argument of this name.
    pub seconds: u64,
}

impl ::qb_runtime::Event for TrialExpire {
    type Reply = <__TrialReplies as ::qb_runtime::__private::ReplyOf<0>>::Type;
    const WIRE: ::core::option::Option<
        ::qb_runtime::__private::stored::WireFormat<Self>,
    > = <Self as ::qb_runtime::__private::stored::WireCall>::FORMAT;
}

impl ::qb_runtime::Request for TrialExpire
where
    for<'__qb> Self: ::qb_runtime::Event,
{}

impl ::qb_runtime::Wire for TrialExpire {
    const NAME: &'static ::core::primitive::str = "expire";
}

const _: () = {
    use ::qb_runtime::__private::stored::serde as __serde;
    mod __names {
        pub enum seconds {}
    }
    impl ::qb_runtime::__private::stored::WireCall for TrialExpire
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::seconds>,
    {
        const FORMAT: ::core::option::Option<
            ::qb_runtime::__private::stored::WireFormat<Self>,
        > = ::qb_runtime::__private::stored::wire_format::<Self>("expire");
    }
    #[derive(__serde::Serialize, __serde::Deserialize)]
    #[serde(crate = "__serde", rename = "TrialExpire")]
    struct __Arguments<__T0> {
        seconds: __T0,
    }
    impl __serde::Serialize for TrialExpire
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::seconds>,
    {
        fn serialize<__S: __serde::Serializer>(
            &self,
            __to: __S,
        ) -> ::core::result::Result<__S::Ok, __S::Error> {
            __serde::Serialize::serialize(
                &__Arguments {
                    seconds: &self.seconds,
                },
                __to,
            )
        }
    }
    impl<'__de> __serde::Deserialize<'__de> for TrialExpire
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::seconds>,
    {
        fn deserialize<__D: __serde::Deserializer<'__de>>(
            __from: __D,
        ) -> ::core::result::Result<Self, __D::Error> {
            let __Arguments { seconds } = __serde::Deserialize::deserialize(__from)?;
            ::core::result::Result::Ok(TrialExpire { seconds })
        }
    }
};

#[doc(hidden)]
pub struct __TrialReplies(::core::marker::PhantomData<fn() -> Trial>);

impl<__Reply> ::qb_runtime::__private::ReplyOf<0> for __TrialReplies
where
    (): ::qb_runtime::__private::Identity<Type = __Reply>,
{
    type Type = __Reply;
}

///The calls of `Trial`, as methods of its address.
pub trait TrialCalls: ::qb_runtime::__private::CallTarget<Actor = Trial> {
    #[cfg(doc)]
    ///Calls `Trial::expire`.
    #[inline]
    fn expire(&self, seconds: u64) -> impl ::qb_runtime::Ask<Reply = ()> + use<Self> {
        ::qb_runtime::__private::ask_workflow(
            ::qb_runtime::__private::CallTarget::ask(self, TrialExpire { seconds }),
        )
    }
    #[cfg(not(doc))]
    ///Calls `Trial::expire`.
    #[inline]
    fn expire(
        &self,
        seconds: u64,
    ) -> impl ::qb_runtime::Ask<
        Reply = <__TrialReplies as ::qb_runtime::__private::ReplyOf<0>>::Type,
    > + use<Self> {
        ::qb_runtime::__private::ask_workflow(
            ::qb_runtime::__private::CallTarget::ask(self, TrialExpire { seconds }),
        )
    }
}

impl<__Target: ::qb_runtime::__private::CallTarget<Actor = Trial>> TrialCalls
for __Target {}

impl ::qb_runtime::__private::Handlers for Trial {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Trial,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <TrialExpire as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
    const PERSISTENCE: ::core::option::Option<
        ::qb_runtime::__private::stored::Persistence<Self>,
    > = ::qb_runtime::__private::stored::persistence::<
        Self,
    >(
        1,
        |__actor| {
            (::qb_runtime::__private::stored::codec_of(&(*__actor).has_ended)
                .write)(&(*__actor).has_ended)
        },
        |__actor, __json| (::qb_runtime::__private::stored::codec_of(
                &(*__actor).has_ended,
            )
            .check)(&(*__actor).has_ended, __json),
        |__actor, __stored, __json| {
            (*__actor).has_ended = (::qb_runtime::__private::stored::codec_of(
                    &(*__actor).has_ended,
                )
                .read)(__json, __stored, 1, ::core::option::Option::None)?;
            ::core::result::Result::Ok(())
        },
        &const {
            [
                ::qb_runtime::__private::stored::wire_handler::<
                    Self,
                    <TrialExpire as ::qb_runtime::__private::IsEvent>::Event,
                >(),
            ]
        },
        &const {
            ::qb_runtime::__private::stored::Features {
                rows: ::core::option::Option::None,
                indexes: &const { [] },
                watches: &const { [] },
                workflows: ::qb_runtime::__private::stored::workflows(
                    &const {
                        [
                            ::qb_runtime::__private::stored::Definition::new::<
                                TrialExpire,
                            >(
                                "expire",
                                |__json| ::qb_runtime::__private::stored::begin(
                                    __json,
                                    |__event: TrialExpire| Self::expire(
                                        ::qb_runtime::__private::stored::flow::<Self>(),
                                        __event.seconds,
                                    ),
                                ),
                            ),
                        ]
                    },
                ),
                downgrade: ::core::option::Option::None,
            }
        },
    );
}

impl ::qb_runtime::Durable for Trial {}

impl ::qb_runtime::Handles<TrialExpire> for Trial {
    type Answer = ::qb_runtime::__private::AtOnce;
    const DURABLE: ::core::option::Option<
        ::qb_runtime::__private::stored::DurableHandler<TrialExpire>,
    > = ::qb_runtime::__private::stored::durable_handler::<
        Self,
        <TrialExpire as ::qb_runtime::__private::IsEvent>::Event,
    >(false);
    #[inline]
    fn handle(
        &mut self,
        __event: TrialExpire,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <TrialExpire as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        ::qb_runtime::__private::stored::read_only();
        ::qb_runtime::__private::stored::start_workflow::<
            Self,
            TrialExpire,
        >(__event, __turn);
    }
}
