//! The markers on methods: `#[on]`, `#[call]` and the hooks.

use std::fmt;

use proc_macro2::TokenTree;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, Signature, Visibility};

use super::super::cfg::Cfg;
use super::super::errors::Errors;
use super::super::lints::Lints;
use super::parse::{Block, MemberKind, Method};

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    On,
    Call,
    Workflow,
    Index,
    Hook(Hook),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Start,
    Stop,
    Tick,
    Unhandled,
}

impl Marker {
    /// The markers whose names begin with `on`.
    const ON: [Self; 5] = [
        Self::On,
        Self::Hook(Hook::Start),
        Self::Hook(Hook::Stop),
        Self::Hook(Hook::Tick),
        Self::Hook(Hook::Unhandled),
    ];

    /// The marker after its article, for messages.
    pub fn with_article(self) -> String {
        let article = if matches!(self, Self::Call | Self::Workflow) {
            "a"
        } else {
            "an"
        };
        format!("{article} {self}")
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Call => "call",
            Self::Workflow => "workflow",
            Self::Index => "index",
            Self::Hook(Hook::Start) => "on_start",
            Self::Hook(Hook::Stop) => "on_stop",
            Self::Hook(Hook::Tick) => "on_tick",
            Self::Hook(Hook::Unhandled) => "on_unhandled",
        }
    }

    /// Whether the attribute is `call`, `workflow`, `index`, `on` or `on_..`. Another crate's macro of such a name needs its path.
    fn looks_like_marker(attr: &Attribute) -> bool {
        let name = attr.path().get_ident().map(ToString::to_string);
        name.is_some_and(|name| {
            ["call", "workflow", "index", "on"].contains(&&*name) || name.starts_with("on_")
        })
    }

    fn of(attr: &Attribute) -> syn::Result<Self> {
        let is_written = |marker: &Self| attr.path().is_ident(marker.name());
        Self::ON
            .into_iter()
            .chain([Self::Call, Self::Workflow, Self::Index])
            .find(is_written)
            .ok_or_else(|| {
                let known = Self::ON.map(|marker| marker.to_string()).join(", ");
                Error::new_spanned(attr.path(), format!("unknown marker: use one of {known}"))
            })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`#[{}]`", self.name())
    }
}

/// A method with a marker, as it is after `cfg`.
pub struct Marked {
    pub marker: Marker,
    pub attr: Attribute,
    pub vis: Visibility,
    pub sig: Signature,
    /// What its callers should see: doc comments and `#[deprecated]`.
    pub docs: Vec<Attribute>,
    /// The wire name of a call.
    pub wire: Option<syn::LitStr>,
    /// The `watch` of a call.
    pub watch: Option<proc_macro2::Ident>,
    pub lints: Lints,
}

/// Removes the markers from the block, and gives the methods that had one.
pub fn take_marked(
    block: &mut Block,
    runtime: &super::super::runtime::Runtime,
    cfg: &mut Cfg,
    errors: &mut Errors,
) -> Vec<Marked> {
    let mut marked = Vec::new();
    for member in &mut block.members {
        let attrs = cfg.resolve(&member.attrs);
        let sig = match &member.kind {
            MemberKind::Method(method) => Some(configured(&method.sig, cfg)),
            MemberKind::Other(_) | MemberKind::Malformed(_) => None,
        };
        let Some(mut attrs) = attrs else { continue };
        let written = attrs.len();
        let markers: Vec<_> = attrs
            .extract_if(.., |attr| Marker::looks_like_marker(attr))
            .filter_map(|attr| Some((errors.check(Marker::of(&attr))?, attr)))
            .collect();
        if attrs.len() == written {
            continue;
        }
        member.attrs = attrs;
        let mut markers = markers.into_iter();
        let Some((marker, mut attr)) = markers.next() else {
            continue;
        };
        if let Some((_, second)) = markers.next() {
            errors.at(
                second,
                "a method takes one marker: write a second method that calls this one, \
                 or join states as in `#[on(State::A | State::B)]`",
            );
        }
        match (sig, &mut member.kind) {
            (Some(sig), MemberKind::Method(method)) => {
                method.has_fixed_signature = true;
                take_ctx_markers(marker, &sig, method, errors);
                let is_for_callers = |attr: &&Attribute| {
                    attr.path().is_ident("doc") || attr.path().is_ident("deprecated")
                };
                let docs = member
                    .attrs
                    .iter()
                    .filter(is_for_callers)
                    .cloned()
                    .collect();
                let mut lints = Lints::of_member(&member.attrs);
                lints.add(&Lints::of_member(&method.inner_attrs()));
                let watch = (marker == Marker::Call)
                    .then(|| take_watch(&mut attr))
                    .flatten();
                let mut wire = matches!(marker, Marker::Call | Marker::On | Marker::Workflow)
                    .then(|| take_wire(&mut attr, &sig, errors))
                    .flatten();
                if let (None, true) = (&wire, watch.is_some() || marker == Marker::Workflow) {
                    wire = Some(syn::LitStr::new(
                        &sig.ident.unraw().to_string(),
                        sig.ident.span(),
                    ));
                }
                if let (Marker::Workflow, TokenTree::Group(body)) = (marker, &method.body) {
                    method.body = super::workflow::checked_body(runtime, &sig, body, errors).into();
                }
                if let (Marker::Call | Marker::On, TokenTree::Group(body)) = (marker, &method.body)
                    && let Some(checked) = super::branches::checked_body(runtime, &sig, body)
                {
                    method.body = checked.into();
                }
                if let Some(name) = wire.take_if(|_| marker == Marker::On) {
                    errors.at(name, "the wire name belongs to the event: write `#[event(wire = \"name\")]` on that");
                }
                marked.push(Marked {
                    wire,
                    watch,
                    marker,
                    attr,
                    vis: method.vis.clone(),
                    sig,
                    docs,
                    lints,
                });
            }
            (_, MemberKind::Other(_)) => errors.at(attr, format!("{marker} goes on a method")),
            _ => {}
        }
    }
    marked
}

