//! The path by which generated code reaches `qb-runtime`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::Path;

use super::span::SpanRange;

pub struct Runtime(TokenStream);

impl Runtime {
    /// The path given with `crate = ..`, else the name that the user's manifest gives the crate.
    pub fn locate(given: Option<&Path>) -> Self {
        if let Some(path) = given {
            return Self(path.to_token_stream());
        }
        let name = match crate_name("qb-runtime") {
            Ok(FoundCrate::Name(name)) => name,
            // The runtime's own doctests, and builds without Cargo.
            Ok(FoundCrate::Itself) | Err(_) => "qb_runtime".to_owned(),
        };
        let name = Ident::new(&name, Span::call_site());
        Self(quote!(::#name))
    }

    /// The path of an item of the hidden module, such that an error about it underlines `range`.
    pub fn private_at(&self, item: &str, range: SpanRange) -> TokenStream {
        let root = self.0.clone().into_iter().map(|mut token| {
            // `$crate` is resolved by its span.
            if !matches!(&token, TokenTree::Ident(ident) if ident == "$crate") {
                token.set_span(range.first);
            }
            token
        });
        let item = Ident::new(item, range.last);
        quote_spanned!(range.last=> #(#root)*::__private::#item)
    }
}

impl ToTokens for Runtime {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
