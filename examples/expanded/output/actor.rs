// input/actor.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

use super::event::{Add, Get};

pub struct Counter(pub u64);

impl ::qb_runtime::__private::Declared for Counter {
    const NAME: ::qb_runtime::__private::Name = ::core::option::Option::Some("counter");
}

const _: () = ::qb_runtime::__private::has_block::<Counter>();

impl Counter {
    fn start(&mut self) {
        println!("counting from {}", self.0);
    }
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }
    fn get(&self, _: Get, reply: Reply<u64>) {
        reply.send(self.0);
    }
}

impl ::qb_runtime::__private::Handlers for Counter {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Counter,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <Add as ::qb_runtime::__private::IsEvent>::Event,
        >(),
        ::qb_runtime::EventEntry::of::<
            <Get as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
    const ON_START: ::qb_runtime::__private::Hook<Self> = ::core::option::Option::Some(|
        __actor,
        __turn|
    {
        let () = ::qb_runtime::__private::hook_params(__turn);
        let __returned = Self::start(__actor);
        ::qb_runtime::__private::end_hook(__returned);
    });
}

impl ::qb_runtime::Handles<Add> for Counter {
    type Answer = ::qb_runtime::__private::AtOnce;
    #[inline]
    fn handle(
        &mut self,
        __event: Add,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <Add as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let __responder = ::qb_runtime::__private::owed(&__event, __turn);
        let __returned = Self::add(self, __event);
        __responder.finish(__returned, __turn);
    }
}

impl ::qb_runtime::Handles<Get> for Counter {
    type Answer = ::qb_runtime::__private::AtOnce;
    const WRITES: ::core::primitive::bool = false;
    #[inline]
    fn handle(
        &mut self,
        __event: Get,
        __turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <Get as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let (__param0, __responder) = ::qb_runtime::__private::handler_params(
            &__event,
            __turn,
        );
        let __returned = Self::get(self, __event, __param0);
        __responder.finish(__returned, __turn);
    }
}
