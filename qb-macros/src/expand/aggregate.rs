//! `#[actor(aggregate)]`: the `Aggregate` impl and the `gather()` builder.
//!
//! The builder has a type parameter per part, which is `Missing` until that part's method replaces
//! it with the `Given` plan of an ask. The builder is an `Ask` once none is missing.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Fields, GenericParam, Generics, parse_quote};

use super::args::{Args, Key};
use super::cfg::Cfg;
use super::errors::Errors;
use super::generics::{assume, bounded, refuse_lifetimes, replace_self};
use super::lints::Lints;
use super::runtime::Runtime;
use super::span::local;

/// The methods of `Ask` that the builder repeats, since only an inherent method's error can name
/// the part that is missing.
const ASK_METHODS: [&str; 12] = [
    "map",
    "and_ask",
    "timeout",
    "deadline",
    "without_deadline",
    "through",
    "settled",
    "boxed",
    "wait",
    "on_reply",
    "reply_to",
    "send_to",
];

pub fn expand(
    args: &Args,
    mut input: DeriveInput,
    item: &TokenStream,
    mut errors: Errors,
) -> TokenStream {
    args.allow(&[Key::Aggregate], &mut errors);
    refuse_lifetimes(&input.generics, "an aggregator", &mut errors);
    let mut cfg = Cfg::take_from(&mut input.attrs);
    let Data::Struct(DataStruct {
        fields: Fields::Named(fields),
        ..
    }) = &input.data
    else {
        errors.at(
            &input.ident,
            "an aggregator is a struct with named fields, one for each reply that it gathers",
        );
        return quote!(#input #errors);
    };
    let (name, (_, type_generics, _)) = (&input.ident, input.generics.split_for_impl());
    let whole = quote!(#name #type_generics);
    let mut lints = Lints::of_item(&input.attrs);
    let parts = fields
        .named
        .iter()
        .filter_map(|field| {
            lints.add(&Lints::of_member(&cfg.resolve(&field.attrs)?));
            Some((field.ident.as_ref()?, &field.ty))
        })
        .enumerate()
        .map(|(index, (name, ty))| Part {
            name,
            ty: replace_self(ty.to_token_stream(), &whole),
            param: format_ident!("__P{index}"),
            given: format_ident!("__Given{index}"),
        })
        .collect();
    if let Some(second_pass) = cfg.second_pass(args, item) {
        return second_pass;
    }
    let aggregator = Aggregator::new(args.runtime(), &input, whole, parts);
    let (aggregate, builder, ask) = (
        aggregator.aggregate(),
        aggregator.builder(),
        aggregator.ask(),
    );
    quote! {
        #input
        #lints
        const _: () = { #aggregate #builder #ask };
        #errors
    }
}

struct Part<'a> {
    name: &'a Ident,
    ty: TokenStream,
    /// The builder's type parameter for this part.
    param: Ident,
    /// The trait whose error says that this part is missing.
    given: Ident,
}

struct Aggregator<'a> {
    runtime: Runtime,
    input: &'a DeriveInput,
    /// The user's struct, as a type.
    whole: TokenStream,
    generics: Generics,
    builder: Ident,
    parts: Vec<Part<'a>>,
}

impl<'a> Aggregator<'a> {
    fn new(
        runtime: Runtime,
        input: &'a DeriveInput,
        whole: TokenStream,
        parts: Vec<Part<'a>>,
    ) -> Self {
        let mut generics = bounded(&input.generics, || {
            [parse_quote!(Self: ::core::marker::Send + 'static)]
        });
        if let Some(clause) = &mut generics.where_clause {
            let replaced = replace_self(clause.to_token_stream(), &whole);
            *clause = parse_quote!(#replaced);
        }
        let builder = builder_name(input, &runtime, &parts);
        Self {
            runtime,
            input,
            whole,
            generics,
            builder,
            parts,
        }
    }

    fn aggregate(&self) -> TokenStream {
        let Self {
            runtime,
            whole,
            parts,
            ..
        } = self;
        let (impl_generics, _, where_clause) = self.generics.split_for_impl();
        let labels = parts.iter().map(|part| part.name.unraw().to_string());
        let names = parts.iter().map(|part| part.name);
        let locals = || (0..parts.len()).map(|index| local(format_args!("part{index}")));
        let (types, pattern, locals) = (
            list(parts.iter().map(|part| &part.ty)),
            list(locals()),
            locals(),
        );
        quote! {
            impl #impl_generics #runtime::__private::Aggregate<#types> for #whole #where_clause {
                const PARTS: &'static [&'static ::core::primitive::str] = &[#(#labels),*];
                fn assemble(#pattern: #types) -> Self {
                    Self { #(#names: #locals),* }
                }
            }
        }
    }

    fn builder(&self) -> TokenStream {
        let Self {
            runtime,
            whole,
            builder,
            parts,
            ..
        } = self;
        let (vis, params) = (&self.input.vis, self.params());
        let (impl_generics, _, where_clause) = self.generics.split_for_impl();
        let builder_generics = self.generics_with(params.iter().map(|param| parse_quote!(#param)));
        let missing = vec![quote!(#runtime::__private::Missing); parts.len()];
        let setters = parts
            .iter()
            .enumerate()
            .map(|(index, part)| self.setter(index, part));
        // A part may be called `map` or `timeout`, and then has that name to itself.
        let ask_methods = ASK_METHODS
            .iter()
            .filter(|method| parts.iter().all(|part| part.name.unraw() != method))
            .map(|method| format_ident!("{method}"));
        quote! {
            #[must_use = "an ask does nothing until it is run"]
            pub struct #builder<__Whole, #(#params),*>(#(#params,)* ::core::marker::PhantomData<fn() -> __Whole>);

            impl #impl_generics #whole #where_clause {
                /// Starts an ask that gathers one reply for each field.
                #vis fn gather() -> #builder<Self, #(#missing),*> {
                    #builder(#(#missing,)* ::core::marker::PhantomData)
                }
            }

            impl #builder_generics #builder<#whole, #(#params),*> #where_clause {
                #(#setters)*
                #runtime::__private::ask_methods!(#whole: #(#ask_methods)*);
            }
        }
    }

    fn setter(&self, index: usize, part: &Part) -> TokenStream {
        let Self {
            runtime,
            whole,
            builder,
            ..
        } = self;
        let Part {
            name, ty, param, ..
        } = part;
        let mut params: Vec<_> = self
            .params()
            .iter()
            .map(ToTokens::to_token_stream)
            .collect();
        params[index] = quote!(#runtime::__private::Given<__Ask::Plan>);
        let mut values = self.values();
        values[index] = quote!(__ask.into_part());
        quote! {
            /// Gives the ask whose reply fills the field of this name.
            pub fn #name<__Ask, __Form>(self, __ask: __Ask) -> #builder<#whole, #(#params),*>
            where
                __Ask: #runtime::__private::Part<#whole, #ty, __Form>,
                #param: #runtime::__private::Vacant<#whole>,
            {
                #builder(#(#values,)* ::core::marker::PhantomData)
            }
        }
    }

    fn ask(&self) -> TokenStream {
        let Self {
            runtime,
            whole,
            builder,
            parts,
            ..
        } = self;
        let private = quote!(#runtime::__private);
        let traits = parts.iter().map(|Part { name, given, .. }| {
            let message = format!(
                "the part `{}` of `{}` is missing",
                name.unraw(),
                self.input.ident
            );
            let label = format!("add `.{name}(ask)` after `gather()`");
            quote! {
                #[diagnostic::on_unimplemented(message = #message, label = #label)]
                pub trait #given: ::core::marker::Send + 'static {
                    type Plan: #private::Plan;
                    fn plan(self) -> Self::Plan;
                }
                #[diagnostic::do_not_recommend]
                impl<__P: #private::Plan> #given for #private::Given<__P> {
                    type Plan = __P;
                    fn plan(self) -> __P {
                        self.0
                    }
                }
            }
        });
        let generics = self.generics_with(parts.iter().map(
            |Part {
                 ty, param, given, ..
             }| parse_quote!(#param: #given<Plan: #private::Plan<Output = #ty>>),
        ));
        // Assumed, so that a field that is not `Send` is one error, from the `Aggregate` impl.
        let mut assumed = self.generics.clone();
        let sent = [whole].into_iter().chain(parts.iter().map(|part| &part.ty));
        let sent = sent.map(|ty| assume(quote!(#ty: ::core::marker::Send)));
        assumed.make_where_clause().predicates.extend(sent);
        let (params, where_clause) = (self.params(), &assumed.where_clause);
        let plans = list(params.iter().map(|param| quote!(#param::Plan)));
        let values = list(self.values().into_iter().map(|value| quote!(#value.plan())));
        quote! {
            #(#traits)*

            #[diagnostic::do_not_recommend]
            impl<__Whole, #(#params),*> #private::Sealed for #builder<__Whole, #(#params),*> {}

            impl #generics #runtime::Ask for #builder<#whole, #(#params),*> #where_clause {
                type Reply = #whole;
                type Plan = #private::Gather<#whole, #plans>;
                fn into_plan(self) -> Self::Plan {
                    #private::Gather::new(#values)
                }
            }

            impl #generics ::core::future::IntoFuture for #builder<#whole, #(#params),*> #where_clause {
                type Output = ::core::result::Result<#whole, #runtime::AskError>;
                type IntoFuture = #private::AskFuture<#private::Gather<#whole, #plans>>;
                fn into_future(self) -> Self::IntoFuture {
                    #private::AskFuture::new(#runtime::Ask::into_plan(self))
                }
            }
        }
    }

    fn params(&self) -> Vec<&Ident> {
        self.parts.iter().map(|part| &part.param).collect()
    }

    /// The builder's fields, as expressions.
    fn values(&self) -> Vec<TokenStream> {
        let indices = (0..self.parts.len()).map(syn::Index::from);
        indices.map(|index| quote!(self.#index)).collect()
    }

    /// The `<..>` of an impl, with the user's parameters and then `more`.
    fn generics_with(&self, more: impl Iterator<Item = GenericParam>) -> TokenStream {
        let mut generics = self.generics.clone();
        generics.params.extend(more);
        replace_self(generics.split_for_impl().0.into_token_stream(), &self.whole)
    }
}

/// `ReportBuilder` for `Report`, which reads well in errors.
///
/// Only generated code sees the builder. There it would hide a type of the user's with the same
/// name, so it gets a prefix if that code has the name, or a macro that could expand to it.
fn builder_name(input: &DeriveInput, runtime: &Runtime, parts: &[Part]) -> Ident {
    let name = format!("{}Builder", input.ident.unraw());
    let (generics, types) = (&input.generics, parts.iter().map(|part| &part.ty));
    let where_clause = &generics.where_clause;
    let repeated = quote!(#runtime #generics #where_clause #(#types)*).to_string();
    let may_collide = repeated.contains(&name) || repeated.contains('!');
    let prefix = if may_collide { "__" } else { "" };
    Ident::new(&format!("{prefix}{name}"), Span::call_site())
}

/// `(a, (b, ()))`, as a type, a value or a pattern.
fn list(items: impl DoubleEndedIterator<Item = impl ToTokens>) -> TokenStream {
    items.rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}
