//! What one directory keeps for its durable entities. The other files here are its methods, a topic each.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::crashes::Recovery;
use super::inbox::StoredEvents;
use super::journal::{Journal, Turn};
use super::notices::{Mailboxes, Page};
use super::order::HeldEvents;
use super::replies::Replies;
use super::unknown_fields::UnknownFields;
use crate::actor::WireHandler;
use crate::entity::{Directory, EntitySet, Key, Router};
use crate::outcome::{ActorId, AskError, BoxError};
use crate::scheduler::{Core, CoreSlot, InFlight};
use crate::store::{Attachment, EntityName, OperationId, State, StoredEvent};
use crate::sys::{LogLimit, Time};

/// One actor type's `Persistence`, without the type.
#[derive(Clone, Copy)]
pub struct Format {
    pub version: u32,
    pub save: fn(&CoreSlot) -> Result<String, BoxError>,
    pub check: fn(&CoreSlot, &str) -> Result<(), BoxError>,
    pub load: fn(&CoreSlot, u32, &[u8]) -> Result<(), BoxError>,
    pub handlers: &'static [Option<WireHandler>],
}

impl Format {
    pub fn handler(&self, wire: &str) -> Option<&'static WireHandler> {
        self.handlers
            .iter()
            .flatten()
            .find(|handler| handler.name == wire)
    }

    pub fn wire_names(&self) -> Arc<[&'static str]> {
        self.handlers
            .iter()
            .flatten()
            .map(|handler| handler.name)
            .collect()
    }
}

pub struct DurableStorage {
    pub(super) directory: ActorId,
    pub(super) format: Format,
    pub(super) router: Option<Arc<dyn Router>>,
    pub(super) attachment: Arc<Attachment>,
    pub(super) mailboxes: Arc<Mailboxes>,
    /// When this engine took the entities.
    pub(super) since: Time,
    pub(super) awake: RefCell<FxHashMap<ActorId, Rc<RefCell<DurableEntity>>>>,
    /// Actors that have stored events, and have not loaded them yet.
    pub(super) with_events: RefCell<FxHashSet<ActorId>>,
    /// Actors that have not loaded yet, and take their other events before their stored ones.
    pub(super) stored_go_last: RefCell<FxHashSet<ActorId>>,
    /// Keys that have stored events, and are woken again after a pause.
    pub(super) paused_keys: RefCell<HashSet<Key>>,
    /// The entities that its own have sent to, by directory. `None` for those of another store.
    pub(super) targets: RefCell<FxHashMap<ActorId, Option<Arc<EntitySet>>>>,
    pub(super) replies: Replies,
    /// Each event that is held behind stored ones has a clone.
    pub(super) held_events: Rc<()>,
    /// What all journals hold.
    pub(super) unconfirmed_bytes: Cell<usize>,
    /// Kept while too much waits for a commit, which holds the store's scan for due events back.
    pub(super) page: Cell<Option<Page>>,
    pub(super) log_limit: RefCell<LogLimit>,
}

/// One value of an entity. It is never borrowed while user code runs.
pub struct DurableEntity {
    pub name: EntityName,
    /// `entities/key`, once it has sent something.
    sender: OnceCell<Arc<str>>,
    pub status: Status,
    /// The state after the last turn that succeeded, without its unknown fields.
    pub saved: Arc<str>,
    pub unknown_fields: Option<Box<UnknownFields>>,
    /// It is there from the start of a turn until that has succeeded or been rolled back.
    pub turn: Option<Turn>,
    pub has_had_a_turn: bool,
    /// What its start set. Each is set again if an older reminder of its name turns out to have been due.
    pub start_reminders: Vec<StoredEvent>,
    pub journal: Journal,
    /// What the journal counts for in `unconfirmed_bytes`.
    pub counted_bytes: usize,
    pub inbox: StoredEvents,
    pub recovery: Option<Box<Recovery>>,
    pub held: Option<Box<HeldEvents>>,
    /// The load or the write that is under way.
    pub operation: Option<Operation>,
    /// One for each other read that is under way.
    pub reads: Vec<InFlight>,
    /// It takes no event until its journal is empty.
    pub is_paused: bool,
    /// In a cluster: a turn has had an effect since the entity last kept no `Reply`, perhaps for one of those requests.
    pub has_acted_on_requests: bool,
    /// It is ending because its key goes to another host.
    #[cfg_attr(not(all(feature = "nats", feature = "postgres")), expect(dead_code))]
    pub is_moving: bool,
}

