//! `#[cfg]` and `#[cfg_attr]` on methods, parameters and fields.
//!
//! rustc hands an attribute macro these unevaluated, but it does evaluate the ones on the item
//! itself. So an item that has any is expanded twice. The first pass only copies each predicate
//! onto the item, as `#[cfg_attr(predicate, __qb_cfg(index))]`, and the second reads which held.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, LitInt, Meta, Token};

use super::args::Args;

pub struct Cfg {
    /// Each predicate met so far. Both passes meet them in the same order.
    predicates: Vec<TokenStream>,
    /// In the second pass, the indices of those that hold.
    held: Option<Vec<usize>>,
}

impl Cfg {
    /// Removes the `__qb_cfg` attributes that a first pass left on the item, and reads them.
    pub fn take_from(item_attrs: &mut Vec<Attribute>) -> Self {
        let mut held = None::<Vec<usize>>;
        for marker in item_attrs.extract_if(.., |attr| attr.path().is_ident("__qb_cfg")) {
            let index = marker
                .parse_args::<LitInt>()
                .and_then(|n| n.base10_parse::<usize>());
            held.get_or_insert_default().extend(index.ok());
        }
        Self {
            predicates: Vec::new(),
            held,
        }
    }

    /// The attributes as rustc will see them, or `None` if they remove what they stand on.
    pub fn resolve(&mut self, attrs: &[Attribute]) -> Option<Vec<Attribute>> {
        let mut resolved = Some(Vec::new());
        for attr in attrs {
            self.apply(attr.clone(), true, &mut resolved);
        }
        resolved
    }

    fn apply(&mut self, attr: Attribute, active: bool, resolved: &mut Option<Vec<Attribute>>) {
        if attr.path().is_ident("cfg")
            && let Meta::List(list) = &attr.meta
        {
            if !self.holds(list.tokens.clone()) && active {
                *resolved = None;
            }
        } else if attr.path().is_ident("cfg_attr")
            && let Ok((predicate, metas)) = attr.parse_args_with(cfg_attr_args)
        {
            let active = self.holds(predicate) && active;
            for meta in metas {
                let inner = Attribute {
                    meta,
                    ..attr.clone()
                };
                self.apply(inner, active, resolved);
            }
        } else if active && let Some(resolved) = resolved {
            resolved.push(attr);
        }
    }

    fn holds(&mut self, predicate: TokenStream) -> bool {
        let index = self.predicates.len();
        self.predicates.push(predicate);
        self.held.as_ref().is_some_and(|held| held.contains(&index))
    }

    /// The call of the second pass, if this is the first and it met a predicate.
    pub fn second_pass(&self, args: &Args, item: &TokenStream) -> Option<TokenStream> {
        if self.held.is_some() || self.predicates.is_empty() {
            return None;
        }
        let (runtime, args) = (args.runtime(), &args.tokens);
        let (predicates, indices) = (&self.predicates, 0..self.predicates.len());
        Some(quote! {
            #[#runtime::actor(#args)]
            #[__qb_cfg]
            #(#[cfg_attr(all(#predicates), __qb_cfg(#indices))])*
            #item
        })
    }
}

fn cfg_attr_args(input: ParseStream) -> syn::Result<(TokenStream, Punctuated<Meta, Token![,]>)> {
    let mut predicate = TokenStream::new();
    while input.parse::<Option<Token![,]>>()?.is_none() {
        predicate.extend([input.parse::<TokenTree>()?]);
    }
    Ok((predicate, Punctuated::parse_terminated(input)?))
}