/// Removes `watch` from the arguments of a `#[call]`.
fn take_watch(attr: &mut Attribute) -> Option<proc_macro2::Ident> {
    let syn::Meta::List(list) = &mut attr.meta else {
        return None;
    };
    let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
    let arguments =
        tokens.split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','));
    let (watches, others): (Vec<_>, Vec<_>) = arguments
        .filter(|argument| !argument.is_empty())
        .partition(|argument| matches!(argument, [TokenTree::Ident(word)] if word == "watch"));
    let TokenTree::Ident(watch) = &watches.first()?[0] else {
        return None;
    };
    let others: Vec<_> = others
        .iter()
        .map(|argument| quote!(#(#argument)*))
        .collect();
    match others[..] {
        [] => attr.meta = syn::Meta::Path(list.path.clone()),
        _ => list.tokens = quote!(#(#others),*),
    }
    Some(watch.clone())
}

/// Removes `wire` or `wire = "name"` from the arguments of a `#[call]`, and gives that name or the method's.
fn take_wire(attr: &mut Attribute, sig: &Signature, errors: &mut Errors) -> Option<syn::LitStr> {
    let syn::Meta::List(list) = &mut attr.meta else {
        return None;
    };
    let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let mut arguments: Vec<_> = tokens
        .split(is_comma)
        .filter(|argument| !argument.is_empty())
        .collect();
    let is_wire = |argument: &&[TokenTree]| match argument {
        [TokenTree::Ident(word)] => word == "wire",
        [TokenTree::Ident(word), TokenTree::Punct(equals), ..] => {
            word == "wire" && equals.as_char() == '='
        }
        _ => false,
    };
    let wire = arguments.remove(arguments.iter().position(is_wire)?);
    for again in arguments.extract_if(.., |argument| is_wire(argument)) {
        errors.at(&again[0], "`wire` is given twice: remove one");
    }
    let name = match wire.get(2..) {
        Some(name) => errors.check(syn::parse2(quote!(#(#name)*)).map_err(|_| {
            Error::new(
                wire[0].span(),
                "write this as `wire`, or as `wire = \"name\"`",
            )
        })),
        None => None,
    };
    let name =
        name.unwrap_or_else(|| syn::LitStr::new(&sig.ident.unraw().to_string(), wire[0].span()));
    super::super::wire::check(&name, errors);
    if arguments.is_empty() {
        attr.meta = syn::Meta::Path(list.path.clone());
    } else {
        let arguments = arguments.iter().map(|argument| quote!(#(#argument)*));
        list.tokens = quote!(#(#arguments),*);
    }
    Some(name)
}

/// Whether this is the `#[ctx]` on a call's last parameter.
pub fn is_ctx(attr: &Attribute) -> bool {
    attr.path().is_ident("ctx")
}

/// Removes `#[ctx]` and `#[serde(..)]` from the method's parameters. `configured` is its signature after `cfg`.
fn take_ctx_markers(
    marker: Marker,
    configured: &Signature,
    method: &mut Method,
    errors: &mut Errors,
) {
    let mut sig = configured.clone();
    let params = sig.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Receiver(_) => None,
        FnArg::Typed(param) => Some(param),
    });
    let is_call = matches!(marker, Marker::Call | Marker::Workflow);
    let mut taken: Vec<_> = params
        .flat_map(|param| {
            param.attrs.extract_if(.., |attr| {
                is_ctx(attr) || is_call && attr.path().is_ident("serde")
            })
        })
        .collect();
    if !taken.is_empty() {
        method.sig = sig;
    }
    taken.retain(is_ctx);
    let Some(first) = taken.first() else { return };
    if marker == Marker::Workflow {
        errors.at(first, "a workflow has no context of its own: use the one that `flow.update(name, |entity, ctx| ..)` gives");
    } else if marker != Marker::Call {
        let message =
            format!("only a call marks its context: remove `#[ctx]` from this {marker} method");
        errors.at(first, message);
    } else if first.meta.require_path_only().is_err() {
        errors.at(first, "`#[ctx]` takes no arguments");
    }
}

/// The signature with `cfg` and `cfg_attr` applied to its parameters.
fn configured(sig: &Signature, cfg: &mut Cfg) -> Signature {
    let mut sig = sig.clone();
    sig.inputs = std::mem::take(&mut sig.inputs)
        .into_iter()
        .filter_map(|mut input| {
            if let FnArg::Typed(param) = &mut input {
                param.attrs = cfg.resolve(&param.attrs)?;
            }
            Some(input)
        })
        .collect();
    sig
}
