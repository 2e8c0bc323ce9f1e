//! The wire name of an event or a call, under which it is stored or crosses to another process.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Generics, Ident, LitStr, WherePredicate, parse_quote};

use super::errors::Errors;
use super::lints::Lints;
use super::runtime::Runtime;
use super::span::generated;

/// `with` if the runtime has the feature `store`, and else an error at `span` that says what needs it.
pub fn with_store(runtime: &Runtime, span: Span, what: &str, with: TokenStream) -> TokenStream {
    let message =
        format!("{what} needs a store: turn on the feature `sqlite` or `store` of qb-runtime");
    let error = quote_spanned!(span=> ::core::compile_error!(#message););
    quote!(#runtime::__private::with_store! { { #with } { #error } })
}

/// The same with no error, for further parts of an item that has one.
pub fn if_store(runtime: &Runtime, with: TokenStream) -> TokenStream {
    quote!(#runtime::__private::with_store! { { #with } {} })
}

pub fn check(name: &LitStr, errors: &mut Errors) {
    let text = name.value();
    if text.is_empty() || text.len() > 255 || text.contains(char::is_control) {
        errors.at(
            name,
            "a wire name has 1 to 255 bytes, and no control characters",
        );
    }
}

/// The constant for the event's impl of `Event`.
pub fn format(runtime: &Runtime, name: &LitStr) -> TokenStream {
    constant(runtime, &format_value(runtime, name))
}

/// The same through a trait whose bounds name the call's arguments.
pub fn format_of_call(runtime: &Runtime, name: &LitStr) -> TokenStream {
    constant(
        runtime,
        &quote_spanned!(generated(name.span())=> <Self as #runtime::__private::stored::WireCall>::FORMAT),
    )
}

pub fn format_value(runtime: &Runtime, name: &LitStr) -> TokenStream {
    let stored = quote!(#runtime::__private::stored);
    quote_spanned!(generated(name.span())=> #stored::wire_format::<Self>(#name))
}

fn constant(runtime: &Runtime, value: &TokenStream) -> TokenStream {
    if_store(
        runtime,
        quote!(const WIRE: ::core::option::Option<#runtime::__private::stored::WireFormat<Self>> = #value;),
    )
}

/// What that constant needs of a generic type.
pub fn bounds<'a>(
    runtime: &Runtime,
    types: impl IntoIterator<Item = &'a TokenStream>,
) -> Vec<WherePredicate> {
    types
        .into_iter()
        .map(|ty| parse_quote!(#ty: #runtime::__private::Storable))
        .collect()
}

/// The impl of `Wire`.
pub fn marker(
    runtime: &Runtime,
    name: &LitStr,
    event: &Ident,
    generics: &Generics,
    lints: &Lints,
) -> TokenStream {
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let marker = quote! {
        #lints
        impl #impl_generics #runtime::Wire for #event #type_generics #where_clause {
            const NAME: &'static ::core::primitive::str = #name;
        }
    };
    with_store(runtime, name.span(), "a wire name", marker)
}
