//! The typed face of the scheduler: traits, addresses, contexts and handles.

mod addr;
mod body;
mod broadcast;
mod ctx;
mod handle;
mod producers;
mod recipient;
mod records;
mod reply;
mod reserve;
mod stats;
mod timers;
mod traits;
mod turn;
mod unhandled;

pub use addr::Addr;
pub use body::{Body, call_actor};
pub use ctx::Ctx;
pub use handle::EngineHandle;
pub use producers::{SendError, SendErrorKind, admit_blocking, would_deadlock_waiting_for};
pub use recipient::{Destination, Recipient};
#[cfg(feature = "net")]
pub use records::handle as handle_event;
pub use reply::Reply;
pub use reserve::{ActorName, Seal, Slot};
pub use stats::{CoreStats, Stats};
pub use timers::TimerId;
pub use traits::{Actor, Event, EventEntry, Handlers, Handles, NoReply, Request};
pub use turn::{Turn, fail_actor};
pub use unhandled::Unhandled;

pub use crate::scheduler::Variant;
