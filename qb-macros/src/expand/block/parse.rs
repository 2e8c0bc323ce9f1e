//! An `impl` block, parsed no deeper than its signatures.
//!
//! Bodies stay as tokens. That is faster, and a half-typed one cannot cost the user the whole block.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{
    AttrStyle, Attribute, Generics, ImplItem, Signature, Token, Type, Visibility, braced, token,
};

use super::super::span::generated;

pub struct Block {
    pub attrs: Vec<Attribute>,
    unsafety: Option<Token![unsafe]>,
    impl_token: Token![impl],
    pub generics: Generics,
    pub trait_name: Option<Type>,
    for_token: Option<Token![for]>,
    pub self_ty: Type,
    brace: token::Brace,
    pub members: Vec<Member>,
}

pub struct Member {
    pub attrs: Vec<Attribute>,
    pub kind: MemberKind,
}

pub enum MemberKind {
    Method(Box<Method>),
    /// A constant, a type or a macro call.
    Other(TokenStream),
    /// Tokens that rustc will report as a syntax error.
    Malformed(TokenStream),
}

pub struct Method {
    pub vis: Visibility,
    pub sig: Signature,
    pub body: TokenTree,
    /// Whether to present the method to clippy as the macro's output.
    ///
    /// A marker dictates the signature, so the user could not act on `unused_self`,
    /// `needless_pass_by_value` and their like, and `unused_unit` would turn a call's ask into a
    /// send. An `allow` would clash with a `forbid`.
    pub has_fixed_signature: bool,
}

impl Method {
    /// The `#![..]` attributes at the start of the body.
    pub fn inner_attrs(&self) -> Vec<Attribute> {
        let TokenTree::Group(body) = &self.body else {
            return Vec::new();
        };
        let leading = |input: ParseStream| {
            let attrs = Attribute::parse_inner(input)?;
            input.parse::<TokenStream>()?;
            Ok(attrs)
        };
        let first = body.stream().into_iter().next();
        match first {
            Some(TokenTree::Punct(_)) => leading.parse2(body.stream()).unwrap_or_default(),
            _ => Vec::new(),
        }
    }
}

impl Parse for Block {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut attrs = Attribute::parse_outer(input)?;
        let unsafety = input.parse()?;
        let impl_token = input.parse()?;
        let mut generics: Generics = input.parse()?;
        let mut self_ty = input.parse()?;
        let for_token: Option<Token![for]> = input.parse()?;
        let trait_name = match for_token {
            Some(_) => Some(std::mem::replace(&mut self_ty, input.parse()?)),
            None => None,
        };
        generics.where_clause = input.parse()?;
        let content;
        let brace = braced!(content in input);
        attrs.extend(Attribute::parse_inner(&content)?);
        let mut members = Vec::new();
        while !content.is_empty() {
            members.push(content.parse()?);
        }
        Ok(Self {
            attrs,
            unsafety,
            impl_token,
            generics,
            trait_name,
            for_token,
            self_ty,
            brace,
            members,
        })
    }
}

impl Parse for Member {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = Attribute::parse_outer(input)?;
        let kind = if let Some(method) = attempt(input) {
            MemberKind::Method(method)
        } else if let Some(item) = attempt::<ImplItem>(input) {
            MemberKind::Other(item.into_token_stream())
        } else {
            MemberKind::Malformed(rest_of_member(input)?)
        };
        Ok(Self { attrs, kind })
    }
}

impl Parse for Method {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (vis, sig) = (input.parse()?, input.parse()?);
        if !input.peek(token::Brace) && !input.peek(Token![;]) {
            return Err(input.error("expected the method's body"));
        }
        let body = input.parse()?;
        Ok(Self {
            vis,
            sig,
            body,
            has_fixed_signature: false,
        })
    }
}

/// Parses a `T`, or consumes nothing.
fn attempt<T: Parse>(input: ParseStream) -> Option<T> {
    let ahead = input.fork();
    let parsed = ahead.parse().ok()?;
    input.advance_to(&ahead);
    Some(parsed)
}

/// The tokens up to and including the next `;` or `{ .. }`.
fn rest_of_member(input: ParseStream) -> syn::Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() {
        let is_last = input.peek(token::Brace) || input.peek(Token![;]);
        tokens.append(input.parse::<TokenTree>()?);
        if is_last {
            break;
        }
    }
    Ok(tokens)
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let is_outer = |attr: &&Attribute| matches!(attr.style, AttrStyle::Outer);
        tokens.append_all(self.attrs.iter().filter(is_outer));
        self.unsafety.to_tokens(tokens);
        self.impl_token.to_tokens(tokens);
        self.generics.to_tokens(tokens);
        self.trait_name.to_tokens(tokens);
        self.for_token.to_tokens(tokens);
        self.self_ty.to_tokens(tokens);
        self.generics.where_clause.to_tokens(tokens);

        let mut content = TokenStream::new();
        content.append_all(self.attrs.iter().filter(|attr| !is_outer(attr)));
        content.append_all(&self.members);
        let mut body = Group::new(Delimiter::Brace, content);
        body.set_span(self.brace.span.join());
        tokens.append(body);
    }
}

impl ToTokens for Member {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.append_all(&self.attrs);
        match &self.kind {
            MemberKind::Method(method) => method.to_tokens(tokens),
            MemberKind::Other(other) | MemberKind::Malformed(other) => other.to_tokens(tokens),
        }
    }
}

impl ToTokens for Method {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { vis, sig, body, .. } = self;
        let mut method = quote!(#vis #sig #body).into_iter();
        // The first token decides for the item. The body keeps its spans, and with them its lints
        // and its edition.
        if self.has_fixed_signature
            && let Some(mut first) = method.next()
        {
            first.set_span(generated(first.span()));
            tokens.append(first);
        }
        tokens.extend(method);
    }
}
