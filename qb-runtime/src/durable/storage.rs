//! What one directory keeps for its durable entities. The other files here are its methods, a topic each.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::crashes::Recovery;
use super::features::{Extras, Features};
use super::inbox::StoredEvents;
use super::journal::{Journal, Turn};
use super::notices::{Mailboxes, Page};
use super::order::HeldEvents;
use super::replies::Replies;
use super::status::Status;
use super::unknown_fields::UnknownFields;
use super::waiters::Waiters;
use crate::actor::WireHandler;
use crate::database::{Attachment, EntityName, OperationId, StoredEvent};
use crate::entity::{Directory, EntitySet, Key, Router};
use crate::outcome::{ActorId, BoxError};
use crate::scheduler::{Core, CoreSlot, InFlight, Load};
use crate::sys::{LogLimit, Time};

/// One actor type's `Persistence`, without the type.
#[derive(Clone, Copy)]
pub struct Format {
    pub version: u32,
    pub save: fn(&CoreSlot) -> Result<String, BoxError>,
    pub check: fn(&CoreSlot, &str) -> Result<(), BoxError>,
    pub load: fn(&mut dyn Any, u32, &[u8]) -> Result<(), BoxError>,
    pub with_actor: fn(&CoreSlot, VisitActor<'_>),
    pub handlers: &'static [Option<WireHandler>],
    pub features: &'static Features,
}

impl Format {
    /// The actor's own, and qb's.
    pub fn handlers(&self) -> impl Iterator<Item = &'static WireHandler> + use<> {
        let of_workflows = self
            .features
            .workflows
            .as_ref()
            .map_or(&[][..], |workflows| workflows.handlers);
        self.handlers
            .iter()
            .chain(&super::built_in::HANDLERS)
            .chain(of_workflows)
            .flatten()
    }

    pub fn handler(&self, wire: &str) -> Option<&'static WireHandler> {
        self.handlers().find(|handler| handler.name == wire)
    }

    pub fn wire_names(&self) -> Arc<[&'static str]> {
        self.handlers().map(|handler| handler.name).collect()
    }
}

pub struct DurableStorage {
    pub directory: ActorId,
    pub format: Format,
    pub(super) router: Option<Arc<dyn Router>>,
    pub attachment: Arc<Attachment>,
    pub(super) mailboxes: Arc<Mailboxes>,
    /// When this engine took the entities.
    pub(super) since: Time,
    pub(super) awake: RefCell<FxHashMap<ActorId, Rc<RefCell<DurableEntity>>>>,
    /// Keys that have stored events, and are woken again after a pause.
    pub(super) paused_keys: RefCell<HashSet<Key>>,
    /// The entities that its own have sent to, by directory. `None` for those of another store.
    pub(super) targets: RefCell<FxHashMap<ActorId, Option<Arc<EntitySet>>>>,
    pub(super) replies: Replies,
    pub waiters: Waiters,
    /// The indexes that this program has, as a state lists them.
    pub(super) index_labels: Arc<str>,
    /// Each event that is held behind stored ones has a clone.
    pub(super) held_events: Rc<()>,
    /// What all journals hold.
    pub(super) unconfirmed_bytes: RefCell<Load>,
    /// Kept while too much waits for a commit, which holds the store's scan for due events back.
    pub(super) page: Cell<Option<Page>>,
    pub(super) log_limit: RefCell<LogLimit>,
}

