// input/data.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

use qb_runtime::store::Log;

pub struct Customer {
    country: Option<String>,
    history: Log<u64>,
}

impl ::qb_runtime::__private::Declared for Customer {}

const _: () = ::qb_runtime::__private::has_block::<Customer>();

impl Customer {
    pub fn buy(&mut self, cents: u64) {
        self.history.push(cents);
    }
    pub fn purchases(&self) -> u64 {
        self.history.len()
    }
    pub fn country(&self) -> Option<String> {
        self.country.clone()
    }
}

///The event of the call `Customer::buy`.
pub struct CustomerBuy {
    /// The argument of this name.
    pub cents: u64,
}

impl ::qb_runtime::Event for CustomerBuy {
    type Reply = ::qb_runtime::NoReply;
    const WIRE: ::core::option::Option<
        ::qb_runtime::__private::stored::WireFormat<Self>,
    > = <Self as ::qb_runtime::__private::stored::WireCall>::FORMAT;
}

impl ::qb_runtime::Wire for CustomerBuy {
    const NAME: &'static ::core::primitive::str = "buy";
}

const _: () = {
    use ::qb_runtime::__private::stored::serde as __serde;
    mod __names {
        pub enum cents {}
    }
    impl ::qb_runtime::__private::stored::WireCall for CustomerBuy {
        const FORMAT: ::core::option::Option<
            ::qb_runtime::__private::stored::WireFormat<Self>,
        > = ::qb_runtime::__private::stored::wire_format::<Self>("buy");
    }
    #[derive(__serde::Serialize, __serde::Deserialize)]
    #[serde(crate = "__serde", rename = "CustomerBuy")]
    #[serde(remote = "CustomerBuy", bound = "")]
    struct __Arguments {
        #[serde(alias = "price")]
        cents: u64,
    }
    impl __serde::Serialize for CustomerBuy {
        fn serialize<__S: __serde::Serializer>(
            &self,
            __to: __S,
        ) -> ::core::result::Result<__S::Ok, __S::Error> {
            __Arguments::serialize(self, __to)
        }
    }
    impl<'__de> __serde::Deserialize<'__de> for CustomerBuy {
        fn deserialize<__D: __serde::Deserializer<'__de>>(
            __from: __D,
        ) -> ::core::result::Result<Self, __D::Error> {
            __Arguments::deserialize(__from)
        }
    }
};

///The event of the call `Customer::purchases`.
pub struct CustomerPurchases;

impl ::qb_runtime::Event for CustomerPurchases {
    type Reply = <__CustomerReplies as ::qb_runtime::__private::ReplyOf<1>>::Type;
    const WIRE: ::core::option::Option<
        ::qb_runtime::__private::stored::WireFormat<Self>,
    > = <Self as ::qb_runtime::__private::stored::WireCall>::FORMAT;
}

impl ::qb_runtime::Request for CustomerPurchases
where
    for<'__qb> Self: ::qb_runtime::Event,
{}

impl ::qb_runtime::Wire for CustomerPurchases {
    const NAME: &'static ::core::primitive::str = "purchases";
}

const _: () = {
    use ::qb_runtime::__private::stored::serde as __serde;
    impl ::qb_runtime::__private::stored::WireCall for CustomerPurchases {
        const FORMAT: ::core::option::Option<
            ::qb_runtime::__private::stored::WireFormat<Self>,
        > = ::qb_runtime::__private::stored::wire_format::<Self>("purchases");
    }
    #[derive(__serde::Serialize, __serde::Deserialize)]
    #[serde(crate = "__serde", rename = "CustomerPurchases")]
    struct __Arguments;
    impl __serde::Serialize for CustomerPurchases {
        fn serialize<__S: __serde::Serializer>(
            &self,
            __to: __S,
        ) -> ::core::result::Result<__S::Ok, __S::Error> {
            __serde::Serialize::serialize(&__Arguments {}, __to)
        }
    }
    impl<'__de> __serde::Deserialize<'__de> for CustomerPurchases {
        fn deserialize<__D: __serde::Deserializer<'__de>>(
            __from: __D,
        ) -> ::core::result::Result<Self, __D::Error> {
            let __serde::de::IgnoredAny = __serde::Deserialize::deserialize(__from)?;
            ::core::result::Result::Ok(CustomerPurchases {})
        }
    }
};

#[doc(hidden)]
pub struct __CustomerReplies(::core::marker::PhantomData<fn() -> Customer>);

impl<__Reply> ::qb_runtime::__private::ReplyOf<1> for __CustomerReplies
where
    u64: ::qb_runtime::__private::Identity<Type = __Reply>,
{
    type Type = __Reply;
}

///The calls of `Customer`, as methods of its address.
pub trait CustomerCalls: ::qb_runtime::__private::CallTarget<Actor = Customer> {
    ///Calls `Customer::buy`.
    #[inline]
    fn buy(&self, cents: u64) {
        ::qb_runtime::__private::CallTarget::send(self, CustomerBuy { cents });
    }
    #[cfg(doc)]
    ///Calls `Customer::purchases`.
    #[inline]
    fn purchases(&self) -> impl ::qb_runtime::Ask<Reply = u64> + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, CustomerPurchases {})
    }
    #[cfg(not(doc))]
    ///Calls `Customer::purchases`.
    #[inline]
    fn purchases(
        &self,
    ) -> impl ::qb_runtime::Ask<
        Reply = <__CustomerReplies as ::qb_runtime::__private::ReplyOf<1>>::Type,
    > + use<Self> {
        ::qb_runtime::__private::CallTarget::ask(self, CustomerPurchases {})
    }
    ///The value of `Customer::purchases` now, and then each different one.
    fn watch_purchases(
        &self,
    ) -> ::qb_runtime::store::Watch<
        <__CustomerReplies as ::qb_runtime::__private::ReplyOf<1>>::Type,
    >
    where
        Self: ::core::borrow::Borrow<::qb_runtime::Entity<Customer>>,
    {
        ::qb_runtime::__private::stored::watch(
            ::core::borrow::Borrow::borrow(self),
            "purchases",
        )
    }
}

