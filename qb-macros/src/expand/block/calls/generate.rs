//! The items for an actor's calls: an event for each, and the trait with their methods.

use std::collections::HashSet;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{GenericParam, Generics, parse_quote};

use super::super::super::generics::assume;
use super::super::super::lints::Lints;
use super::super::super::runtime::Runtime;
use super::super::super::span::{SpanRange, generated};
use super::super::super::wire;
use super::model::{BrokenCall, Call, Calls, Field};
use super::{serde, visibility};

/// `lints` are those of the block.
pub fn items(runtime: &Runtime, calls: &Calls, lints: &Lints) -> TokenStream {
    if calls.valid.is_empty() && calls.broken.is_empty() {
        return TokenStream::new();
    }
    let is_shared = !visibility::is_private(&calls.vis);
    let has_replies = calls.valid.iter().any(|call| call.reply.is_some());
    let code = Code {
        runtime,
        calls,
        lints,
        generics: calls.generics(),
        replies: (is_shared && has_replies).then(|| format_ident!("__{}Replies", calls.actor_name)),
    };
    let events = calls.valid.iter().enumerate();
    let events = events.map(|(index, call)| code.event(index, call));
    let (replies, methods) = (code.reply_table(), code.calls_trait());
    let clashes = clashing_wire_names(calls).map(|error| error.to_compile_error());
    quote!(#(#events)* #replies #methods #(#clashes)*)
}

fn clashing_wire_names(calls: &Calls) -> impl Iterator<Item = syn::Error> {
    let mut seen = HashSet::new();
    let names = calls.valid.iter().filter_map(|call| call.wire.as_ref());
    names
        .filter(move |name| !seen.insert(name.value()))
        .map(|name| {
            let message =
                "another call has this wire name: give each its own, by `wire = \"name\"`";
            syn::Error::new(name.span(), message)
        })
}

struct Code<'a> {
    runtime: &'a Runtime,
    calls: &'a Calls,
    lints: &'a Lints,
    generics: Generics,
    /// The type through which replies are named, if the trait is visible outside its module.
    ///
    /// rustc refuses a private type as the `Reply` of a more visible event or ask, and a macro
    /// cannot tell which types are private. It accepts a projection that resolves to one.
    replies: Option<Ident>,
}

