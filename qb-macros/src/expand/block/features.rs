//! The list of a durable actor's rows, indexes, watches and workflows, which the runtime calls with the actor as an `Any`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::super::runtime::Runtime;
use super::super::span::generated;
use super::durable::Durable;
use super::index::Index;
use super::model::Model;

pub fn features(runtime: &Runtime, durable: &Durable, model: &Model) -> TokenStream {
    let (stored, option) = (
        quote!(#runtime::__private::stored),
        quote!(::core::option::Option),
    );
    let actor = quote!(#stored::cast::<Self>(__actor));
    let visits = durable.rows.iter().map(|row| {
        let (fields, span) = (&row.fields, generated(row.written.span()));
        let place = quote_spanned!(span=> &mut (*#actor) #(.#fields)*);
        quote!(__visit(#stored::collection(#place));)
    });
    let rows = match durable.rows[..] {
        [] => quote!(#option::None),
        _ => quote!(#option::Some(|__actor, __visit| { #(#visits)* })),
    };
    let indexes = model.indexes.iter().map(|Index { name, label, value, .. }| {
        let read = quote_spanned!(generated(value.span())=> index_value::<#value>(Self::#name(#actor)));
        quote!(#stored::Index { label: #label, read: |__actor| #stored::#read })
    });
    let watches = model.calls.valid.iter().filter(|call| call.is_watched).map(|call| {
        let (wire, name) = (&call.wire, &call.name);
        let value = call.wire.as_ref().map(|wire| quote_spanned!(generated(wire.span())=> #stored::watched(&Self::#name(#actor))));
        quote!(#stored::Watched { wire: #wire, read: |__actor| #value })
    });
    let definitions: Vec<_> = (model.calls.valid.iter().filter(|call| call.is_workflow))
        .map(|call| {
            let (wire, name, event) = (&call.wire, &call.name, model.calls.event_type(call));
            let fields = call.fields.iter().map(|field| &field.name);
            let span = call.wire.as_ref().map_or(name.span(), |wire| generated(wire.span()));
            let begin = quote_spanned!(span=> #stored::begin(__json, |__event: #event| Self::#name(#stored::flow::<Self>() #(, __event.#fields)*)));
            quote!(#stored::Definition::new::<#event>(#wire, |__json| #begin))
        })
        .collect();
    let workflows = match definitions[..] {
        [] => quote!(#option::None),
        _ => quote!(#stored::workflows(&const { [#(#definitions),*] })),
    };
    let downgrade = durable.downgrade(runtime);
    quote! {
        #stored::Features {
            rows: #rows,
            indexes: &const { [#(#indexes),*] },
            watches: &const { [#(#watches),*] },
            workflows: #workflows,
            downgrade: #downgrade,
        }
    }
}
