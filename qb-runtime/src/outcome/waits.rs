//! What an unfinished ask is waiting for.

use std::fmt::{self, Write};
use std::mem;
use std::sync::Arc;

use super::ActorId;

/// An error names this many waits, and counts the rest.
const MAX_NAMED_WAITS: usize = 8;

/// A request and the actor that it went to.
#[derive(Clone)]
pub struct Addressee {
    pub request: &'static str,
    pub target: ActorId,
    pub actor: &'static str,
    /// The name given to this one actor, if any.
    pub name: Option<Arc<str>>,
    /// Unknown once the actor's engine is gone.
    pub core: Option<usize>,
}

/// An actor's own name stands in place of its type. The alternate form gives both.
impl fmt::Display for Addressee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (called, also_named) = match self.name.as_deref() {
            Some(name) if !f.alternate() => (name, None),
            name => (self.actor, name),
        };
        write!(f, "{} to ", self.request)?;
        write_name(f, called)?;
        if let Some(core) = self.core {
            write!(f, " (core {core})")?;
        }
        if let Some(name) = also_named {
            f.write_str(" named ")?;
            write_name(f, name)?;
        }
        Ok(())
    }
}

/// A name may come from a client, and must not begin a line of its own in a log.
fn write_name(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    for character in name.chars() {
        if character.is_control() {
            write!(f, "{}", character.escape_debug())?;
        } else {
            f.write_char(character)?;
        }
    }
    Ok(())
}

/// A field of an aggregator.
#[derive(Clone, Copy)]
pub struct Part {
    pub aggregator: &'static str,
    pub field: &'static str,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.aggregator, self.field)
    }
}

pub enum Wait {
    Reply(Addressee),
    Other(String),
}

type Walk = Box<dyn FnOnce(&mut Waits)>;

/// Filled in by a walk over a running ask.
#[derive(Default)]
pub struct Waits {
    /// Every leaf that can still be signalled.
    pub leaves: Vec<u32>,
    /// The fields that lack their value, outermost first.
    pub parts: Vec<&'static str>,
    pub first_addressee: Option<Addressee>,
    /// The walk is made because the ask has run out of time.
    pub is_timeout: bool,
    /// An actor that has a name of its own is also called by its type.
    pub shows_types: bool,
    /// An async handler awaits the ask.
    pub is_awaited: bool,
    /// The first few actors that have yet to reply, if the walk is made for them.
    pub targets: Option<Vec<Addressee>>,
    path: Vec<Part>,
    named: Vec<String>,
    unnamed: usize,
    skips_names: bool,
    /// While `walk_flat` runs: the walks that it has yet to make, each with its path.
    put_off: Option<Vec<(Vec<Part>, Walk)>>,
}

impl Waits {
    /// A wait is named with at most this many of the aggregator fields around it.
    pub const MAX_PATH: usize = 16;

    pub fn of_leaves_only() -> Self {
        Self {
            skips_names: true,
            ..Self::default()
        }
    }

    pub fn of_targets() -> Self {
        Self {
            targets: Some(Vec::new()),
            ..Self::of_leaves_only()
        }
    }

    pub fn wants_leaves_only(&self) -> bool {
        self.skips_names && !self.is_timeout && self.targets.is_none()
    }

    pub fn wants_names(&self) -> bool {
        !self.skips_names
    }

    /// The fields that the walk is in, outermost first.
    pub fn path(&self) -> &[Part] {
        &self.path
    }

    /// Notes a leaf that stands between the ask and its answer.
    pub fn add(&mut self, leaf: u32, wait: impl FnOnce() -> Wait) {
        self.leaves.push(leaf);
        self.name(wait);
    }

    /// Like `add`, for something that is no leaf of this ask.
    pub fn name(&mut self, wait: impl FnOnce() -> Wait) {
        let has_room = match &self.targets {
            Some(targets) => targets.len() < MAX_NAMED_WAITS,
            None => !self.skips_names && self.named.len() < MAX_NAMED_WAITS,
        };
        if has_room {
            self.push(wait());
        } else if self.targets.is_none() {
            self.unnamed += 1;
        }
    }

    // Apart from `name`, so that it is not compiled for each kind of ask.
    fn push(&mut self, wait: Wait) {
        if let Some(targets) = &mut self.targets {
            if let Wait::Reply(addressee) = wait {
                targets.push(addressee);
            }
            return;
        }
        let path: String = self.path.iter().map(|part| format!("{part}: ")).collect();
        self.named.push(match wait {
            Wait::Reply(addressee) => {
                let text = if self.shows_types {
                    format!("{path}{addressee:#}")
                } else {
                    format!("{path}{addressee}")
                };
                self.first_addressee.get_or_insert(addressee);
                text
            }
            Wait::Other(what) => path + &what,
        });
    }

    /// Like `name`, for a request that another ask has made for these fields.
    pub fn name_at(&mut self, path: Vec<Part>, addressee: Addressee) {
        for &part in &path {
            self.add_part(part);
        }
        let own_path = mem::replace(&mut self.path, path);
        self.name(|| Wait::Reply(addressee));
        self.path = own_path;
    }

    pub fn within(&mut self, part: Part, walk: impl FnOnce(&mut Self)) {
        self.add_part(part);
        let depth = self.path.len();
        if depth < Self::MAX_PATH {
            self.path.push(part);
        }
        walk(self);
        self.path.truncate(depth);
    }

    fn add_part(&mut self, part: Part) {
        if !self.parts.contains(&part.field) {
            self.parts.push(part.field);
        }
    }

    /// Makes the walk, but not inside another of its kind, so that nesting them costs no stack.
    pub fn walk_flat(&mut self, walk: Walk) {
        let walk = (self.path.clone(), walk);
        if let Some(put_off) = &mut self.put_off {
            return put_off.push(walk);
        }
        let (own_path, mut walks) = (mem::take(&mut self.path), vec![walk]);
        while let Some((path, walk)) = walks.pop() {
            (self.path, self.put_off) = (path, Some(Vec::new()));
            walk(self);
            walks.extend(self.put_off.take().into_iter().flatten().rev());
        }
        self.path = own_path;
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.named.join(" and "))?;
        if self.unnamed > 0 {
            write!(f, " and {} more", self.unnamed)?;
        }
        Ok(())
    }
}
