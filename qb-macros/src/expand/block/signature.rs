//! What a marker asks of its method's signature, as far as tokens can tell.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericParam, ReturnType, Signature, Type};

use super::super::lints::Lints;
use super::marker::{Hook, Marked, Marker};

/// What it takes to call a marked method.
pub struct Invocation {
    pub name: Ident,
    pub is_async: bool,
    /// It takes `&mut self`.
    pub mutates: bool,
    pub form: Form,
    /// What it returns, unless that is left out or is `!`.
    pub output: Option<Type>,
    /// The types of the parameters that the runtime supplies: not `self`, the event or its fields.
    pub params: Vec<Type>,
    /// Where an error about the returned type is shown.
    pub returned: Span,
    pub lints: Lints,
}

/// How a method takes its event, and how it answers.
pub enum Form {
    /// `#[on]` or a hook. rustc works out the rest from the types.
    Inferred,
    /// `#[call]`, which takes the event's fields.
    Call {
        fields: Vec<Ident>,
        returns: Returns,
    },
    /// `#[workflow]`, whose handler only starts a run.
    Workflow,
}

/// What a call returns.
pub enum Returns {
    Nothing,
    Reply,
    Ask,
}

impl Invocation {
    /// Whether its return type has an `impl Trait`. That cannot hide behind an alias, and in a handler can only be an ask.
    pub fn returns_impl(&self) -> bool {
        fn has_impl(tokens: TokenStream) -> bool {
            tokens.into_iter().any(|token| match token {
                TokenTree::Ident(word) => word == "impl",
                TokenTree::Group(group) => has_impl(group.stream()),
                _ => false,
            })
        }
        has_impl(self.output.to_token_stream())
            || matches!(
                self.form,
                Form::Call {
                    returns: Returns::Ask,
                    ..
                }
            )
    }

    pub fn new(method: &Marked) -> syn::Result<Self> {
        let (marker, sig) = (method.marker, &method.sig);
        check_qualifiers(marker, sig)?;
        match marker {
            Marker::Workflow => check_workflow(sig)?,
            _ => check_receiver(marker, sig)?,
        }
        check_params(marker, sig)?;
        Ok(Self {
            name: sig.ident.clone(),
            is_async: sig.asyncness.is_some(),
            mutates: sig.receiver().is_some_and(|receiver| matches!(ungrouped(&receiver.ty), Type::Reference(reference) if reference.mutability.is_some())),
            form: Form::Inferred,
            output: match &sig.output {
                ReturnType::Type(_, ty) if !matches!(**ty, Type::Never(_)) => Some((**ty).clone()),
                _ => None,
            },

            params: param_types(sig)
                .skip(usize::from(marker == Marker::On))
                .cloned()
                .collect(),
            returned: match &sig.output {
                ReturnType::Type(_, ty) => head(ty),
                ReturnType::Default => sig.ident.span(),
            },
            lints: method.lints.clone(),
        })
    }
}

/// The last token before any `<`: `Result` in `io::Result<u8>`, `Ask` in `impl Ask<..>`.
fn head(ty: &Type) -> Span {
    let is_opening = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == '<');
    let tokens = ty.to_token_stream().into_iter();
    let head = tokens.take_while(|token| !is_opening(token)).last();
    head.map_or_else(|| ty.span(), |token| token.span())
}

/// The event that a handler is meant for, even if its signature is wrong, where that can be told.
pub fn intended_event(sig: &Signature) -> Option<&Type> {
    let event = match ungrouped(param_types(sig).next()?) {
        Type::Reference(reference) if reference.mutability.is_some() && sig.inputs.len() > 2 => {
            // The context, put first.
            param_types(sig).nth(1)?
        }
        Type::Reference(reference) => &reference.elem,
        event => event,
    };
    (generic_part(sig).is_none()).then_some(event)
}

fn param_types(sig: &Signature) -> impl Iterator<Item = &Type> {
    sig.inputs.iter().filter_map(|input| match input {
        FnArg::Receiver(_) => None,
        FnArg::Typed(param) => Some(&*param.ty),
    })
}

/// A type without the invisible brackets that `macro_rules!` puts round it.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        ty => ty,
    }
}

