//! Entities whose state survives a crash.
//!
//! Each turn is a transaction (`turn.rs`). What it changed and what it sent gather in the entity's `Journal`, which has one
//! write under way at a time, and lets the output go when that is confirmed (`commit.rs`). Stored events come from the
//! store into the entity's `StoredEvents`, and are deleted by the commit of the turn that handles them (`events.rs`).

mod answering;
mod attach;
mod built_in;
pub mod codec;
mod commit;
mod crashes;
mod ctx;
mod events;
mod failing;
mod features;
pub mod handlers;
#[cfg(all(feature = "nats", feature = "postgres"))]
mod handover;
mod ids;
mod inbox;
mod journal;
mod lease;
mod lifecycle;
mod notices;
mod order;
mod postponed;
mod query;
mod replies;
mod rows;
mod status;
mod storage;
mod turn;
mod unknown_fields;
mod upgrade;
mod waiters;
mod watch;
mod writes;

pub use answering::Caller;
pub(crate) use built_in::built_in;
pub use built_in::{BuiltIn, ONCE, Once};
pub use codec::{Durable, Wire};
pub use features::{Awake, BodyFuture, Definition, Features, Runs, Workflows, cast};
pub use handlers::HandlesStored;
pub use journal::Change;
pub use query::{
    Catalog, Cursor, CursorError, Index, IndexValue, Page, Query, by_index, index_value,
};
pub use rows::{Log, Map, collection};
pub use storage::DurableStorage;
pub use upgrade::{Downgrade, Upgrade};
pub use waiters::Topic;
pub use watch::{Watch, Watched, watch, watched};
#[cfg(all(feature = "nats", feature = "postgres"))]
pub use {
    attach::{attach, format},
    handover::Need,
    query::fill_in_background,
    storage::Format,
};
