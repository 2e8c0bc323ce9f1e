//! An actor's handlers by event, its hooks and its state, checked against each other.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Meta, Type};

use super::super::args::Args;
use super::super::errors::Errors;
use super::super::lints::Lints;
use super::calls::Calls;
use super::durable::Durable;
use super::index::Index;
use super::marker::{Hook, Marked, Marker};
use super::parse::Block;
use super::signature::{Invocation, intended_event};
use super::state::{Condition, State};

pub struct Model {
    pub durable: Option<Durable>,
    pub state: Option<State>,
    /// In the order of their first handlers.
    pub events: Vec<Handled>,
    /// The index in `events` of each type, as it is written.
    by_spelling: HashMap<String, usize>,
    pub hooks: Vec<(Hook, Invocation)>,
    pub calls: Calls,
    pub indexes: Vec<Index>,
}

/// One event and its handlers. If they are all broken it has none, and its sends still compile.
pub struct Handled {
    pub event: Type,
    /// Those of all its handlers.
    pub lints: Lints,
    pub in_states: Vec<(Condition, Invocation)>,
    pub fallback: Option<Invocation>,
}

impl Model {
    pub fn new(args: &Args, block: &Block, methods: Vec<Marked>, errors: &mut Errors) -> Self {
        let mut model = Self {
            durable: Durable::of(args, errors),
            state: args
                .state
                .as_ref()
                .and_then(|state| errors.check(State::new(state))),
            events: Vec::new(),
            by_spelling: HashMap::new(),
            hooks: Vec::new(),
            indexes: Vec::new(),
            calls: Calls::new(block, args.runtime()),
        };
        let names_a_state = |method: &&Marked| {
            matches!(method.marker, Marker::On | Marker::Call | Marker::Workflow)
                && matches!(Condition::of(method), Ok(Some(_)))
        };
        if args.state.is_none()
            && !args.has_unparsed()
            && let Some(method) = methods.iter().find(names_a_state)
        {
            let marker = method.marker.name();
            let message = format!(
                "the pattern in `#[{marker}(..)]` is a state, and this block names no state field: \
                 write `#[actor(state = self.field)]` on it, or a bare `#[{marker}]` here"
            );
            errors.at(&method.attr.meta, message);
        }
        let needs_store = |method: &&Marked| {
            method.watch.is_some() || matches!(method.marker, Marker::Workflow | Marker::Index)
        };
        if let Some(method) = methods
            .iter()
            .find(needs_store)
            .filter(|_| model.durable.is_none())
        {
            let what = method
                .watch
                .as_ref()
                .map_or_else(|| method.marker.to_string(), |_| "`watch`".to_owned());
            errors.at(&method.attr, format!("{what} is for a durable entity: write `#[actor(durable = self.field)]` on this block"));
            model.durable = Some(Durable::broken());
        }
        for method in &methods {
            errors.check(match method.marker {
                Marker::On => model.add_handler(method),
                Marker::Call | Marker::Workflow => model.add_call(method),
                Marker::Index => Index::new(method).map(|index| model.indexes.push(index)),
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

    /// Whether any handler or hook takes `&self`.
    pub fn has_reader(&self) -> bool {
        let hooks = self.hooks.iter().map(|(_, method)| method);
        self.events
            .iter()
            .flat_map(Handled::methods)
            .chain(hooks)
            .any(|method| !method.mutates)
    }

    fn add_handler(&mut self, method: &Marked) -> syn::Result<()> {
        let event = intended_event(&method.sig);
        // Listed before the signature is checked, so that sends compile even if that is wrong.
        if let Some(event) = event {
            self.handled(event);
        }
        let invocation = Invocation::new(method)?;
        event.map_or(Ok(()), |event| self.attach(event, method, invocation))
    }

    fn add_call(&mut self, method: &Marked) -> syn::Result<()> {
        match self.calls.add(method)? {
            Some((event, invocation)) => self.attach(&event, method, invocation),
            None => Ok(()),
        }
    }

    /// Makes the method a handler of `event`, in the states that its marker names.
    fn attach(&mut self, event: &Type, method: &Marked, invocation: Invocation) -> syn::Result<()> {
        let has_state = self.state.is_some();
        let handled = self.handled(event);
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
                return Err(Error::new_spanned(event, message));
            }
        }
        Ok(())
    }

    fn handled(&mut self, event: &Type) -> &mut Handled {
        // Tokens print with the spacing they were written with.
        let spelling = event.to_token_stream().to_string().replace(' ', "");
        let index = *self.by_spelling.entry(spelling).or_insert_with(|| {
            self.events.push(Handled {
                event: event.clone(),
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
    pub fn methods(&self) -> impl Iterator<Item = &Invocation> {
        self.in_states
            .iter()
            .map(|(_, method)| method)
            .chain(&self.fallback)
    }

    /// The first `else = postpone` among its handlers. One is enough for the event.
    pub fn postpone(&self) -> Option<&TokenStream> {
        let mut conditions = self.in_states.iter().map(|(condition, _)| condition);
        conditions.find_map(|condition| condition.postpone.as_ref())
    }
}