/// The first type parameter, const parameter or `impl Trait` parameter.
fn generic_part(sig: &Signature) -> Option<TokenStream> {
    let is_impl = |token| matches!(token, TokenTree::Ident(word) if word == "impl");
    let named = sig
        .generics
        .params
        .iter()
        .filter(|param| !matches!(param, GenericParam::Lifetime(_)));
    let anonymous = param_types(sig)
        .map(ToTokens::to_token_stream)
        .filter(|ty| ty.clone().into_iter().any(is_impl));
    named.map(ToTokens::to_token_stream).chain(anonymous).next()
}

fn check_qualifiers(marker: Marker, sig: &Signature) -> syn::Result<()> {
    let method = format!("{} method", marker.with_article());
    if let Some(unsafety) = sig.unsafety {
        let message = format!(
            "{method} is called by safe code: remove `unsafe`, and use an `unsafe` block inside"
        );
        return Err(Error::new_spanned(unsafety, message));
    }
    if let Some(asyncness) = sig.asyncness
        && matches!(marker, Marker::Hook(Hook::Tick | Hook::Unhandled))
    {
        let message = format!(
            "{method} cannot be `async`: do the waiting in an `#[on]` handler or in `#[on_start]`"
        );
        return Err(Error::new_spanned(asyncness, message));
    }
    if let Some(generic) = generic_part(sig) {
        let message =
            format!("{method} cannot be generic: name one type, or make the actor itself generic");
        return Err(Error::new_spanned(generic, message));
    }
    Ok(())
}

fn check_workflow(sig: &Signature) -> syn::Result<()> {
    let form = format!(
        "`async fn {}(flow: Flow<Self>, ..) -> Result<T, BoxError>`",
        sig.ident
    );
    if let Some(receiver) = sig.receiver() {
        let message = format!(
            "the entity handles other events between a workflow's steps, so that cannot borrow it: write {form}, and reach the state in its steps"
        );
        return Err(Error::new_spanned(receiver, message));
    }
    let is_flow = |ty| super::calls::first_argument_of(ty, "Flow").is_some();
    match sig.asyncness.is_some() && param_types(sig).next().is_some_and(is_flow) {
        true => Ok(()),
        false => Err(Error::new_spanned(
            &sig.ident,
            format!("a workflow is async, and takes its flow first: write {form}"),
        )),
    }
}

fn check_receiver(marker: Marker, sig: &Signature) -> syn::Result<()> {
    let method = format!("{} method", marker.with_article());
    match sig.receiver() {
        Some(receiver) if matches!(ungrouped(&receiver.ty), Type::Reference(_)) => Ok(()),
        Some(receiver) => Err(Error::new_spanned(
            receiver,
            format!("the actor lives on after {method}: take `&mut self` or `&self`"),
        )),
        None => Err(Error::new_spanned(
            &sig.ident,
            format!("{method} takes `&mut self` or `&self` as its first parameter"),
        )),
    }
}

fn check_params(marker: Marker, sig: &Signature) -> syn::Result<()> {
    let (required, most, form) = match marker {
        // It takes any number of arguments.
        Marker::Call | Marker::Workflow | Marker::Index => return Ok(()),
        Marker::On => (
            Some("its event"),
            3,
            "event: MyEvent [, reply: Reply<T>] [, ctx: &mut Ctx<Self>]",
        ),
        Marker::Hook(Hook::Unhandled) => (
            Some("the event"),
            2,
            "event: Unhandled [, ctx: &mut Ctx<Self>]",
        ),
        Marker::Hook(Hook::Stop) => (None, 2, "[exit: &Exit,] [ctx: &mut Ctx<Self>]"),
        Marker::Hook(Hook::Start | Hook::Tick) => (None, 1, "[ctx: &mut Ctx<Self>]"),
    };
    if let Some(surplus) = sig.inputs.iter().nth(1 + most) {
        let message =
            format!("too many parameters: after `self`, an {marker} method takes `{form}`");
        return Err(Error::new_spanned(surplus, message));
    }
    match (param_types(sig).next().map(ungrouped), required) {
        (None, Some(event)) => {
            let message = format!("an {marker} method takes {event} after `self`: `{form}`");
            Err(Error::new_spanned(&sig.ident, message))
        }
        (Some(reference @ Type::Reference(_)), _) if marker == Marker::On => {
            let message = format!("a handler takes its event first, and by value: `{form}`");
            Err(Error::new_spanned(reference, message))
        }
        _ => Ok(()),
    }
}
