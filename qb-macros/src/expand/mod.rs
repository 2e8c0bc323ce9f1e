//! From the user's tokens to generated code.
//!
//! Two rules hold throughout. The user's item is emitted whatever is wrong with it, together with
//! as many impls as can be made, so that one mistake gives one error. And types are judged by rustc,
//! through the traits of `qb_runtime::__private`, so that aliases work.
//!
//! A generated name that shares a scope with the user's tokens begins with two underscores.
//!
//! Nothing in here names `proc_macro` or `crate`: the test of `examples/expanded` compiles this
//! module as ordinary code.

mod aggregate;
mod args;
mod block;
mod cfg;
mod declaration;
mod errors;
mod event;
mod generics;
mod lints;
mod runtime;
mod span;
mod wire;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Item};

use args::{Args, Key};
use errors::Errors;

/// Expands `#[event(args)] item`.
pub fn event(args: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let args = Args::parse(args, &mut errors);
    let impls = match struct_or_enum(item.clone()) {
        Some(input) => event::expand(&args, &input, &mut errors),
        None => wrong_item(&item, "`#[event]` goes on a struct or an enum"),
    };
    quote!(#item #impls #errors)
}

/// Expands `#[actor(args)] item`.
pub fn actor(args: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let args = Args::parse(args, &mut errors);
    if let Ok(block) = syn::parse2(item.clone()) {
        return block::expand(&args, block, &item, errors);
    }
    let impls = match struct_or_enum(item.clone()) {
        Some(input) if args.has(Key::Aggregate) => {
            return aggregate::expand(&args, input, &item, errors);
        }
        Some(input) => declaration::expand(&args, &input, &mut errors),
        None => wrong_item(&item, "`#[actor]` goes on a struct and on its `impl` block"),
    };
    quote!(#item #impls #errors)
}

fn struct_or_enum(item: TokenStream) -> Option<DeriveInput> {
    syn::parse2::<DeriveInput>(item)
        .ok()
        .filter(|input| !matches!(input.data, Data::Union(_)))
}

/// The error for an attribute on the wrong kind of item. A syntax error is left to rustc.
fn wrong_item(item: &TokenStream, message: &str) -> TokenStream {
    match syn::parse2::<Item>(item.clone()) {
        Ok(_) => syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error(),
        Err(_) => TokenStream::new(),
    }
}