/// One value of an entity. It is never borrowed while user code runs.
pub struct DurableEntity {
    pub name: EntityName,
    /// `entities/key`, once it has sent something.
    sender: OnceCell<Arc<str>>,
    status: Status,
    /// The state after the last turn that succeeded, without its unknown fields.
    pub saved: Arc<str>,
    pub unknown_fields: Option<Box<UnknownFields>>,
    /// It is there from the start of a turn until that has succeeded or been rolled back. Boxed, since most entities are idle.
    pub turn: Option<Box<Turn>>,
    /// Being dropped does not count, since an entity that was loaded and had nothing to do is dropped too.
    pub has_had_a_turn: bool,
    /// What its start set. Each is set again if an older reminder of its name turns out to have been due.
    pub start_reminders: Vec<StoredEvent>,
    pub journal: Journal,
    /// What the journal counts for in `unconfirmed_bytes`.
    pub counted_bytes: usize,
    pub inbox: StoredEvents,
    pub recovery: Option<Box<Recovery>>,
    pub held: Option<Box<HeldEvents>>,
    pub(super) extras: Option<Box<Extras>>,
    /// The load or the write that is under way.
    pub operation: Option<Operation>,
    /// One for each other read that is under way.
    pub reads: Vec<InFlight>,
    /// In a cluster: a turn has had an effect since the entity last kept no `Reply`, perhaps for one of those requests.
    pub has_acted_on_requests: bool,
    /// It is ending because its key goes to another host.
    #[cfg_attr(not(all(feature = "nats", feature = "postgres")), expect(dead_code))]
    pub is_moving: bool,
}

type VisitActor<'a> = &'a mut dyn FnMut(&mut dyn Any);

pub struct Operation {
    pub ticket: OperationId,
    pub timer: ActorId,
    pub _in_flight: InFlight,
}

impl DurableEntity {
    fn waking(name: EntityName) -> Self {
        Self {
            name,
            sender: OnceCell::new(),
            status: Status::Waking,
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
            extras: None,
            operation: None,
            reads: Vec::new(),
            has_acted_on_requests: false,
            is_moving: false,
        }
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Returns the status that it had.
    pub fn enter(&mut self, next: Status) -> Status {
        debug_assert!(
            self.status.leads_to(&next),
            "{} does not lead to {}",
            self.status.name(),
            next.name()
        );
        std::mem::replace(&mut self.status, next)
    }

    /// Gives memory back, since most entities that a reminder or a backlog has woken only wait to sleep again.
    /// The store's last word to one may be about a write or a read, so this follows both.
    pub fn trim(&mut self) {
        if !self.inbox.expects_events() {
            self.inbox.shrink_to_fit();
            self.reads.shrink_to_fit();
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
            paused_keys: RefCell::default(),
            targets: RefCell::default(),
            replies: Replies::default(),
            waiters: Waiters::default(),
            index_labels: super::Index::labels(format.features.indexes),
            held_events: Rc::default(),
            unconfirmed_bytes: RefCell::new(super::commit::unconfirmed_bytes(directory)),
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

    pub fn now(&self) -> crate::database::Timestamp {
        self.attachment.session().now()
    }

    /// Whether work may begin for the key that would keep it here.
    pub fn is_staying(&self, core: &Core, key: &Key) -> bool {
        core.shared().stage() == crate::scheduler::Stage::Running
            && self
                .router
                .as_ref()
                .is_none_or(|router| router.accepts(key))
    }

    pub fn set(&self) -> &EntitySet {
        &self.mailboxes.set
    }

    pub(super) fn entity(&self, id: ActorId) -> Option<Rc<RefCell<DurableEntity>>> {
        self.awake.borrow().get(&id).cloned()
    }

    /// An actor has one from the first word of it.
    pub(super) fn entity_or_waking(&self, id: ActorId, key: &Key) -> Rc<RefCell<DurableEntity>> {
        let name = || EntityName {
            entities: self.set().name.clone(),
            key: key.clone(),
        };
        let waking = || Rc::new(RefCell::new(DurableEntity::waking(name())));
        self.awake
            .borrow_mut()
            .entry(id)
            .or_insert_with(waking)
            .clone()
    }

    pub fn directory(&self, core: &Core) -> Rc<Directory> {
        Directory::at(core, self.directory).expect("a storage is called through its directory")
    }

    /// Logs a line about an entity, unless there have been too many.
    pub fn warn(&self, core: &Core, id: ActorId, what: std::fmt::Arguments<'_>) {
        let left_out = self
            .log_limit
            .borrow_mut()
            .admit(core.shared().clock.now_as_instant());
        if let Some((left_out, slot)) = left_out.zip(core.slots().get(id)) {
            let (actor, left_out) = (core.name_of(slot), (left_out > 0).then_some(left_out));
            tracing::warn!(target: "qb", actor = &*actor, %id, left_out, "{what}");
        }
    }
}
