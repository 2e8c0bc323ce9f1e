//! What an unfinished ask is waiting for.

use std::fmt;

use super::ActorId;

/// An error names this many waits, and counts the rest.
const MAX_NAMED_WAITS: usize = 8;

/// A request and the actor that it went to.
#[derive(Clone, Copy)]
pub struct Addressee {
    pub request: &'static str,
    pub target: ActorId,
    pub actor: &'static str,
    /// Unknown once the actor's engine is gone.
    pub core: Option<usize>,
}

impl fmt::Display for Addressee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.request, self.actor)?;
        self.core.map_or(Ok(()), |core| write!(f, " (core {core})"))
    }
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

/// Filled in by a walk over a running ask.
#[derive(Default)]
pub struct Waits {
    /// Every leaf that can still be signalled.
    pub leaves: Vec<u32>,
    /// The fields that lack their value, outermost first.
    pub parts: Vec<&'static str>,
    pub first_addressee: Option<Addressee>,
    path: Vec<Part>,
    named: Vec<String>,
    unnamed: usize,
    skips_names: bool,
}

impl Waits {
    pub fn of_leaves_only() -> Self {
        Self {
            skips_names: true,
            ..Self::default()
        }
    }

    /// Notes a leaf that stands between the ask and its answer.
    pub fn add(&mut self, leaf: u32, wait: impl FnOnce() -> Wait) {
        self.leaves.push(leaf);
        if self.skips_names || self.named.len() == MAX_NAMED_WAITS {
            self.unnamed += 1;
            return;
        }
        let path: String = self.path.iter().map(|part| format!("{part}: ")).collect();
        self.named.push(match wait() {
            Wait::Reply(addressee) => {
                self.first_addressee.get_or_insert(addressee);
                format!("{path}{addressee}")
            }
            Wait::Other(what) => path + &what,
        });
    }

    pub fn within(&mut self, part: Part, walk: impl FnOnce(&mut Self)) {
        if !self.parts.contains(&part.field) {
            self.parts.push(part.field);
        }
        self.path.push(part);
        walk(self);
        self.path.pop();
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
