//! `durable = self.field`, with its `version` and `upgrade`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Lit};

use super::super::args::Args;
use super::super::errors::Errors;
use super::super::runtime::Runtime;
use super::super::span::generated;
use super::super::wire;
use super::state::State;

pub struct Durable {
    /// `None` after an error. The actor still counts as durable, so that its uses give no errors of their own.
    field: Option<State>,
    version: Option<Expr>,
    upgrade: Option<Expr>,
}

impl Durable {
    pub fn of(args: &Args, errors: &mut Errors) -> Option<Self> {
        let Some(written) = &args.durable else {
            if let Some(stray) = args
                .version
                .as_ref()
                .or(args.upgrade.as_ref())
                .filter(|_| !args.has_unparsed())
            {
                errors.at(
                    stray,
                    "only stored state has versions: add `durable = self.field`",
                );
            }
            return args.has_unparsed().then_some(Self {
                field: None,
                version: None,
                upgrade: None,
            });
        };
        let mut version = args.version.clone();
        let number = match &args.version {
            Some(Expr::Lit(ExprLit {
                lit: Lit::Int(number),
                ..
            })) => number.base10_parse::<u32>().ok(),
            Some(Expr::Lit(other)) => {
                errors.at(other, "a version is a whole number: write `version = 2`");
                version = None;
                None
            }
            Some(_) => None,
            None => Some(1),
        };
        match (number, &args.version, &args.upgrade) {
            (Some(0), Some(version), _) => errors.at(version, "versions begin at 1"),
            (Some(1), _, Some(upgrade)) => errors.at(upgrade, "no state is older than version 1, so this would never be called: add `version = 2`"),
            _ => {}
        }
        let not_a_field = || {
            Error::new_spanned(
                written,
                "what is stored is one field of the actor: write `durable = self.field`",
            )
        };
        let field = State::new(written)
            .ok()
            .filter(|state| !state.fields.is_empty())
            .ok_or_else(not_a_field);
        Some(Self {
            field: errors.check(field),
            version: version.filter(|_| number != Some(0)),
            upgrade: args.upgrade.clone(),
        })
    }

    /// The constant for the actor's impl of `Handlers`. `handlers` has an expression for each of its events.
    pub fn persistence(
        &self,
        runtime: &Runtime,
        checks_for_cells: bool,
        handlers: impl Iterator<Item = TokenStream>,
    ) -> TokenStream {
        let Some(State {
            fields, written, ..
        }) = &self.field
        else {
            return TokenStream::new();
        };
        let (stored, span) = (
            quote!(#runtime::__private::stored),
            generated(written.span()),
        );
        let version = self
            .version
            .as_ref()
            .map_or_else(|| quote!(1), |version| quote!(#version));
        let upgrade = match &self.upgrade {
            Some(upgrade) => quote!({
                let __upgrade: #stored::Upgrade = #upgrade;
                ::core::option::Option::Some(__upgrade)
            }),
            None => quote!(::core::option::Option::None),
        };
        let place = quote_spanned!(span=> (*__actor) #(.#fields)*);
        let codec = quote_spanned!(span=> #stored::codec_of(&#place));
        let immutable =
            checks_for_cells.then(|| quote_spanned!(span=> #stored::immutable(&#place);));
        let save = quote_spanned!(span=> |__actor| { #immutable (#codec.write)(&#place) });
        let check = quote_spanned!(span=> |__actor, __json| (#codec.check)(&#place, __json));
        let load = quote_spanned! {span=>
            |__actor, __stored, __json| {
                #place = (#codec.read)(__json, __stored, #version, #upgrade)?;
                ::core::result::Result::Ok(())
            }
        };
        wire::if_store(
            runtime,
            quote! {
                const PERSISTENCE: ::core::option::Option<#stored::Persistence<Self>> =
                    #stored::persistence::<Self>(#version, #save, #check, #load, &const { [#(#handlers),*] });
            },
        )
    }

    /// `marker` is the impl of `Durable`.
    pub fn require_store(&self, runtime: &Runtime, marker: TokenStream) -> TokenStream {
        match &self.field {
            Some(field) => {
                wire::with_store(runtime, field.written.span(), "a durable actor", marker)
            }
            None => wire::if_store(runtime, marker),
        }
    }
}
