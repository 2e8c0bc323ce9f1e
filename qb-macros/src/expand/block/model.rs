//! An actor's handlers by event, its hooks and its state, checked against each other.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, Member, Meta, Pat, Token, Type};

use super::super::args::Args;
use super::super::errors::Errors;
use super::super::lints::Lints;
use super::marker::{Hook, Marked, Marker};
use super::signature::{Invocation, intended_event};

#[derive(Default)]
pub struct Model {
    pub state: Option<State>,
    /// In the order of their first handlers.
    pub events: Vec<Handled>,
    pub hooks: Vec<(Hook, Invocation)>,
}

/// `state = self.field`.
pub struct State {
    pub written: Expr,
    /// What follows `self`.
    pub fields: Vec<Member>,
}

/// One event and its handlers. If they are all broken it has none, and its sends still compile.
pub struct Handled {
    pub event: Type,
    spelling: String,
    /// Those of all its handlers.
    pub lints: Lints,
    pub in_states: Vec<(When, Invocation)>,
    pub fallback: Option<Invocation>,
}

/// The `Pattern` or `Pattern if guard` of an `#[on(..)]`.
pub struct When {
    pub pattern: Pat,
    pub guard: Option<Expr>,
}

impl Model {
    pub fn new(args: &Args, methods: Vec<Marked>, errors: &mut Errors) -> Self {
        let mut model = Self {
            state: args
                .state
                .as_ref()
                .and_then(|state| errors.check(State::new(state))),
            ..Self::default()
        };
        let names_a_state = |method: &&Marked| {
            method.marker == Marker::On && matches!(When::of(&method.attr), Ok(Some(_)))
        };
        if args.state.is_none()
            && !args.is_garbled()
            && let Some(method) = methods.iter().find(names_a_state)
        {
            errors.at(
                &method.attr.meta,
                "the pattern in `#[on(..)]` is a state, and this block names no state field: \
                 write `#[actor(state = self.field)]` on it, or a bare `#[on]` here",
            );
        }
        for method in &methods {
            errors.check(match method.marker {
                Marker::On => model.add_handler(method),
                Marker::Hook(hook) => model.add_hook(hook, method),
            });
        }
        model
    }

    fn add_handler(&mut self, method: &Marked) -> syn::Result<()> {
        let has_state = self.state.is_some();
        let handled = intended_event(&method.sig).map(|event| self.handled(event));
        let invocation = Invocation::new(method)?;
        let Some(handled) = handled else {
            return Ok(());
        };
        handled.lints.add(&method.lints);
        match (When::of(&method.attr)?, &handled.fallback) {
            (Some(when), _) if has_state => handled.in_states.push((when, invocation)),
            (Some(_), _) => {}
            (None, None) => handled.fallback = Some(invocation),
            (None, Some(first)) => {
                let message = format!(
                    "`{}` already handles this event: remove one of the two, \
                     or give each a state with `#[on(Pattern)]`",
                    first.name
                );
                return Err(Error::new_spanned(&invocation.params[0], message));
            }
        }
        Ok(())
    }

    fn handled(&mut self, event: &Type) -> &mut Handled {
        // Tokens print with the spacing they were written with.
        let spelling = event.to_token_stream().to_string().replace(' ', "");
        let known = self
            .events
            .iter()
            .position(|known| known.spelling == spelling);
        let index = known.unwrap_or_else(|| {
            self.events.push(Handled {
                event: event.clone(),
                spelling,
                lints: Lints::default(),
                in_states: Vec::new(),
                fallback: None,
            });
            self.events.len() - 1
        });
        &mut self.events[index]
    }

    fn add_hook(&mut self, hook: Hook, method: &Marked) -> syn::Result<()> {
        let Marked { marker, attr, .. } = method;
        if !matches!(attr.meta, Meta::Path(_)) {
            let message = format!("{marker} takes no arguments: it runs in every state");
            return Err(Error::new_spanned(&attr.meta, message));
        }
        if let Some((_, first)) = self.hooks.iter().find(|(known, _)| *known == hook) {
            let first = &first.name;
            let message = format!("an actor has one {marker} method: call this one from `{first}`");
            return Err(Error::new_spanned(attr, message));
        }
        self.hooks.push((hook, Invocation::new(method)?));
        Ok(())
    }
}

impl State {
    fn new(written: &Expr) -> syn::Result<Self> {
        let mut fields = Vec::new();
        let mut rest = written;
        loop {
            rest = match rest {
                Expr::Group(group) => &group.expr,
                Expr::Field(field) => {
                    fields.insert(0, field.member.clone());
                    &field.base
                }
                Expr::Path(base) if base.path.is_ident("self") => break,
                _ => {
                    let message = "the state is a field of the actor: write `state = self.field`";
                    return Err(Error::new_spanned(written, message));
                }
            };
        }
        let written = written.clone();
        Ok(Self { written, fields })
    }
}

impl When {
    fn of(attr: &Attribute) -> syn::Result<Option<Self>> {
        let expected = |at: TokenStream| {
            let message = "write `#[on]`, or `#[on(Pattern)]` with one pattern of the state, \
                           such as `State::A | State::B`";
            Error::new_spanned(at, message)
        };
        match &attr.meta {
            Meta::Path(_) => Ok(None),
            Meta::List(list) => list
                .parse_args_with(Self::parse)
                .map(Some)
                .map_err(|_| expected(list.to_token_stream())),
            Meta::NameValue(pair) => Err(expected(pair.to_token_stream())),
        }
    }

    fn parse(input: ParseStream) -> syn::Result<Self> {
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let guard = input
            .parse::<Option<Token![if]>>()?
            .map(|_| input.parse())
            .transpose()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { pattern, guard })
    }
}
