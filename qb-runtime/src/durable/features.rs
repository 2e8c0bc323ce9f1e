//! What a durable actor has beyond its state: rows, indexes, watches and workflows. Generated code lists them, with the
//! actor as an `Any`, so that the code which uses them is compiled once.

use std::any::Any;
use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;

use super::answering::Call;
use super::ids::Ids;
use super::query::Index;
use super::rows::{Collection, Place};
use super::storage::{DurableEntity, DurableStorage};
use super::upgrade::Downgrade;
use super::watch::Watched;
use crate::actor::WireHandler;
use crate::database::records::{Path, StoredRecord};
use crate::database::runs::Json;
use crate::database::{Found, Timestamp};
use crate::outcome::{ActorId, BoxError, Failure};
use crate::scheduler::{Class, Core, CoreSlot, Info};

type EachCollection = fn(&mut dyn Any, &mut dyn FnMut(&mut dyn Collection));

/// The rest of `Handlers::PERSISTENCE`.
pub struct Features {
    /// Visits each of `rows = [..]`.
    pub rows: Option<EachCollection>,
    /// Its `#[index]` methods.
    pub indexes: &'static [Index],
    /// Its `#[call(watch)]` methods.
    pub watches: &'static [Watched],
    /// Its `#[workflow]` functions.
    pub workflows: Option<Workflows>,
    /// From `downgrade = ..`.
    pub downgrade: Option<Downgrade>,
}

/// The actor that generated code has passed as an `Any`.
pub fn cast<A: 'static>(actor: &mut dyn Any) -> &mut A {
    actor
        .downcast_mut()
        .expect("features are called with their own actor")
}

/// Where `workflow/` plugs in. A program without workflows links none of it.
pub struct Workflows {
    pub(crate) definitions: &'static [Definition],
    pub(crate) handlers: &'static [Option<WireHandler>],
    /// It is given the time, and since when this process has had the key.
    pub(crate) load: LoadRuns,
    pub(crate) is_forgetting: fn(ActorId) -> bool,
}

type LoadRuns = fn(&'static [Definition], Vec<StoredRecord>, Timestamp, Timestamp) -> Rc<dyn Runs>;

/// The inner error says why the value has no JSON form, and the outer is the body's own.
pub type BodyFuture = Pin<Box<dyn Future<Output = Result<Result<Json, BoxError>, String>>>>;

/// One `#[workflow]`.
pub struct Definition {
    /// Its wire name.
    pub wire: &'static str,
    /// Makes its body of its request.
    pub begin: Begin,
    /// Names its event.
    pub(crate) info: &'static Info,
}

type Begin = fn(&[u8]) -> Result<BodyFuture, BoxError>;

impl Definition {
    /// `E` is its event.
    pub const fn new<E>(wire: &'static str, begin: Begin) -> Self {
        Self {
            wire,
            begin,
            info: &const { Info::of::<E>(Class::Event) },
        }
    }
}

/// An entity that is awake, on its core.
#[derive(Clone, Copy)]
pub struct Awake<'a> {
    pub core: &'a Core,
    pub storage: &'a DurableStorage,
    pub id: ActorId,
    pub slot: &'a CoreSlot,
    pub entity: &'a RefCell<DurableEntity>,
}

impl Awake<'_> {
    /// `None` unless the actor is a durable entity of this thread's core.
    pub fn with<R>(id: ActorId, work: impl FnOnce(Awake<'_>) -> R) -> Option<R> {
        let (mut work, mut result) = (Some(work), None);
        Self::lend(id, &mut |awake| {
            if let Some(work) = work.take() {
                result = Some(work(awake));
            }
        });
        result
    }

    fn lend(id: ActorId, work: &mut dyn FnMut(Awake<'_>)) {
        crate::scheduler::Current::with(|core| {
            let (core, slot) = (core?, core?.slots().get(id)?);
            let directory = crate::entity::Directory::of(core, id)?;
            let storage = directory.storage::<DurableStorage>()?;
            work(Awake {
                core,
                storage,
                id,
                slot,
                entity: &*storage.entity(id)?,
            });
            Some(())
        });
    }

    /// The actor must be in its slot.
    pub fn with_actor<R>(self, work: impl FnOnce(&mut dyn Any) -> R) -> R {
        let (mut work, mut result) = (Some(work), None);
        (self.storage.format.with_actor)(self.slot, &mut |actor| {
            result = work.take().map(|work| work(actor))
        });
        result.expect("it has been called")
    }

    /// A turn that changes no state.
    pub fn read_only_turn(self, work: impl FnOnce()) {
        let mut work = Some(work);
        _ = self.storage.run_turn(
            self.core,
            self.id,
            crate::scheduler::TurnKind::Call,
            &mut || {
                self.core.gate().replace_read_only(true);
                work.take().into_iter().for_each(|work| work());
                std::task::Poll::Ready(())
            },
        );
    }

    pub fn runs(self) -> Option<Rc<dyn Runs>> {
        self.entity.borrow().runs()
    }
}

/// The runs of one value of an entity.
pub trait Runs: Any {
    /// The value is about to be made.
    fn begin(&self, awake: Awake<'_>);

    /// Takes the runs as far as they go, as the last part of a turn that has succeeded so far.
    fn end_turn(&self, awake: Awake<'_>, may_have_changed_state: bool);

    /// The entity fails, and its turn is about to be rolled back.
    fn fail_turn(&self, awake: Awake<'_>, failure: &Failure);

    /// Cancels the runs, and has the entity forgotten after them. Returns `false` if there are none.
    fn forget(&self) -> bool;

    /// Whether some run must go on without any further event.
    fn has_work(&self) -> bool;

    fn is_empty(&self) -> bool;
}

/// What only some entities need.
#[derive(Default)]
pub struct Extras {
    /// What the load has found, while it reads further pages of records.
    pub(super) loading: Option<Box<Found>>,
    /// From the load until the value is made.
    pub(super) rows: Vec<StoredRecord>,
    /// One for each of `rows = [..]`.
    pub(super) places: Vec<std::sync::Arc<Place>>,
    /// The ranks that this value last wrote. It is empty before its first write.
    pub(super) indexed: Vec<Option<Path>>,
    pub(super) ids: Ids,
    /// The request of the turn in progress, if its reply is stored with that.
    pub call: Option<Call>,
    pub(super) runs: Option<Rc<dyn Runs>>,
    /// The next turn is a workflow's, and comes at once. One commit will hold both.
    pub is_flush_deferred: bool,
}

impl DurableEntity {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn runs(&self) -> Option<Rc<dyn Runs>> {
        self.extras.as_ref()?.runs.clone()
    }

    pub(super) fn end_deferral(&mut self) {
        if let Some(extras) = &mut self.extras {
            extras.is_flush_deferred = false;
        }
    }
}