impl<__Target: ::qb_runtime::__private::CallTarget<Actor = Customer>> CustomerCalls
for __Target {}

impl ::qb_runtime::__private::Handlers for Customer {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Customer,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <CustomerBuy as ::qb_runtime::__private::IsEvent>::Event,
        >(),
        ::qb_runtime::EventEntry::of::<
            <CustomerPurchases as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
    const PERSISTENCE: ::core::option::Option<
        ::qb_runtime::__private::stored::Persistence<Self>,
    > = ::qb_runtime::__private::stored::persistence::<
        Self,
    >(
        1,
        |__actor| {
            ::qb_runtime::__private::stored::immutable(&(*__actor).country);
            (::qb_runtime::__private::stored::codec_of(&(*__actor).country)
                .write)(&(*__actor).country)
        },
        |__actor, __json| (::qb_runtime::__private::stored::codec_of(&(*__actor).country)
            .check)(&(*__actor).country, __json),
        |__actor, __stored, __json| {
            (*__actor).country = (::qb_runtime::__private::stored::codec_of(
                    &(*__actor).country,
                )
                .read)(__json, __stored, 1, ::core::option::Option::None)?;
            ::core::result::Result::Ok(())
        },
        &const {
            [
                ::qb_runtime::__private::stored::wire_handler::<
                    Self,
                    <CustomerBuy as ::qb_runtime::__private::IsEvent>::Event,
                >(),
                ::qb_runtime::__private::stored::wire_handler::<
                    Self,
                    <CustomerPurchases as ::qb_runtime::__private::IsEvent>::Event,
                >(),
            ]
        },
        &const {
            ::qb_runtime::__private::stored::Features {
                rows: ::core::option::Option::Some(|__actor, __visit| {
                    __visit(
                        ::qb_runtime::__private::stored::collection(
                            &mut (*::qb_runtime::__private::stored::cast::<
                                Self,
                            >(__actor))
                                .history,
                        ),
                    );
                }),
                indexes: &const {
                    [
                        ::qb_runtime::__private::stored::Index {
                            label: "country:1",
                            read: |__actor| ::qb_runtime::__private::stored::index_value::<
                                String,
                            >(
                                Self::country(
                                    ::qb_runtime::__private::stored::cast::<Self>(__actor),
                                ),
                            ),
                        },
                    ]
                },
                watches: &const {
                    [
                        ::qb_runtime::__private::stored::Watched {
                            wire: "purchases",
                            read: |__actor| ::qb_runtime::__private::stored::watched(
                                &Self::purchases(
                                    ::qb_runtime::__private::stored::cast::<Self>(__actor),
                                ),
                            ),
                        },
                    ]
                },
                workflows: ::core::option::Option::None,
                downgrade: ::core::option::Option::None,
            }
        },
    );
}

impl ::qb_runtime::Durable for Customer {}

impl ::qb_runtime::Handles<CustomerBuy> for Customer {
    type Answer = ::qb_runtime::__private::AtOnce;
    const DURABLE: ::core::option::Option<
        ::qb_runtime::__private::stored::DurableHandler<CustomerBuy>,
    > = ::qb_runtime::__private::stored::durable_handler::<
        Self,
        <CustomerBuy as ::qb_runtime::__private::IsEvent>::Event,
    >(false);
    #[inline]
    fn handle(
        &mut self,
        __event: CustomerBuy,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <CustomerBuy as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let __returned = Self::buy(self, __event.cents);
        let () = __returned;
    }
}

impl ::qb_runtime::Handles<CustomerPurchases> for Customer {
    type Answer = ::qb_runtime::__private::AtOnce;
    const WRITES: ::core::primitive::bool = false;
    const DURABLE: ::core::option::Option<
        ::qb_runtime::__private::stored::DurableHandler<CustomerPurchases>,
    > = ::qb_runtime::__private::stored::durable_handler::<
        Self,
        <CustomerPurchases as ::qb_runtime::__private::IsEvent>::Event,
    >(false);
    #[inline]
    fn handle(
        &mut self,
        __event: CustomerPurchases,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <CustomerPurchases as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        ::qb_runtime::__private::stored::read_only();
        let __returned = Self::purchases(self);
        ::qb_runtime::__private::reply::<Self, CustomerPurchases>(__returned, __turn);
    }
}

///The indexes of `Customer`, as methods of its `Entities`.
pub trait CustomerIndexes: ::core::borrow::Borrow<::qb_runtime::Entities<Customer>> {
    ///The keys whose `Customer::country` is this value.
    fn by_country(&self, value: String) -> ::qb_runtime::store::Query
    where
        for<'__a> String: ::qb_runtime::store::IndexValue + ::core::clone::Clone,
    {
        self.by_country_in(::core::clone::Clone::clone(&value)..=value)
    }
    ///The keys whose `Customer::country` is a value in this range.
    fn by_country_in(
        &self,
        range: impl ::core::ops::RangeBounds<String>,
    ) -> ::qb_runtime::store::Query
    where
        for<'__a> String: ::qb_runtime::store::IndexValue + ::core::clone::Clone,
    {
        ::qb_runtime::__private::stored::by_index(
            ::core::borrow::Borrow::<::qb_runtime::Entities<Customer>>::borrow(self),
            "country:1",
            range,
        )
    }
}

impl CustomerIndexes for ::qb_runtime::Entities<Customer> {}
