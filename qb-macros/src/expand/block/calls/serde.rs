//! serde's traits for the event of a `#[call(wire)]`.
//!
//! The JSON has the arguments alone: an object, or `null` if there are none. The traits are derived for a struct that is
//! generic in each argument, so one that lacks them is a single error. Only `#[serde(..)]` needs the real types.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, parse_quote};

use super::super::super::generics::assume;
use super::super::super::lints::Lints;
use super::super::super::runtime::Runtime;
use super::super::super::wire;
use super::model::{Call, Field};

/// `value` makes the event from variables that are named like its fields.
pub fn impls(
    runtime: &Runtime,
    call: &Call,
    generics: &Generics,
    lints: &Lints,
    value: TokenStream,
    phantom_of: Option<&TokenStream>,
) -> TokenStream {
    let (event, event_name) = (&call.event, call.event.to_string());
    let names: Vec<_> = call.fields.iter().map(|field| &field.name).collect();
    let types: Vec<_> = (0..names.len())
        .map(|index| format_ident!("__T{index}"))
        .collect();
    let body = if names.is_empty() {
        quote!(;)
    } else {
        quote!(<#(#types),*> { #(#names: #types),* })
    };

    let mut generics = generics.clone();
    let has_attributes = call.fields.iter().any(|field| !field.serde.is_empty());
    let storable = call
        .fields
        .iter()
        .filter(|field| field.serde.is_empty())
        .map(|field| {
            let ty = &field.ty;
            let name = &field.name;
            assume(quote!(#ty: #runtime::__private::stored::Argument<__names::#name>))
        });
    generics.make_where_clause().predicates.extend(storable);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let mut reading = generics.clone();
    reading.params.insert(0, parse_quote!('__de));
    let (reading, ..) = reading.split_for_impl();
    let result = quote!(::core::result::Result);
    let (arguments, write, read) = if has_attributes {
        let fields = call
            .fields
            .iter()
            .map(|Field { name, ty, serde }| quote!(#(#serde)* #name: #ty,));
        let phantom = phantom_of.map(
            |actor| quote!(#[serde(skip)] __actor: ::core::marker::PhantomData<fn() -> #actor>,),
        );
        let actor_arguments = type_generics.as_turbofish();
        (
            quote!(#[serde(remote = #event_name, bound = "")] struct __Arguments #impl_generics #where_clause { #(#fields)* #phantom }),
            quote!(__Arguments #actor_arguments::serialize(self, __to)),
            quote!(__Arguments #actor_arguments::deserialize(__from)),
        )
    } else {
        // A later program may have given it arguments.
        let pattern = if names.is_empty() {
            quote!(__serde::de::IgnoredAny)
        } else {
            quote!(__Arguments { #(#names),* })
        };
        (
            quote!(struct __Arguments #body),
            quote!(__serde::Serialize::serialize(&__Arguments { #(#names: &self.#names),* }, __to)),
            quote!(let #pattern = __serde::Deserialize::deserialize(__from)?; #result::Ok(#value)),
        )
    };
    let format = call
        .wire
        .as_ref()
        .map(|name| wire::format_value(runtime, name));
    // Their only use is in an error.
    let markers = names.iter().map(|name| {
        let mut name = (*name).clone();
        name.set_span(proc_macro2::Span::mixed_site());
        quote!(pub enum #name {})
    });
    let names_module = (!names.is_empty()).then(|| quote!(mod __names { #(#markers)* }));
    let impls = quote! {
        #lints
        const _: () = {
            // serde takes its path as text, in which `$crate` would be lost.
            use #runtime::__private::stored::serde as __serde;

            #names_module

            impl #impl_generics #runtime::__private::stored::WireCall for #event #type_generics #where_clause {
                const FORMAT: ::core::option::Option<#runtime::__private::stored::WireFormat<Self>> = #format;
            }

            #[derive(__serde::Serialize, __serde::Deserialize)]
            #[serde(crate = "__serde", rename = #event_name)]
            #arguments

            impl #impl_generics __serde::Serialize for #event #type_generics #where_clause {
                fn serialize<__S: __serde::Serializer>(&self, __to: __S) -> #result<__S::Ok, __S::Error> { #write }
            }

            impl #reading __serde::Deserialize<'__de> for #event #type_generics #where_clause {
                fn deserialize<__D: __serde::Deserializer<'__de>>(__from: __D) -> #result<Self, __D::Error> { #read }
            }
        };
    };
    wire::if_store(runtime, impls)
}
