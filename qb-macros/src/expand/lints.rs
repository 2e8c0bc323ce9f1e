//! The user's lint attributes, repeated on the code that is generated beside their item.
//!
//! Generated code sets no level of its own: an `allow` is an error under the user's `forbid`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Meta};

/// Outer attributes that set lint levels. A later one overrides an earlier one.
#[derive(Clone, Default)]
pub struct Lints(TokenStream);

impl Lints {
    /// The levels of the item that the macro is on.
    pub fn of_item(attrs: &[Attribute]) -> Self {
        Self::copy(attrs, &["allow", "warn", "deny", "forbid"])
    }

    /// The levels of a method or a field.
    ///
    /// Several of these can share one generated item, so a stricter level is left out: it would
    /// apply to the others too, and rustc still enforces it where it is written.
    pub fn of_member(attrs: &[Attribute]) -> Self {
        Self::copy(attrs, &["allow", "warn"])
    }

    pub fn add(&mut self, inner: &Self) {
        inner.to_tokens(&mut self.0);
    }

    fn copy(attrs: &[Attribute], levels: &[&str]) -> Self {
        let copy = |attr: &Attribute| match &attr.meta {
            // The one exception: without it, a deprecated item would warn at its own definition.
            // A `forbid` would refuse that use of the item in any case.
            meta if meta.path().is_ident("deprecated") => Some(quote!(#[allow(deprecated)])),
            // Each copy of an `expect` would have to be fulfilled by itself.
            Meta::List(list) if list.path.is_ident("expect") => {
                let lints = &list.tokens;
                Some(quote!(#[allow(#lints)]))
            }
            Meta::List(list) if levels.iter().any(|level| list.path.is_ident(level)) => {
                Some(quote!(#[#list]))
            }
            _ => None,
        };
        Self(attrs.iter().filter_map(copy).collect())
    }
}

impl ToTokens for Lints {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
