// input/states.rs, expanded. Refresh with: QB_REFRESH=1 cargo test -p qb-macros

use qb_runtime::prelude::*;

use super::event::{Add, Get};

pub enum State {
    Empty,
    Holding(u64),
}

/// Keeps the first number that it is given.
pub struct Latch(pub State);

impl ::qb_runtime::__private::Declared for Latch {}

const _: () = ::qb_runtime::__private::has_block::<Latch>();

impl Latch {
    fn hold(&mut self, Add(n): Add) {
        self.0 = State::Holding(n);
    }
    fn get(&self, _: Get) -> u64 {
        match self.0 {
            State::Empty => 0,
            State::Holding(n) => n,
        }
    }
}

impl ::qb_runtime::__private::Handlers for Latch {
    const DECLARED: ::qb_runtime::__private::Defaults = ::qb_runtime::__private::defaults::<
        Latch,
    >();
    const EVENTS: &'static [::qb_runtime::EventEntry<Self>] = &[
        ::qb_runtime::EventEntry::of::<
            <Add as ::qb_runtime::__private::IsEvent>::Event,
        >(),
        ::qb_runtime::EventEntry::of::<
            <Get as ::qb_runtime::__private::IsEvent>::Event,
        >(),
    ];
    #[inline]
    fn variant(&self) -> ::qb_runtime::__private::Variant {
        ::qb_runtime::__private::Variant::of(::core::mem::discriminant(&(*self).0))
    }
}

impl ::qb_runtime::Handles<Add> for Latch {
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
        match &(*self).0 {
            State::Empty => {
                let __responder = ::qb_runtime::__private::owed(&__event, __turn);
                let __returned = Self::hold(self, __event);
                __responder.finish(__returned, __turn);
            }
            _ => {
                __turn.unhandled(self, __event);
            }
        }
    }
}

impl ::qb_runtime::__private::Postpones<Get> for Latch {
    #[inline]
    fn is_ready(&self) -> ::core::primitive::bool {
        match &(*self).0 {
            State::Holding(_) => true,
            _ => false,
        }
    }
}

impl ::qb_runtime::Handles<Get> for Latch {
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
        match &(*self).0 {
            State::Holding(_) => {
                let __responder = ::qb_runtime::__private::owed(&__event, __turn);
                let __returned = Self::get(self, __event);
                __responder.finish(__returned, __turn);
            }
            _ => {
                __turn
                    .postpone(
                        __event,
                        <Self as ::qb_runtime::__private::Postpones<Get>>::is_ready,
                    );
            }
        }
    }
}
