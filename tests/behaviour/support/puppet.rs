//! An actor that does as it is told, and writes what happens to it in a journal.
//!
//! A puppet called `a` writes `a started`, `a got 7`, then one of `a stopped`, `a killed` and
//! `a failed: <message>`, and last `a dropped`. Of others it writes `a saw <id> stopped` and the
//! like, and `a heard <id> fail: <message>`.

use std::sync::Arc;

use qb_runtime::prelude::*;
use qb_runtime::{BoxError, ChildFailed, Exit, Terminated};

use super::Log;

/// Goes in the journal.
#[event]
#[derive(Clone, Debug, PartialEq)]
pub struct Note(pub u32);

/// Is answered with its own number.
#[event(reply = u32)]
#[derive(Debug)]
pub struct Echo(pub u32);

/// Its `Reply` is kept in [`Puppet::held`].
#[event(reply = u32)]
pub struct Hold;

/// Is answered with `Reply::fail`.
#[event(reply = u32)]
pub struct Refuse(pub &'static str);

/// Its handler returns an `Err`.
#[event(reply = u32)]
pub struct Fail(pub &'static str);

/// Its handler panics.
#[event(reply = u32)]
pub struct Panic(pub &'static str);

type Code = dyn FnOnce(&mut Puppet, &mut Ctx<Puppet>) + Send;

/// Its handler is the closure.
#[event(reply = ())]
pub struct Run(Box<Code>);

impl Run {
    pub fn new(code: impl FnOnce(&mut Puppet, &mut Ctx<Puppet>) + Send + 'static) -> Self {
        Self(Box::new(code))
    }
}

type Hook = Arc<dyn Fn(&mut Ctx<Puppet>) + Send + Sync>;

/// What a puppet is built from, as often as it restarts.
#[derive(Clone)]
pub struct Role {
    name: &'static str,
    journal: Log<String>,
    on_start: Option<Hook>,
    on_stop: Option<Hook>,
}

impl Role {
    pub fn new(name: &'static str, journal: &Log<String>) -> Self {
        Self {
            name,
            journal: journal.clone(),
            on_start: None,
            on_stop: None,
        }
    }

    /// Runs after `started` is written.
    pub fn on_start(mut self, hook: impl Fn(&mut Ctx<Puppet>) + Send + Sync + 'static) -> Self {
        self.on_start = Some(Arc::new(hook));
        self
    }

    /// Runs after the exit is written.
    pub fn on_stop(mut self, hook: impl Fn(&mut Ctx<Puppet>) + Send + Sync + 'static) -> Self {
        self.on_stop = Some(Arc::new(hook));
        self
    }

    pub fn build(&self) -> Puppet {
        Puppet {
            role: self.clone(),
            held: Vec::new(),
        }
    }

    pub fn factory(self) -> impl Fn() -> Puppet + Send + Sync + 'static {
        move || self.build()
    }
}

#[actor]
pub struct Puppet {
    role: Role,
    pub held: Vec<Reply<u32>>,
}

#[actor]
impl Puppet {
    pub fn write(&self, what: impl std::fmt::Display) {
        self.role.journal.push(format!("{} {what}", self.role.name));
    }

    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        self.write("started");
        if let Some(hook) = &self.role.on_start {
            hook(ctx);
        }
    }

    #[on_stop]
    fn stop(&mut self, exit: &Exit, ctx: &mut Ctx<Self>) {
        self.write(ending(exit));
        if let Some(hook) = &self.role.on_stop {
            hook(ctx);
        }
    }

    #[on]
    fn note(&self, Note(number): Note) {
        self.write(format_args!("got {number}"));
    }

    #[on]
    fn echo(&self, Echo(number): Echo) -> u32 {
        number
    }

    #[on]
    fn hold(&mut self, _: Hold, reply: Reply<u32>) {
        self.held.push(reply);
    }

    #[on]
    fn refuse(&self, Refuse(reason): Refuse, reply: Reply<u32>) {
        reply.fail(reason);
    }

    #[on]
    fn fail(&self, Fail(message): Fail) -> Result<u32, BoxError> {
        Err(message.into())
    }

    #[on]
    fn panic(&self, Panic(message): Panic) -> u32 {
        panic!("{message}")
    }

    #[on]
    fn run(&mut self, Run(code): Run, ctx: &mut Ctx<Self>) {
        code(self, ctx);
    }

    #[on]
    fn terminated(&self, Terminated { actor, exit, .. }: Terminated) {
        self.write(format_args!("saw {actor} {}", ending(&exit)));
    }

    #[on]
    fn child_failed(&self, ChildFailed { child, failure, .. }: ChildFailed) {
        self.write(format_args!("heard {child} fail: {}", failure.message()));
    }
}

impl Drop for Puppet {
    fn drop(&mut self) {
        self.write("dropped");
    }
}

fn ending(exit: &Exit) -> String {
    match exit.failure() {
        Some(failure) => format!("failed: {}", failure.message()),
        None => exit.to_string(),
    }
}
