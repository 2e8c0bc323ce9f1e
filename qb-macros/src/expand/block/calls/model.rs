//! The calls of one block, with their signatures checked.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, FnArg, Generics, Pat, PatType, ReturnType, Type, Visibility, WherePredicate,
    parse_quote,
};

use super::super::super::generics::{bounded, replace_self};
use super::super::super::lints::Lints;
use super::super::super::runtime::Runtime;
use super::super::super::wire;
use super::super::marker::{Marked, Marker, is_ctx};
use super::super::parse::Block;
use super::super::signature::{Form, Invocation, Returns};
use super::{names, types, visibility};

pub struct Calls {
    /// The actor's type.
    pub actor: TokenStream,
    pub actor_name: String,
    runtime: Runtime,
    /// The block's generics, with `Self` spelt out.
    generics: Generics,
    /// Of the trait: the widest of the calls'.
    pub vis: Visibility,
    pub valid: Vec<Call>,
    pub broken: Vec<BrokenCall>,
    /// The name of each valid call, by that of its event.
    by_event: HashMap<Ident, Ident>,
}

/// Its types have `Self` spelt out.
pub struct Call {
    pub name: Ident,
    pub vis: Visibility,
    pub docs: Vec<Attribute>,
    pub lints: Lints,
    pub event: Ident,
    pub fields: Vec<Field>,
    pub reply: Option<TokenStream>,
    pub wire: Option<syn::LitStr>,
    pub is_watched: bool,
    pub is_workflow: bool,
}

pub struct Field {
    pub name: Ident,
    pub ty: TokenStream,
    pub serde: Vec<Attribute>,
}

/// A call whose signature is wrong. It keeps its method, so that its uses give no more errors.
pub struct BrokenCall {
    pub name: Ident,
    pub generics: Generics,
    pub params: Vec<TokenStream>,
    pub error: Error,
}

