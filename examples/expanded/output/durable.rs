// input/durable.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

pub struct Jar(pub u64);

impl ::qb_runtime::__private::Declared for Jar {}

const _: () = ::qb_runtime::__private::has_block::<Jar>();

impl Jar {
    /// Puts `coins` in, and gives the total.
    pub fn add(&mut self, coins: u64) -> u64 {
        self.0 += coins;
        self.0
    }
}

///The event of the call `Jar::add`.
pub struct JarAdd {
    /// The argument of this name.
    pub coins: u64,
}

impl ::qb_runtime::Event for JarAdd {
    type Reply = <__JarReplies as ::qb_runtime::__private::ReplyOf<0>>::Type;
    const WIRE: ::core::option::Option<
        ::qb_runtime::__private::stored::WireFormat<Self>,
    > = <Self as ::qb_runtime::__private::stored::WireCall>::FORMAT;
}

impl ::qb_runtime::Request for JarAdd
where
    for<'__qb> Self: ::qb_runtime::Event,
{}

impl ::qb_runtime::Wire for JarAdd {
    const NAME: &'static ::core::primitive::str = "add";
}

const _: () = {
    use ::qb_runtime::__private::stored::serde as __serde;
    mod __names {
        pub enum coins {}
    }
    impl ::qb_runtime::__private::stored::WireCall for JarAdd
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::coins>,
    {
        const FORMAT: ::core::option::Option<
            ::qb_runtime::__private::stored::WireFormat<Self>,
        > = ::qb_runtime::__private::stored::wire_format::<Self>("add");
    }
    #[derive(__serde::Serialize, __serde::Deserialize)]
    #[serde(crate = "__serde", rename = "JarAdd")]
    struct __Arguments<__T0> {
        coins: __T0,
    }
    impl __serde::Serialize for JarAdd
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::coins>,
    {
        fn serialize<__S: __serde::Serializer>(
            &self,
            __to: __S,
        ) -> ::core::result::Result<__S::Ok, __S::Error> {
            __serde::Serialize::serialize(&__Arguments { coins: &self.coins }, __to)
        }
    }
    impl<'__de> __serde::Deserialize<'__de> for JarAdd
    where
        for<'__qb> u64: ::qb_runtime::__private::stored::Argument<__names::coins>,
    {
        fn deserialize<__D: __serde::Deserializer<'__de>>(
            __from: __D,
        ) -> ::core::result::Result<Self, __D::Error> {
            let __Arguments { coins } = __serde::Deserialize::deserialize(__from)?;
            ::core::result::Result::Ok(JarAdd { coins })
        }
    }
};

#[doc(hidden)]
pub struct __JarReplies(::core::marker::PhantomData<fn() -> Jar>);

impl<__Reply> ::qb_runtime::__private::ReplyOf<0> for __JarReplies
where
    u64: ::qb_runtime::__private::Identity<Type = __Reply>,
{
    type Type = __Reply;
}

///The calls of `Jar`, as methods of its address.
pub trait JarCalls: ::qb_runtime::__private::CallTarget<Actor = Jar> {
    #[cfg(doc)]
    /// Puts `coins` in, and gives the total.
    #[inline]
    fn add(&self, coins: u64) -> impl ::qb_runtime::Ask<Reply = u64> + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, JarAdd { coins })
    }
    #[cfg(not(doc))]
    /// Puts `coins` in, and gives the total.
    #[inline]
    fn add(
        &self,
        coins: u64,
    ) -> impl ::qb_runtime::Ask<
        Reply = <__JarReplies as ::qb_runtime::__private::ReplyOf<0>>::Type,
    > + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, JarAdd { coins })
    }
}

impl<__Target: ::qb_runtime::__private::CallTarget<Actor = Jar>> JarCalls for __Target {}

impl ::qb_runtime::__private::Handlers for Jar {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Jar,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <JarAdd as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
    const PERSISTENCE: ::core::option::Option<
        ::qb_runtime::__private::stored::Persistence<Self>,
    > = ::qb_runtime::__private::stored::persistence::<
        Self,
    >(
        1,
        |__actor| {
            (::qb_runtime::__private::stored::codec_of(&(*__actor).0)
                .write)(&(*__actor).0)
        },
        |__actor, __json| (::qb_runtime::__private::stored::codec_of(&(*__actor).0)
            .check)(&(*__actor).0, __json),
        |__actor, __stored, __json| {
            (*__actor).0 = (::qb_runtime::__private::stored::codec_of(&(*__actor).0)
                .read)(__json, __stored, 1, ::core::option::Option::None)?;
            ::core::result::Result::Ok(())
        },
        &const {
            [
                ::qb_runtime::__private::stored::wire_handler::<
                    Self,
                    <JarAdd as ::qb_runtime::__private::IsEvent>::Event,
                >(),
            ]
        },
        &const {
            ::qb_runtime::__private::stored::Features {
                rows: ::core::option::Option::None,
                indexes: &const { [] },
                watches: &const { [] },
                workflows: ::core::option::Option::None,
                downgrade: ::core::option::Option::None,
            }
        },
    );
}

impl ::qb_runtime::Durable for Jar {}

impl ::qb_runtime::Handles<JarAdd> for Jar {
    type Answer = ::qb_runtime::__private::AtOnce;
    const DURABLE: ::core::option::Option<
        ::qb_runtime::__private::stored::DurableHandler<JarAdd>,
    > = ::qb_runtime::__private::stored::durable_handler::<
        Self,
        <JarAdd as ::qb_runtime::__private::IsEvent>::Event,
    >(false);
    #[inline]
    fn handle(
        &mut self,
        __event: JarAdd,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <JarAdd as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let __returned = Self::add(self, __event.coins);
        ::qb_runtime::__private::reply::<Self, JarAdd>(__returned, __turn);
    }
}
