//! The arguments of `#[event(..)]` and `#[actor(..)]`.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Expr, Path, Token, Type};

use super::errors::Errors;
use super::runtime::Runtime;

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Reply,
    Name,
    Capacity,
    State,
    Aggregate,
    Durable,
    Version,
    Upgrade,
    Downgrade,
    WriteVersion,
    Rows,
    Wire,
    Crate,
}

impl Key {
    fn named(name: &Ident) -> Option<Self> {
        Some(match name.to_string().as_str() {
            "reply" => Self::Reply,
            "name" => Self::Name,
            "capacity" => Self::Capacity,
            "state" => Self::State,
            "aggregate" => Self::Aggregate,
            "durable" => Self::Durable,
            "version" => Self::Version,
            "upgrade" => Self::Upgrade,
            "downgrade" => Self::Downgrade,
            "write_version" => Self::WriteVersion,
            "rows" => Self::Rows,
            "wire" => Self::Wire,
            "crate" => Self::Crate,
            _ => return None,
        })
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Reply => "`reply = Type`",
            Self::Name => "`name = \"text\"`",
            Self::Capacity => "`capacity = number`",
            Self::State => "`state = self.field`",
            Self::Aggregate => "`aggregate`",
            Self::Durable => "`durable = self.field`",
            Self::Version => "`version = number`",
            Self::Upgrade => "`upgrade = function`",
            Self::Downgrade => "`downgrade = function`",
            Self::WriteVersion => "`write_version = number`",
            Self::Rows => "`rows = [self.field, ..]`",
            Self::Wire => "`wire = \"name\"`",
            Self::Crate => "`crate = path`",
        }
    }

    /// Where the argument belongs.
    fn placement(self) -> &'static str {
        match self {
            Self::Reply => "the `#[event]` of a request",
            Self::Name | Self::Capacity => "the `#[actor]` on an actor's struct",
            Self::Wire => "an `#[event]`, or a `#[call]`",
            Self::State
            | Self::Durable
            | Self::Version
            | Self::Upgrade
            | Self::Downgrade
            | Self::WriteVersion
            | Self::Rows => "the `#[actor]` on an actor's `impl` block",
            Self::Aggregate => "the `#[actor]` on a struct, which then needs no `impl` block",
            Self::Crate => "`#[event]` or `#[actor]`",
        }
    }
}

/// Every argument that either attribute knows. Each use says which it takes, with [`Args::allow`].
#[derive(Default)]
pub struct Args {
    pub tokens: TokenStream,
    pub reply: Option<Type>,
    pub name: Option<Expr>,
    pub capacity: Option<Expr>,
    pub state: Option<Expr>,
    pub durable: Option<Expr>,
    pub version: Option<Expr>,
    pub upgrade: Option<Expr>,
    pub downgrade: Option<Expr>,
    pub write_version: Option<Expr>,
    pub rows: Option<Expr>,
    pub wire: Option<syn::LitStr>,
    krate: Option<Path>,
    keys: Vec<(Ident, Option<Key>)>,
    malformed: bool,
}

impl Args {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut args = Self {
            tokens: tokens.clone(),
            ..Self::default()
        };
        let list = |input: ParseStream| {
            while !input.is_empty() {
                args.parse_one(input)?;
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        args.malformed = errors.check(list.parse2(tokens)).is_none();
        args
    }

    fn parse_one(&mut self, input: ParseStream) -> syn::Result<()> {
        let name = Ident::parse_any(input)
            .map_err(|error| Error::new(error.span(), "expected an argument: `key = value`"))?;
        let key = Key::named(&name);
        if key.is_some_and(|key| self.has(key)) {
            let message = format!("`{name}` is given twice: remove one");
            return Err(Error::new(name.span(), message));
        }
        self.keys.push((name.clone(), key));
        let Some(key) = key else {
            // `allow` reports the unknown key. It may be a misspelt `reply`, so its value is taken as
            // the reply type, which keeps the event's handlers from giving errors of their own.
            self.reply = self.reply.take().or(value(input, Type::parse).ok());
            while input.parse::<Option<TokenTree>>()?.is_some() {}
            return Ok(());
        };
        let malformed = |_| Error::new(name.span(), format!("write this as {}", key.usage()));
        match key {
            Key::Reply => self.reply = Some(value(input, Type::parse).map_err(malformed)?),
            Key::Name => self.name = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Capacity => self.capacity = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::State => self.state = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Crate => {
                self.krate = Some(value(input, Path::parse_mod_style).map_err(malformed)?)
            }
            Key::Durable => self.durable = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Version => self.version = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Upgrade => self.upgrade = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Downgrade => self.downgrade = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::WriteVersion => {
                self.write_version = Some(value(input, Expr::parse).map_err(malformed)?)
            }
            Key::Rows => self.rows = Some(value(input, Expr::parse).map_err(malformed)?),
            Key::Wire => self.wire = Some(value(input, Parse::parse).map_err(malformed)?),
            Key::Aggregate => {}
        }
        Ok(())
    }

    pub fn has(&self, key: Key) -> bool {
        self.keys.iter().any(|(_, given)| *given == Some(key))
    }

    /// Whether the user may have meant an argument that was not understood.
    pub fn has_unparsed(&self) -> bool {
        self.malformed || self.keys.iter().any(|(_, key)| key.is_none())
    }

    /// Reports each argument that is neither `crate` nor one of `allowed`.
    pub fn allow(&self, allowed: &[Key], errors: &mut Errors) {
        let allowed = || allowed.iter().copied().chain([Key::Crate]);
        for (name, key) in &self.keys {
            match *key {
                Some(key) if allowed().any(|allowed| allowed == key) => {}
                Some(key) => errors.at(name, format!("`{name}` belongs in {}", key.placement())),
                None => {
                    let known = allowed().map(Key::usage).collect::<Vec<_>>().join(", ");
                    errors.at(name, format!("unknown argument `{name}`: use {known}"));
                }
            }
        }
    }

    pub fn runtime(&self) -> Runtime {
        Runtime::locate(self.krate.as_ref())
    }
}

fn value<T>(input: ParseStream, parse: fn(ParseStream) -> syn::Result<T>) -> syn::Result<T> {
    input.parse::<Token![=]>()?;
    parse(input)
}
