//! The macros of qb. Use them through `qb-runtime`, which re-exports them.

mod expand;

use proc_macro::TokenStream;

/// Makes a struct or an enum an event.
#[proc_macro_attribute]
pub fn event(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::event(args.into(), item.into()).into()
}

/// Makes a type an actor, or a struct an aggregator.
#[proc_macro_attribute]
pub fn actor(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::actor(args.into(), item.into()).into()
}
