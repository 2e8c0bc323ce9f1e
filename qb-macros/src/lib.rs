//! The macros of qb. Use them through `qb-runtime`, which re-exports them.

mod expand;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

#[doc = include_str!("event.md")]
#[proc_macro_attribute]
pub fn event(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::event(args.into(), item.into()).into()
}

#[doc = include_str!("actor.md")]
#[proc_macro_attribute]
pub fn actor(args: TokenStream, item: TokenStream) -> TokenStream {
    expand::actor(args.into(), item.into()).into()
}
