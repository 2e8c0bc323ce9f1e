//! The markers on methods: `#[on]` and the hooks.

use std::fmt;

use syn::{Attribute, Error, FnArg, Signature};

use super::super::cfg::Cfg;
use super::super::errors::Errors;
use super::super::lints::Lints;
use super::parse::{Block, MemberKind, Method};

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    On,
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
    const ALL: [Self; 5] = [
        Self::On,
        Self::Hook(Hook::Start),
        Self::Hook(Hook::Stop),
        Self::Hook(Hook::Tick),
        Self::Hook(Hook::Unhandled),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Hook(Hook::Start) => "on_start",
            Self::Hook(Hook::Stop) => "on_stop",
            Self::Hook(Hook::Tick) => "on_tick",
            Self::Hook(Hook::Unhandled) => "on_unhandled",
        }
    }

    /// Whether the attribute is `on` or `on_..`. Another crate's macro of such a name needs its path.
    fn is_meant(attr: &Attribute) -> bool {
        let name = attr.path().get_ident().map(ToString::to_string);
        name.is_some_and(|name| name == "on" || name.starts_with("on_"))
    }

    fn of(attr: &Attribute) -> syn::Result<Self> {
        let is_written = |marker: &Self| attr.path().is_ident(marker.name());
        Self::ALL.into_iter().find(is_written).ok_or_else(|| {
            let known = Self::ALL.map(|marker| marker.to_string()).join(", ");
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
    pub sig: Signature,
    /// Those of the method and of its parameters.
    pub lints: Lints,
}

/// Removes the markers from the block, and gives the methods that had one.
pub fn take_marked(block: &mut Block, cfg: &mut Cfg, errors: &mut Errors) -> Vec<Marked> {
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
            .extract_if(.., |attr| Marker::is_meant(attr))
            .filter_map(|attr| Some((errors.check(Marker::of(&attr))?, attr)))
            .collect();
        if attrs.len() == written {
            continue;
        }
        member.attrs = attrs;
        let mut markers = markers.into_iter();
        let Some((marker, attr)) = markers.next() else {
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
                let lints = lints(&member.attrs, method, &sig);
                marked.push(Marked {
                    marker,
                    attr,
                    sig,
                    lints,
                });
            }
            (_, MemberKind::Other(_)) => errors.at(attr, format!("{marker} goes on a method")),
            _ => {}
        }
    }
    marked
}

fn lints(attrs: &[Attribute], method: &Method, sig: &Signature) -> Lints {
    let mut lints = Lints::of_member(attrs);
    lints.add(&Lints::of_member(&method.inner_attrs()));
    for input in &sig.inputs {
        if let FnArg::Typed(param) = input {
            lints.add(&Lints::of_member(&param.attrs));
        }
    }
    lints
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