pub enum Status {
    Loading,
    /// It has no value yet.
    Loaded(Option<Box<State>>),
    Live,
    /// Its state is deleted, and is not written again.
    Forgotten,
    /// Its value may hold changes that will never be stored, so nothing that it does has any effect. Askers hear this.
    Discarded(AskError),
}

pub struct Operation {
    pub ticket: OperationId,
    pub timer: ActorId,
    pub _in_flight: InFlight,
}

impl DurableEntity {
    pub fn loading(name: EntityName, load: Operation) -> Self {
        Self {
            name,
            sender: OnceCell::new(),
            status: Status::Loading,
            saved: Arc::default(),
            unknown_fields: None,
            turn: None,
            has_had_a_turn: false,
            start_reminders: Vec::new(),
            journal: Journal::default(),
            counted_bytes: 0,
            inbox: StoredEvents::default(),
            recovery: None,
            held: None,
            operation: Some(load),
            reads: Vec::new(),
            is_paused: false,
            has_acted_on_requests: false,
            is_moving: false,
        }
    }

    pub fn as_sender(&self) -> Arc<str> {
        let join = || {
            [&self.name.entities, self.name.key.as_str()]
                .join("/")
                .into()
        };
        self.sender.get_or_init(join).clone()
    }
}

impl DurableStorage {
    pub(super) fn new(
        directory: ActorId,
        format: Format,
        attachment: Arc<Attachment>,
        mailboxes: Arc<Mailboxes>,
        since: Time,
    ) -> Self {
        Self {
            directory,
            format,
            router: mailboxes.set.router.get().cloned(),
            attachment,
            mailboxes,
            since,
            awake: RefCell::default(),
            with_events: RefCell::default(),
            stored_go_last: RefCell::default(),
            paused_keys: RefCell::default(),
            targets: RefCell::default(),
            replies: Replies::default(),
            held_events: Rc::default(),
            unconfirmed_bytes: Cell::default(),
            page: Cell::default(),
            log_limit: RefCell::default(),
        }
    }

    /// For a timer or a record. It does nothing once the core has closed.
    pub fn with(core: &Core, directory: ActorId, work: impl FnOnce(&Self)) {
        if let Some(storage) = Directory::at(core, directory)
            .as_deref()
            .and_then(Directory::storage)
        {
            work(storage);
        }
    }

    pub(super) fn set(&self) -> &EntitySet {
        &self.mailboxes.set
    }

    pub(super) fn entity(&self, id: ActorId) -> Option<Rc<RefCell<DurableEntity>>> {
        self.awake.borrow().get(&id).cloned()
    }

    pub(super) fn directory(&self, core: &Core) -> Rc<Directory> {
        Directory::at(core, self.directory).expect("a storage is called through its directory")
    }

    /// Logs a line about an entity, unless there have been too many.
    pub(super) fn warn(&self, core: &Core, id: ActorId, what: std::fmt::Arguments<'_>) {
        let left_out = self
            .log_limit
            .borrow_mut()
            .admit(core.shared.clock.now_as_instant());
        if let Some((left_out, slot)) = left_out.zip(core.slots.get(id)) {
            let (actor, left_out) = (core.name_of(slot), (left_out > 0).then_some(left_out));
            tracing::warn!(target: "qb", actor = &*actor, %id, left_out, "{what}");
        }
    }
}