impl Code<'_> {
    /// The struct, and its impls of `Event` and `Request`.
    fn event(&self, index: usize, call: &Call) -> TokenStream {
        let Self { runtime, calls, .. } = self;
        let (name, lints) = (&call.event, self.lints_of(call));
        let (impl_generics, type_generics, where_clause) = self.generics.split_for_impl();
        let vis = visibility::repeated(&call.vis);
        let doc = format!(
            "The event of the call `{}::{}`.",
            calls.actor_name,
            call.name.unraw()
        );

        let actor = &calls.actor;
        let phantom = calls.needs_phantom(call);
        let marker = phantom.then(|| quote!(__actor: ::core::marker::PhantomData<fn() -> #actor>,));
        let fields = call.fields.iter().map(|Field { name, ty, .. }| {
            quote! {
                /// The argument of this name.
                #vis #name: #ty,
            }
        });
        let body = if call.fields.is_empty() && !phantom {
            quote!(;)
        } else {
            quote!({ #(#fields)* #marker })
        };
        let constructor = phantom.then(|| {
            let (params, value) = (params(call), self.event_value(call));
            quote! {
                #lints
                impl #impl_generics #name #type_generics #where_clause {
                    /// Makes the event from the call's arguments.
                    #vis fn new(#params) -> Self { #value }
                }
            }
        });

        let reply = self.reply(index, call);
        let request = reply.is_some().then(|| {
            // Assuming the supertrait keeps an argument that is not `Send` to one error.
            let mut generics = self.generics.clone();
            let assumption = assume(quote!(Self: #runtime::Event));
            generics.make_where_clause().predicates.push(assumption);
            let where_clause = &generics.where_clause;
            quote!(#lints impl #impl_generics #runtime::Request for #name #type_generics #where_clause {})
        });
        let reply = reply.unwrap_or_else(|| quote!(#runtime::NoReply));
        let (format, marker) = (call.wire.as_ref())
            .map(|wire| {
                let marker = wire::marker(runtime, wire, name, &self.generics, &lints);
                let serde = serde::impls(
                    runtime,
                    call,
                    &self.generics,
                    &lints,
                    self.event_value(call),
                    phantom.then_some(actor),
                );
                (wire::format_of_call(runtime, wire), quote!(#marker #serde))
            })
            .unzip();
        quote! {
            #[doc = #doc]
            #lints
            #vis struct #name #impl_generics #where_clause #body
            #constructor
            #lints
            impl #impl_generics #runtime::Event for #name #type_generics #where_clause {
                type Reply = #reply;
                #format
            }
            #request
            #marker
        }
    }

    /// The event, made from variables that are named like its fields.
    fn event_value(&self, call: &Call) -> TokenStream {
        let (name, fields) = (&call.event, call.fields.iter().map(|field| &field.name));
        let (_, type_generics, _) = self.generics.split_for_impl();
        let arguments = type_generics.as_turbofish();
        let phantom = self.calls.needs_phantom(call);
        let marker = phantom.then(|| quote!(__actor: ::core::marker::PhantomData));
        quote!(#name #arguments { #(#fields,)* #marker })
    }

    /// The reply of the call at `index`, as generated items name it.
    fn reply(&self, index: usize, call: &Call) -> Option<TokenStream> {
        let written = call.reply.as_ref()?;
        let Some(replies) = &self.replies else {
            return Some(written.clone());
        };
        let (runtime, index) = (self.runtime, Literal::usize_unsuffixed(index));
        let (_, type_generics, _) = self.generics.split_for_impl();
        // An error about the reply is shown where the user wrote it.
        let SpanRange { first, last } = SpanRange::of(written);
        let open = quote_spanned!(generated(first)=> <);
        Some(quote_spanned! {generated(last)=>
            #open #replies #type_generics as #runtime::__private::ReplyOf<#index>>::Type
        })
    }

    /// The type of `self.replies`, with an impl for each reply.
    fn reply_table(&self) -> Option<TokenStream> {
        let Self {
            runtime,
            calls,
            lints,
            ..
        } = self;
        let (replies, actor) = (self.replies.as_ref()?, &calls.actor);
        let (impl_generics, type_generics, where_clause) = self.generics.split_for_impl();
        let impls = calls.valid.iter().enumerate().filter_map(|(index, call)| {
            let (reply, index) = (call.reply.as_ref()?, Literal::usize_unsuffixed(index));
            let mut generics = self.generics.clone();
            generics.params.push(parse_quote!(__Reply));
            let equal = parse_quote!(#reply: #runtime::__private::Identity<Type = __Reply>);
            generics.make_where_clause().predicates.push(equal);
            let (lints, (impl_generics, _, where_clause)) = (self.lints_of(call), generics.split_for_impl());
            Some(quote! {
                #lints
                impl #impl_generics #runtime::__private::ReplyOf<#index> for #replies #type_generics #where_clause {
                    type Type = __Reply;
                }
            })
        });
        let vis = visibility::repeated(&calls.vis);
        Some(quote! {
            #[doc(hidden)]
            #lints
            #vis struct #replies #impl_generics (::core::marker::PhantomData<fn() -> #actor>) #where_clause;
            #(#impls)*
        })
    }

    /// The trait, and its one impl for every handle to the actor.
    fn calls_trait(&self) -> TokenStream {
        let Self {
            runtime,
            calls,
            lints,
            ..
        } = self;
        let (actor, vis) = (&calls.actor, visibility::repeated(&calls.vis));
        let name = Ident::new(&calls.trait_name(), Span::call_site());
        let doc = format!(
            "The calls of `{}`, as methods of its address.",
            calls.actor_name
        );
        let target = quote!(#runtime::__private::CallTarget<Actor = #actor>);
        let methods = calls.valid.iter().enumerate();
        let methods = methods.map(|(index, call)| self.method(index, call));
        let watches = calls
            .valid
            .iter()
            .enumerate()
            .filter_map(|(index, call)| self.watch(index, call));
        let stubs = calls.broken.iter().map(stub);

        let (trait_generics, type_generics, where_clause) = self.generics.split_for_impl();
        let mut generics = self.generics.clone();
        generics.params.push(parse_quote!(__Target: #target));
        let (impl_generics, ..) = generics.split_for_impl();
        quote! {
            #[doc = #doc]
            #lints
            #vis trait #name #trait_generics: #target #where_clause {
                #(#methods)*
                #(#watches)*
                #(#stubs)*
            }
            #lints
            impl #impl_generics #name #type_generics for __Target #where_clause {}
        }
    }

    fn method(&self, index: usize, call: &Call) -> TokenStream {
        let Call {
            name, docs, lints, ..
        } = call;
        let runtime = self.runtime;
        let (params, event) = (params(call), self.event_value(call));
        let is_documented = docs.iter().any(|attr| attr.path().is_ident("doc"));
        let doc = (!is_documented).then(|| {
            let doc = format!("Calls `{}::{}`.", self.calls.actor_name, name.unraw());
            quote!(#[doc = #doc])
        });
        let head = quote!(#doc #(#docs)* #lints #[inline] fn #name(&self, #params));
        let Some(reply) = self.reply(index, call) else {
            return quote!(#head { #runtime::__private::CallTarget::send(self, #event); });
        };
        // Without `use<..>`, the ask would borrow `self`.
        let captured = self.generics.params.iter().map(|param| match param {
            GenericParam::Lifetime(param) => param.lifetime.to_token_stream(),
            GenericParam::Type(param) => param.ident.to_token_stream(),
            GenericParam::Const(param) => param.ident.to_token_stream(),
        });
        let captured = quote!(use<#(#captured,)* Self>);
        let mut ask = quote!(#runtime::__private::CallTarget::ask(self, #event));
        if call.is_workflow {
            ask = quote!(#runtime::__private::ask_workflow(#ask));
        }
        let method = |reply: &TokenStream| quote!(#head -> impl #runtime::Ask<Reply = #reply> + #captured { #ask });
        match call.reply.as_ref().filter(|_| self.replies.is_some()) {
            // rustdoc shows the reply as it was written.
            Some(written) => {
                let (shown, compiled) = (method(written), method(&reply));
                quote!(#[cfg(doc)] #shown #[cfg(not(doc))] #compiled)
            }
            None => method(&reply),
        }
    }

    fn watch(&self, index: usize, call: &Call) -> Option<TokenStream> {
        let (runtime, actor, wire, lints) =
            (self.runtime, &self.calls.actor, &call.wire, &call.lints);
        let (name, reply) = (
            format_ident!("watch_{}", call.name),
            self.reply(index, call).filter(|_| call.is_watched)?,
        );
        let doc = format!(
            "The value of `{}::{}` now, and then each different one.",
            self.calls.actor_name,
            call.name.unraw()
        );
        let method = quote! {
            #[doc = #doc]
            #lints
            fn #name(&self) -> #runtime::store::Watch<#reply> where Self: ::core::borrow::Borrow<#runtime::Entity<#actor>> {
                #runtime::__private::stored::watch(::core::borrow::Borrow::borrow(self), #wire)
            }
        };
        Some(wire::if_store(runtime, method))
    }

    fn lints_of(&self, call: &Call) -> Lints {
        let mut lints = self.lints.clone();
        lints.add(&call.lints);
        lints
    }
}

fn params(call: &Call) -> TokenStream {
    let params = call
        .fields
        .iter()
        .map(|Field { name, ty, .. }| quote!(#name: #ty));
    quote!(#(#params),*)
}

/// The method of a broken call. The error is in its return type, so rustc accepts any use of that.
fn stub(call: &BrokenCall) -> TokenStream {
    let BrokenCall {
        name,
        generics,
        params,
        error,
    } = call;
    let (error, where_clause) = (error.to_compile_error(), &generics.where_clause);
    quote!(fn #name #generics(&self, #(_: #params),*) -> [(); #error] #where_clause { loop {} })
}
