//! The handle to a store, and what its users share.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::askers::Askers;
use super::backend::Backend;
use super::clock::Timestamp;
use super::error::StoreError;
use super::in_transit::InTransit;
use super::memory::Memory;
use super::rows::EntityName;
use super::session::{Client, Notice, Session};

/// Where durable entities keep their state and their stored events. Its clones are the same store.
///
/// Give it to [`EntitiesBuilder::store`](crate::EntitiesBuilder::store). It closes when its last clone has been dropped
/// and the engines that use it have ended.
#[derive(Clone)]
pub struct Store(pub(super) Arc<Inner>);

pub struct Inner {
    id: u64,
    pub description: String,
    /// The hosts of a simulated cluster share one.
    pub backend: Arc<Mutex<dyn Backend>>,
    /// A second connection, from the first query on.
    pub reader: Mutex<Option<Box<dyn Backend>>>,
    /// The entities that are running on it, by name.
    pub owners: Mutex<HashMap<Arc<str>, Owner>>,
    /// Who hears of the events for entities that run in other processes.
    pub listeners: Mutex<HashMap<Arc<str>, Weak<dyn Client>>>,
    /// Where the next simulator's time begins.
    pub simulated_time: Mutex<Option<Timestamp>>,
    /// Whether an entity has been forgotten since `Backend::erase_forgotten` was last called.
    pub has_forgotten: AtomicBool,
    pub askers: Askers,
    pub in_transit: InTransit,
    pub commits: AtomicU64,
    pub failed_commits: AtomicU64,
    pub writes: AtomicU64,
    /// Of all commits that succeeded, and of the last.
    pub commit_micros: AtomicU64,
    pub last_commit_micros: AtomicU64,
}

/// It does not keep the store open.
pub struct WeakStore(Weak<Inner>);

impl WeakStore {
    pub fn upgrade(&self) -> Result<Store, StoreError> {
        self.0
            .upgrade()
            .map(Store)
            .ok_or_else(|| StoreError::new("its store has been closed"))
    }
}

#[derive(Clone)]
pub struct Owner {
    pub session: Weak<Session>,
    pub client: Arc<dyn Client>,
}

impl Store {
    pub(super) fn new(description: String, backend: impl Backend + 'static) -> Self {
        Self::sharing(description, Arc::new(Mutex::new(backend)))
    }

    pub(super) fn sharing(description: String, backend: Arc<Mutex<dyn Backend>>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(Inner {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            description,
            backend,
            reader: Mutex::default(),
            owners: Mutex::default(),
            listeners: Mutex::default(),
            simulated_time: Mutex::default(),
            has_forgotten: AtomicBool::new(false),
            askers: Askers::default(),
            in_transit: InTransit::default(),
            commits: AtomicU64::new(0),
            failed_commits: AtomicU64::new(0),
            writes: AtomicU64::new(0),
            commit_micros: AtomicU64::new(0),
            last_commit_micros: AtomicU64::new(0),
        }))
    }

    /// Opens the SQLite file at `path`, and makes it and its tables if they are not there. Every commit is synced to disk.
    ///
    /// A database that has other tables keeps them, and is changed to WAL mode.
    ///
    /// # Errors
    /// If the file cannot be made or written, is locked, is no database, or has the format of a later release.
    #[cfg(feature = "sqlite")]
    pub fn sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        Ok(Self::new(
            format!("SQLite at {path:?}"),
            super::sqlite::Sqlite::open(path)?,
        ))
    }

    /// Connects to the database at a URL such as `postgres://user:password@host/database?sslmode=verify-full`, and makes
    /// its tables if they are not there. It blocks meanwhile, and needs no Tokio runtime. A lost connection is replaced.
    ///
    /// # Errors
    /// If the URL is wrong, the server cannot be reached or refuses the user, or the tables have the format of a later
    /// release. No error holds the password.
    #[cfg(feature = "postgres")]
    pub fn postgres(url: &str) -> Result<Self, StoreError> {
        let backend = super::postgres::Postgres::open(url)?;
        Ok(Self::new(backend.description().to_owned(), backend))
    }

    /// Like [`sqlite`](Self::sqlite), for a tool: it makes no store, and upgrades none.
    ///
    /// # Errors
    /// Also if there is no store of this release's format at `path`.
    #[cfg(feature = "sqlite")]
    pub fn existing_sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        Ok(Self::new(
            format!("SQLite at {path:?}"),
            super::sqlite::Sqlite::open_existing(path)?,
        ))
    }

    /// Like [`postgres`](Self::postgres), for a tool: it makes no store, and upgrades none.
    ///
    /// # Errors
    /// Also if the database has no store of this release's format.
    #[cfg(feature = "postgres")]
    pub fn existing_postgres(url: &str) -> Result<Self, StoreError> {
        let backend = super::postgres::Postgres::open_existing(url)?;
        Ok(Self::new(backend.description().to_owned(), backend))
    }

    /// A store for tests. It lasts as long as its clones, so it can outlive an engine or a simulator that has crashed.
    pub fn memory() -> Self {
        Self::new("in memory".to_owned(), Memory::default())
    }

    /// Reads the counters.
    pub fn stats(&self) -> StoreStats {
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        StoreStats {
            commits: read(&self.0.commits),
            failed_commits: read(&self.0.failed_commits),
            writes: read(&self.0.writes),
        }
    }

    pub(crate) fn downgrade(&self) -> WeakStore {
        WeakStore(Arc::downgrade(&self.0))
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) fn askers(&self) -> &Askers {
        &self.0.askers
    }

    /// Tells the entity, if it is within reach, that it may have events to handle.
    pub(crate) fn announce(&self, entity: &EntityName) {
        if let Some(owner) = self.owner_of(&entity.entities) {
            owner
                .client
                .notify(vec![Notice::Due(entity.key.clone())], None);
        }
    }

    pub(crate) fn with_backend<T>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut backend = self.0.backend.lock();
        let outcome = work(&mut *backend);
        // A caller that goes on with another page must let the writer in first.
        MutexGuard::unlock_fair(backend);
        outcome
    }

    pub(super) fn owner_of(&self, entities: &str) -> Option<Owner> {
        let owner = self.0.owners.lock().get(entities).cloned();
        owner.or_else(|| {
            let client = self.0.listeners.lock().get(entities)?.upgrade()?;
            Some(Owner {
                session: Weak::new(),
                client,
            })
        })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.0.description)
    }
}

/// The counters of a [`Store`] since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreStats {
    commits: u64,
    failed_commits: u64,
    writes: u64,
}

impl StoreStats {
    /// Transactions that were committed.
    pub fn commits(&self) -> u64 {
        self.commits
    }

    /// Transactions that failed. Their writes are tried again.
    pub fn failed_commits(&self) -> u64 {
        self.failed_commits
    }

    /// The writes in those commits. A write holds what one or more turns of one entity changed.
    pub fn writes(&self) -> u64 {
        self.writes
    }
}
