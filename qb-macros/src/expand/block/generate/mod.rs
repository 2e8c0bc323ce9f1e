//! The impls for an actor: `Handlers`, and one `Handles` per event.

mod methods;
mod state;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse_quote;

use super::super::generics::bounded;
use super::super::lints::Lints;
use super::super::runtime::Runtime;
use super::super::span::SpanRange;
use super::model::{Handled, Model};
use super::parse::Block;
use methods::{Code, event_part};
use state::{is_ready, variant};

pub fn impls(runtime: &Runtime, block: &Block, model: &Model) -> TokenStream {
    let code = Code::new(runtime, model.durable.is_some());
    let (actor, lints) = (&block.self_ty, Lints::of_item(&block.attrs));
    let generics = bounded(&block.generics, || {
        [parse_quote!(Self: 'static)]
            .into_iter()
            .chain(model.calls.bounds())
    });
    let (impl_generics, _, where_clause) = generics.split_for_impl();

    let defaults = runtime.private_at("defaults", SpanRange::of(actor));
    let entries = model.events.iter().map(|Handled { event, lints, .. }| {
        let event = event_part(runtime, event, "Event");
        quote!(#lints #runtime::EventEntry::of::<#event>())
    });
    let hooks = model
        .hooks
        .iter()
        .map(|(hook, method)| code.hook(*hook, method));
    let variant = model.state.as_ref().map(|state| variant(runtime, state));
    let (persistence, durable) = model
        .durable
        .as_ref()
        .map(|durable| {
            let handlers = model.events.iter().map(|Handled { event, lints, .. }| {
                let event = event_part(runtime, event, "Event");
                quote!(#lints #runtime::__private::stored::wire_handler::<Self, #event>())
            });
            let marker =
                quote!(#lints impl #impl_generics #runtime::Durable for #actor #where_clause {});
            // Nothing is known of a type parameter, so a generic state is checked only as it runs.
            let checks_for_cells =
                model.has_reader() && block.generics.type_params().next().is_none();
            (
                durable.persistence(
                    runtime,
                    checks_for_cells,
                    handlers,
                    &super::features::features(runtime, durable, model),
                ),
                durable.require_store(runtime, marker),
            )
        })
        .unzip();
    let handles = model.events.iter().map(|handled| {
        let (event, own_lints) = (&handled.event, &handled.lints);
        let handle = code.handle(handled, model.state.as_ref());
        let facts = code.facts(handled);
        let postpones = is_ready(handled, model.state.as_ref()).map(|is_ready| quote! {
            #lints #own_lints
            impl #impl_generics #runtime::__private::Postpones<#event> for #actor #where_clause { #is_ready }
        });
        quote! {
            #postpones
            #lints #own_lints
            impl #impl_generics #runtime::Handles<#event> for #actor #where_clause { #facts #handle }
        }
    });
    quote! {
        #lints
        impl #impl_generics #runtime::__private::Handlers for #actor #where_clause {
            const DECLARED: #runtime::__private::Defaults = #defaults::<#actor>();
            const EVENTS: &'static [#runtime::EventEntry<Self>] = &[#(#entries),*];
            #(#hooks)*
            #variant
            #persistence
        }
        #durable
        #(#handles)*
    }
}
