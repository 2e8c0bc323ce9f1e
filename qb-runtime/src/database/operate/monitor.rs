//! Describes a store for snapshots and metrics, which must not wait for one that is slow or away.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::database::error::StoreError;
use crate::database::handle::{Store, WeakStore};
use crate::database::reader::POOL;
use crate::database::session::Session;
use crate::inspect::{Described, EntitiesInfo, StoreInfo};
use crate::scheduler::Shared;

const PATIENCE: Duration = Duration::from_millis(300);
/// After a reading, the next waits this many times as long as that took.
const REST: u32 = 10;
const SILENT_AFTER: Duration = Duration::from_secs(5);

struct Monitor {
    store: WeakStore,
    session: Weak<Session>,
    reading: Mutex<Reading>,
    has_ended: Condvar,
}

#[derive(Default)]
struct Reading {
    /// From the last that succeeded.
    entities: Vec<EntitiesInfo>,
    error: Option<StoreError>,
    under_way_since: Option<Instant>,
    not_before: Option<Instant>,
}

/// Nothing is read until somebody asks.
pub fn monitor(store: &Store, session: &Arc<Session>, engine: &Shared) {
    let monitor = Arc::new(Monitor {
        store: store.downgrade(),
        session: Arc::downgrade(session),
        reading: Mutex::default(),
        has_ended: Condvar::new(),
    });
    let is_simulated = engine.simulation.is_some();
    Described::add(engine, move || {
        let (store, session) = (monitor.store.upgrade().ok()?, monitor.session.upgrade()?);
        if is_simulated {
            monitor.read()
        } else {
            monitor.read_for_a_moment()
        }
        let reading = monitor.reading.lock();
        let is_silent = reading
            .under_way_since
            .is_some_and(|since| since.elapsed() > SILENT_AFTER);
        let error = session.last_error().or(reading.error.clone());
        Some(StoreInfo {
            place: store.0.description.clone(),
            commit_seconds: store.0.last_commit_micros.load(Ordering::Relaxed) as f64 / 1e6,
            error: error
                .map(|error| error.to_string())
                .or_else(|| is_silent.then(|| "the store does not answer".to_owned())),
            entities: reading.entities.clone(),
        })
    });
}

impl Monitor {
    fn read_for_a_moment(self: &Arc<Self>) {
        let (mut reading, now) = (self.reading.lock(), Instant::now());
        if reading.under_way_since.is_none() && reading.not_before.is_none_or(|time| time <= now) {
            let monitor = self.clone();
            match POOL.run(Box::new(move || monitor.read())) {
                Ok(()) => reading.under_way_since = Some(now),
                Err(error) => {
                    reading.error = Some(StoreError::new(format_args!(
                        "the system has no thread to read it: {error}"
                    )))
                }
            }
        }
        if let Some(since) = reading.under_way_since {
            self.has_ended.wait_until(&mut reading, since + PATIENCE);
        }
    }

    fn read(&self) {
        let began = Instant::now();
        let found = self.store.upgrade().and_then(|store| {
            let owners = store.0.owners.lock().clone();
            let mut names = Vec::from_iter(
                owners
                    .into_iter()
                    .filter(|(_, owner)| owner.session.ptr_eq(&self.session))
                    .map(|(name, _)| name),
            );
            names.sort();
            names.iter().map(|name| store.describe(name)).collect()
        });
        let mut reading = self.reading.lock();
        reading.error = found.map(|entities| reading.entities = entities).err();
        reading.under_way_since = None;
        reading.not_before = Some(began + (began.elapsed() * REST).min(SILENT_AFTER));
        self.has_ended.notify_all();
    }
}
