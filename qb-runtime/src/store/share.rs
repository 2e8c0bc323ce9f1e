//! What a store does for a cluster, beside keeping its leases.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::backend::{Backend, Claim};
use super::driver::TakeClaim;
use super::error::StoreError;
use super::handle::Store;
use super::postgres::{Leases, Postgres, ScanFilter};
use super::session::Client;

fn as_postgres(backend: &mut dyn Backend) -> Result<&mut Postgres, StoreError> {
    let why = "a cluster needs `Store::postgres`, since all its hosts use one database";
    (backend as &mut dyn Any)
        .downcast_mut()
        .ok_or_else(|| StoreError::new(why))
}

/// A claim that other hosts have too. Scans for stored events look only at the rows whose shard passes `filter`.
pub fn shared_claim(filter: ScanFilter) -> TakeClaim {
    Box::new(|backend, entities| -> Result<Claim, StoreError> {
        as_postgres(backend)?.claim_shared(entities, filter)
    })
}

impl Store {
    /// The leases of a cluster in this store, on a connection of their own.
    pub(crate) fn leases(&self, cluster: &str) -> Result<Leases, StoreError> {
        self.with_backend(|backend| as_postgres(backend)?.leases(cluster))
    }

    /// Tells `client` of the events that are stored here for entities which do not run here.
    pub(crate) fn listen(&self, entities: Arc<str>, client: Weak<dyn Client>) {
        self.0.listeners.lock().insert(entities, client);
    }
}
