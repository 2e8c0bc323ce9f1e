//! Entities whose state survives a crash.
//!
//! Each turn is a transaction (`turn.rs`). What it changed and what it sent gather in the entity's `Journal`, which has one
//! write under way at a time, and lets the output go when that is confirmed (`commit.rs`). Stored events come from the
//! store into the entity's `StoredEvents`, and are deleted by the commit of the turn that handles them (`events.rs`).

mod attach;
pub mod codec;
mod commit;
mod crashes;
mod ctx;
mod events;
mod failing;
pub mod handlers;
#[cfg(all(feature = "nats", feature = "postgres"))]
mod handover;
mod inbox;
mod journal;
mod lease;
mod lifecycle;
mod notices;
mod order;
mod postponed;
mod replies;
mod status;
mod storage;
mod turn;
mod unknown_fields;
mod upgrade;
mod writes;

pub use codec::{Durable, Wire};
pub use handlers::HandlesStored;
pub use upgrade::Upgrade;
#[cfg(all(feature = "nats", feature = "postgres"))]
pub use {
    attach::{attach, format},
    handover::Need,
    storage::DurableStorage,
};
