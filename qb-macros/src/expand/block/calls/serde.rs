//! serde's traits for the event of a `#[call(wire)]`.
//!
//! They are derived for a struct that is generic in each argument. An argument that lacks them is then one error, at
//! the wire name, and the JSON has the arguments alone: an object, or `null` if there are none.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, parse_quote};

use super::super::super::generics::assume;
use super::super::super::lints::Lints;
use super::super::super::runtime::Runtime;
use super::super::super::wire;
use super::model::Call;

/// `value` makes the event from variables that are named like its fields.
pub fn impls(
    runtime: &Runtime,
    call: &Call,
    generics: &Generics,
    lints: &Lints,
    value: TokenStream,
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
    let storable = call.fields.iter().map(|field| {
        let ty = &field.ty;
        assume(quote!(#ty: #runtime::__private::Storable))
    });
    generics.make_where_clause().predicates.extend(storable);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let mut reading = generics.clone();
    reading.params.insert(0, parse_quote!('__de));
    let (reading, ..) = reading.split_for_impl();
    let result = quote!(::core::result::Result);
    let impls = quote! {
        #lints
        const _: () = {
            // serde takes its path as text, in which `$crate` would be lost.
            use #runtime::__private::stored::serde as __serde;

            #[derive(__serde::Serialize, __serde::Deserialize)]
            #[serde(crate = "__serde", rename = #event_name)]
            struct __Arguments #body

            impl #impl_generics __serde::Serialize for #event #type_generics #where_clause {
                fn serialize<__S: __serde::Serializer>(&self, __to: __S) -> #result<__S::Ok, __S::Error> {
                    __serde::Serialize::serialize(&__Arguments { #(#names: &self.#names),* }, __to)
                }
            }

            impl #reading __serde::Deserialize<'__de> for #event #type_generics #where_clause {
                fn deserialize<__D: __serde::Deserializer<'__de>>(__from: __D) -> #result<Self, __D::Error> {
                    let __Arguments { #(#names),* } = __serde::Deserialize::deserialize(__from)?;
                    #result::Ok(#value)
                }
            }
        };
    };
    wire::if_store(runtime, impls)
}
