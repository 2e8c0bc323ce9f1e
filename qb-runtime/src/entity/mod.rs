//! Actors that are known by a key, wake at their first event and sleep when idle.
//!
//! A key's hash names a core, where a `Directory` finds or starts its actor. Directories share nothing.

mod awake_keys;
mod builder;
mod directory;
mod handle;
mod key;
mod ordered;
mod records;
mod registry;
mod reserved;
mod router;
mod set;
mod sleep;
mod table;
mod wake;

pub(crate) use awake_keys::AwakeKeys;
pub use builder::{EntitiesBuilder, EntitiesError};
pub use handle::{Entities, Entity};
pub use key::Key;
#[cfg(feature = "store")]
pub use key::stable_hash;
pub use reserved::ReservedEntities;
#[cfg(all(feature = "nats", feature = "postgres"))]
pub use router::Outgoing;
#[cfg(feature = "store")]
pub use {
    builder::{Attached, Backing},
    directory::{Admission, Directory, Storage},
    key::MAX_KEY_BYTES,
    ordered::{Ordered, send_in_order},
    records::Keyed,
    registry::Registry,
    router::{Fence, ReplyWaiter, Router},
    set::{EntitySet, Factory},
    wake::Location,
};
