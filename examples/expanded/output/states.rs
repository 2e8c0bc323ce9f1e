// input/states.rs, expanded. Refresh with: QB_REFRESH=1 cargo test --test expanded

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
    #[allow(
        clippy::needless_pass_by_value,
        clippy::trivially_copy_pass_by_ref,
        clippy::unused_self
    )]
    fn hold(&mut self, Add(n): Add) {
        self.0 = State::Holding(n);
    }
    #[allow(
        clippy::needless_pass_by_value,
        clippy::trivially_copy_pass_by_ref,
        clippy::unused_self
    )]
    fn get(&self, _: Get) -> u64 {
        match self.0 {
            State::Empty => 0,
            State::Holding(n) => n,
        }
    }
}

impl ::qb_runtime::Actor for Latch {
    const NAME: ::qb_runtime::__private::Name = ::qb_runtime::__private::defaults::<
        Latch,
    >()
        .name;
    const CAPACITY: ::qb_runtime::__private::Capacity = ::qb_runtime::__private::defaults::<
        Latch,
    >()
        .capacity;
}

impl ::qb_runtime::__private::Handlers for Latch {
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
    #[inline]
    fn handle(
        &mut self,
        event: Add,
        turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <Add as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        match &(*self).0 {
            State::Empty => {
                let duty = ::qb_runtime::__private::owed(&event, turn);
                let returned = Self::hold(self, event);
                duty.finish(returned, turn);
            }
            _ => {
                turn.unhandled(self, event);
            }
        }
    }
}

impl ::qb_runtime::Handles<Get> for Latch {
    #[inline]
    fn handle(
        &mut self,
        event: Get,
        turn: &mut ::qb_runtime::__private::Turn<
            Self,
            <Get as ::qb_runtime::__private::IsEvent>::Reply,
        >,
    ) {
        let duty = ::qb_runtime::__private::owed(&event, turn);
        let returned = Self::get(self, event);
        duty.finish(returned, turn);
    }
}
