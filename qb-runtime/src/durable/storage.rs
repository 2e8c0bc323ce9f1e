//! What one directory keeps for its durable entities. The other files here are its methods, a topic each.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::inbox::Inbox;
use super::journal::{Journal, Turn};
use crate::actor::WireHandler;
use crate::entity::{Directory, Key, Router};
use crate::outcome::{ActorId, AskError, BoxError};
use crate::scheduler::{Core, CoreSlot, InFlight};
use crate::store::{Attachment, EntityName, PageToken, Ticket};
use crate::sys::LogLimit;

/// One actor type's `Persistence`, without the type.
#[derive(Clone, Copy)]
pub struct Format {
    pub version: u32,
    pub save: fn(&CoreSlot) -> Result<String, BoxError>,
    pub load: fn(&CoreSlot, u32, &[u8]) -> Result<(), BoxError>,
    pub handlers: &'static [Option<WireHandler>],
}

pub struct DurableStorage {
    pub directory: ActorId,
    pub entities: Arc<str>,
    pub format: Format,
    pub router: Option<Arc<dyn Router>>,
    pub attachment: Arc<Attachment>,
    pub awake: RefCell<FxHashMap<ActorId, Rc<RefCell<DurableEntity>>>>,
    /// Actors that have stored events, and have not loaded them yet.
    pub with_events: RefCell<FxHashSet<ActorId>>,
    /// Actors that follow a value which failed, and have not loaded yet.
    pub after_failure: RefCell<FxHashSet<ActorId>>,
    /// Keys that have stored events, and are woken again after a pause.
    pub paused_keys: RefCell<HashSet<Key>>,
    /// What all journals hold.
    pub unconfirmed_bytes: Cell<usize>,
    /// Kept while too much waits for a commit, which holds the store's scan for due events back.
    pub page: Cell<Option<Arc<PageToken>>>,
    pub log_limit: RefCell<LogLimit>,
}

/// One value of an entity. It is never borrowed while user code runs.
pub struct DurableEntity {
    pub name: EntityName,
    pub status: Status,
    /// The state after the last turn that succeeded.
    pub saved: Arc<str>,
    /// It is there from the start of a turn until that has succeeded or been rolled back.
    pub turn: Option<Turn>,
    pub journal: Journal,
    /// What the journal counts for in `unconfirmed_bytes`.
    pub counted_bytes: usize,
    pub inbox: Inbox,
    /// The load or the write that is under way.
    pub operation: Option<Operation>,
    /// It takes no event until its journal is empty.
    pub is_paused: bool,
}

pub enum Status {
    Loading,
    Live,
    /// Its state is deleted, and is not written again.
    Forgotten,
    /// Its value may hold changes that will never be stored, so nothing that it does has any effect. Askers hear this.
    Discarded(AskError),
}

pub struct Operation {
    pub ticket: Ticket,
    pub timer: ActorId,
    pub _in_flight: InFlight,
}

impl DurableStorage {
    /// For a timer or a record. It does nothing once the core has closed.
    pub fn with(core: &Core, directory: ActorId, work: impl FnOnce(&Self)) {
        if let Some(storage) = Directory::at(core, directory)
            .as_deref()
            .and_then(Directory::storage)
        {
            work(storage);
        }
    }

    pub fn entity(&self, id: ActorId) -> Option<Rc<RefCell<DurableEntity>>> {
        self.awake.borrow().get(&id).cloned()
    }

    pub fn directory(&self, core: &Core) -> Rc<Directory> {
        Directory::at(core, self.directory).expect("a storage is called through its directory")
    }
}