impl Calls {
    pub fn new(block: &Block, runtime: Runtime) -> Self {
        let actor = block.self_ty.to_token_stream();
        let generics = bounded(&block.generics, || [parse_quote!(Self: 'static)]);
        let params = replace_self(generics.to_token_stream(), &actor);
        let where_clause = replace_self(generics.where_clause.to_token_stream(), &actor);
        Self {
            runtime,
            actor_name: names::actor_name(&block.self_ty),
            actor,
            generics: Generics {
                where_clause: parse_quote!(#where_clause),
                ..parse_quote!(#params)
            },
            vis: Visibility::Inherited,
            valid: Vec::new(),
            broken: Vec::new(),
            by_event: HashMap::new(),
        }
    }

    pub fn event_type(&self, call: &Call) -> Type {
        let (event, (_, arguments, _)) = (&call.event, self.generics.split_for_impl());
        parse_quote!(#event #arguments)
    }

    pub fn trait_name(&self) -> String {
        format!("{}Calls", self.actor_name)
    }

    /// Adds a call, and gives the type of its event with the way to handle it.
    ///
    /// `None` is a broken call, whose error is reported by its method in the trait.
    pub fn add(&mut self, method: &Marked) -> syn::Result<Option<(Type, Invocation)>> {
        names::check_not_taken(&method.sig.ident)?;
        self.vis = visibility::wider(self.vis.clone(), &method.vis);
        match self.check(method) {
            Ok((call, invocation)) => {
                let event = self.event_type(&call);
                self.by_event.insert(call.event.clone(), call.name.clone());
                self.valid.push(call);
                Ok(Some((event, invocation)))
            }
            Err(error) => {
                let given = params(method).filter(|param| {
                    !param.attrs.iter().any(is_ctx) && !types::looks_like_ctx(&param.ty)
                });
                self.broken.push(BrokenCall {
                    name: names::repeated(&method.sig.ident),
                    generics: method.sig.generics.clone(),
                    params: given.map(|param| self.spelt_out(&param.ty)).collect(),
                    error,
                });
                Ok(None)
            }
        }
    }

    fn check(&self, method: &Marked) -> syn::Result<(Call, Invocation)> {
        let mut invocation = Invocation::new(method)?;
        let mut params: Vec<_> = params(method).collect();
        let ctx = params.pop_if(|last| last.attrs.iter().any(is_ctx));
        let fields = params.into_iter().map(|param| self.field(param));
        let fields = fields.collect::<syn::Result<Vec<_>>>()?;
        let is_workflow = method.marker == Marker::Workflow;
        let (returns, reply) = match is_workflow {
            true => (Returns::Reply, Some(result_of_workflow(method)?)),
            false => reply(&method.sig.output)?,
        };
        check_wire(method, &fields, reply)?;
        if let Some(watch) = &method.watch {
            let is_plain = !invocation.mutates
                && !invocation.is_async
                && method.sig.inputs.len() == 1
                && matches!(returns, Returns::Reply);
            if !is_plain || !matches!(method.attr.meta, syn::Meta::Path(_)) {
                let message = format!(
                    "a watched call only reads the state, and has no pattern: write `fn {}(&self) -> T`",
                    method.sig.ident
                );
                return Err(Error::new(watch.span(), message));
            }
        }
        invocation.params = ctx.map(|ctx| (*ctx.ty).clone()).into_iter().collect();
        invocation.form = Form::Call {
            fields: fields.iter().map(|field| field.name.clone()).collect(),
            returns,
        };
        if is_workflow {
            (invocation.form, invocation.is_async, invocation.mutates) =
                (Form::Workflow, false, true);
        }
        let call = Call {
            is_watched: method.watch.is_some(),
            is_workflow,
            name: names::repeated(&method.sig.ident),
            vis: method.vis.clone(),
            docs: method.docs.clone(),
            wire: method.wire.clone(),
            lints: method.lints.clone(),
            event: self.event_name(&method.sig.ident)?,
            fields,
            reply: reply.map(|reply| self.spelt_out(reply)),
        };
        Ok((call, invocation))
    }

    fn event_name(&self, call: &Ident) -> syn::Result<Ident> {
        let event = names::event_name(&self.actor_name, call);
        let owner = if event == self.trait_name() {
            "the trait of the actor's calls".to_owned()
        } else if let Some(other) = self.by_event.get(&event) {
            format!("the event of `{other}`")
        } else {
            return Ok(event);
        };
        let message = format!(
            "the event of this call would be `{event}`, which is {owner}: give the call another name"
        );
        Err(Error::new(call.span(), message))
    }

    fn field(&self, param: &PatType) -> syn::Result<Field> {
        if let Some(marker) = param.attrs.iter().find(|attr| is_ctx(attr)) {
            let message = "a call takes one `#[ctx]` parameter, after all the others: move it last";
            return Err(Error::new_spanned(marker, message));
        }
        if types::looks_like_ctx(&param.ty) {
            let message = "a call's parameters come from its caller: \
                           take the context last, as `#[ctx] ctx: &mut Ctx<Self>`";
            return Err(Error::new_spanned(param, message));
        }
        if types::borrows(&param.ty) {
            let message = "a call's arguments travel in an event, so they cannot borrow: \
                           take owned data, such as a `String`, a `Vec` or an `Arc`";
            return Err(Error::new_spanned(&param.ty, message));
        }
        let Pat::Ident(binding) = &*param.pat else {
            let message = "each parameter of a call is a field of its event: \
                           give it a name, and take it apart in the body";
            return Err(Error::new_spanned(&param.pat, message));
        };
        Ok(Field {
            name: names::repeated(&binding.ident),
            ty: self.spelt_out(&param.ty),
            serde: param
                .attrs
                .iter()
                .filter(|attr| attr.path().is_ident("serde"))
                .cloned()
                .collect(),
        })
    }

    fn spelt_out(&self, ty: &Type) -> TokenStream {
        replace_self(ty.to_token_stream(), &self.actor)
    }

    /// `Send` for each argument and reply that depends on a type parameter, and serde's traits if the call has a wire name.
    ///
    /// A generic block is thus an actor for just those types that its calls can carry.
    pub fn bounds(&self) -> Vec<WherePredicate> {
        let is_generic = |ty: &&TokenStream| {
            let mut params = self.generics.type_params();
            params.any(|param| mentions(ty, &param.ident))
        };

        // Each impl repeats the bounds, so with duplicates the code would grow as the square of the calls.
        let carried = |only_wire: bool| {
            let mut seen = HashSet::new();
            let calls = self
                .valid
                .iter()
                .filter(move |call| call.wire.is_some() || !only_wire);
            let types =
                calls.flat_map(|call| call.fields.iter().map(|field| &field.ty).chain(&call.reply));
            types
                .filter(is_generic)
                .filter(move |ty| seen.insert(ty.to_string()))
        };
        let sent = carried(false).map(|ty| parse_quote!(#ty: ::core::marker::Send));
        sent.chain(wire::bounds(&self.runtime, carried(true)))
            .collect()
    }

    /// The generics of the trait and of every event.
    pub fn generics(&self) -> Generics {
        bounded(&self.generics, || self.bounds())
    }

    /// Whether the call's fields leave a parameter of the actor unused, which a struct may not.
    pub fn needs_phantom(&self, call: &Call) -> bool {
        let types = call.fields.iter().map(|field| &field.ty);
        let types = quote!(#(#types,)*);
        let mut params = self.generics.type_params();
        params.any(|param| !mentions(&types, &param.ident))
            || self.generics.lifetimes().next().is_some()
    }
}

fn mentions(tokens: &TokenStream, param: &Ident) -> bool {
    types::has_word(tokens.clone(), &param.to_string())
}

fn params(method: &Marked) -> impl Iterator<Item = &PatType> {
    let typed = method.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Receiver(_) => None,
        FnArg::Typed(param) => Some(param),
    });
    typed.filter(|param| {
        method.marker != Marker::Workflow || types::first_argument_of(&param.ty, "Flow").is_none()
    })
}

fn result_of_workflow(method: &Marked) -> syn::Result<&Type> {
    let value = match &method.sig.output {
        ReturnType::Type(_, returned) => types::first_argument_of(returned, "Result"),
        ReturnType::Default => None,
    };
    let message = "a workflow returns `Result<T, BoxError>`, since an `Err` is what runs its undos";
    value.ok_or_else(|| Error::new(method.sig.ident.span(), message))
}

/// Refuses what serde's own errors would explain badly.
fn check_wire(method: &Marked, fields: &[Field], reply: Option<&Type>) -> syn::Result<()> {
    match (
        &method.wire,
        fields.iter().flat_map(|field| &field.serde).next(),
        reply,
    ) {
        (None, Some(attr), _) => Err(Error::new_spanned(
            attr,
            "only a call with a wire name is serialized: write `#[call(wire)]`",
        )),
        (Some(_), _, Some(reply)) if types::has_word(reply.to_token_stream(), "AskError") => {
            let message = "an `AskError` cannot be part of a wire reply: return `impl Ask<Reply = T>`, whose error reaches the asker, or an error type of your own";
            Err(Error::new_spanned(reply, message))
        }
        _ => Ok(()),
    }
}

/// What the method returns, and the type of the reply if there is one.
fn reply(output: &ReturnType) -> syn::Result<(Returns, Option<&Type>)> {
    let ReturnType::Type(_, returned) = output else {
        return Ok((Returns::Nothing, None));
    };
    let (returns, reply) = match types::reply_of_ask(returned) {
        Some(reply) => (Returns::Ask, reply),
        None => (Returns::Reply, &**returned),
    };
    if types::has_word(reply.to_token_stream(), "impl") {
        let message = "the reply of a call needs a name: return a named type, or just \
                       `impl Ask<Reply = T>`, which can fail with `ask::fail(error)`";
        return Err(Error::new_spanned(reply, message));
    }
    if types::borrows(reply) {
        let message = "a reply outlives the call, so it cannot borrow: \
                       return owned data, such as a `String`, a `Vec` or an `Arc`";
        return Err(Error::new_spanned(reply, message));
    }
    Ok((returns, Some(reply)))
}
