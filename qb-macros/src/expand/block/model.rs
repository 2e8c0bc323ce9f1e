//! An actor's handlers by event, its hooks and its state, checked against each other.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Meta, Type};

use super::super::args::Args;
use super::super::errors::Errors;
use super::super::lints::Lints;
use super::marker::{Hook, Marked, Marker};
use super::signature::{Invocation, intended_event};
use super::state::{Condition, State};

#[derive(Default)]
pub struct Model {
    pub state: Option<State>,
    /// In the order of their first handlers.
    pub events: Vec<Handled>,
    pub hooks: Vec<(Hook, Invocation)>,
}

/// One event and its handlers. If they are all broken it has none, and its sends still compile.
pub struct Handled {
    pub event: Type,
    spelling: String,
    /// Those of all its handlers.
    pub lints: Lints,
    pub in_states: Vec<(Condition, Invocation)>,
    pub fallback: Option<Invocation>,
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
            method.marker == Marker::On && matches!(Condition::of(method), Ok(Some(_)))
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
        for handled in &model.events {
            if let (Some(postpone), Some(fallback)) = (handled.postpone(), &handled.fallback) {
                let message = format!(
                    "`{}` handles this event in every other state, so it is never postponed: \
                     remove `else = postpone`, or give that handler a state",
                    fallback.name
                );
                errors.at(postpone, message);
            }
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
        match (Condition::of(method)?, &handled.fallback) {
            (Some(condition), _) if has_state => handled.in_states.push((condition, invocation)),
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

impl Handled {
    /// The first `else = postpone` among its handlers. One is enough for the event.
    pub fn postpone(&self) -> Option<&TokenStream> {
        let mut conditions = self.in_states.iter().map(|(condition, _)| condition);
        conditions.find_map(|condition| condition.postpone.as_ref())
    }
}
