use std::any::{TypeId, type_name};
use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::actor::{Actor, ActorName, Addr, EngineHandle, Seal, Slot};
use crate::outcome::{ActorId, short_name};
use crate::scheduler::Registry;

/// A name under which one actor of type `A` can be looked up in its engine.
///
/// The actor has it from [`Slot::name`] on, through its restarts. It is free again before anybody is told that the
/// actor has ended.
///
/// ```
/// use qb_runtime::{Name, prelude::*};
///
/// #[actor]
/// struct Ledger;
///
/// #[actor]
/// impl Ledger {}
///
/// const LEDGER: Name<Ledger> = Name::new("ledger");
///
/// let engine = Engine::builder().start()?;
/// let ledger = engine.reserve().name(LEDGER).spawn(|| Ledger);
/// assert_eq!(engine.lookup(LEDGER), Some(ledger));
/// # Ok::<(), qb_runtime::BoxError>(())
/// ```
pub struct Name<A> {
    text: &'static str,
    actor: PhantomData<fn(A) -> A>,
}

impl<A> Name<A> {
    /// Names with the same text are the same name, whatever their types.
    pub const fn new(text: &'static str) -> Self {
        Self {
            text,
            actor: PhantomData,
        }
    }

    /// The text, which is also what logs and failures call the actor.
    pub const fn as_str(self) -> &'static str {
        self.text
    }
}

/// Another actor of the engine has the name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameTaken {
    name: &'static str,
    holder: ActorId,
}

impl NameTaken {
    /// The actor that has the name.
    pub fn holder(&self) -> ActorId {
        self.holder
    }
}

impl fmt::Display for NameTaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the name {:?} is taken by actor {}: use that actor, wait until it has stopped, or choose another name",
            self.name, self.holder
        )
    }
}

impl Error for NameTaken {}

/// Frees the actor's names when it is dropped.
struct Claim(Arc<Registry>, ActorId);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}

impl<A: Actor> Slot<A> {
    /// Like [`name`](Self::name), for a name that may be taken.
    ///
    /// # Errors
    /// If another actor has the name. The slot is dropped then.
    pub fn try_name(mut self, name: Name<A>) -> Result<Self, NameTaken> {
        let (name, id, names) = (name.text, self.addr().id(), self.engine.names.clone());
        names
            .claim(name, id, TypeId::of::<A>())
            .map_err(|holder| NameTaken { name, holder })?;
        self.options().drop_guards.push(Box::new(Claim(names, id)));
        Ok(self.name(name))
    }
}

impl<A: Actor> ActorName<A> for Name<A> {
    #[track_caller]
    fn give_to(self, slot: Slot<A>, _: Seal) -> Slot<A> {
        match slot.try_name(self) {
            Ok(slot) => slot,
            Err(taken) => panic!("{taken}"),
        }
    }
}

impl EngineHandle {
    /// The actor of type `A` that has this name now.
    pub fn lookup<A: Actor>(&self, name: Name<A>) -> Option<Addr<A>> {
        let found = self.shared.names.find(name.text, TypeId::of::<A>());
        found.map(Addr::new)
    }
}

impl<A> Clone for Name<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Name<A> {}

impl<A> PartialEq for Name<A> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<A> Eq for Name<A> {}

impl<A> fmt::Display for Name<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text)
    }
}

impl<A> fmt::Debug for Name<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Name<{}>({:?})", short_name(type_name::<A>()), self.text)
    }
}
