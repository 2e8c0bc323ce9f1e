//! The typed API over the scheduler: traits, addresses, contexts and handles.

mod addr;
mod async_turn;
mod backpressure;
mod broadcast;
mod ctx;
mod handle;
mod hold;
mod persistence;
mod recipient;
mod records;
mod reply;
mod reserve;
mod states;
mod stats;
mod timers;
mod traits;
mod transaction;
mod turn;
mod unhandled;
mod value;
mod vtable;

pub use addr::Addr;
pub use backpressure::{
    SendError, SendErrorKind, admit, admit_async, admit_blocking, send_if,
    would_deadlock_waiting_for,
};
pub use ctx::{Ctx, fail_actor};
pub use handle::EngineHandle;
pub use hold::Hold;
pub use persistence::{BuiltInHandler, DurableHandler, Order};
#[cfg(feature = "store")]
pub use persistence::{Persistence, WireFormat, WireHandler, WireRequest};
pub use recipient::{Recipient, Senders, Target};
#[cfg(feature = "net")]
pub use records::handle as handle_event;
pub use records::{EventRecord, divert, request_record, tell_record};
pub use reply::Reply;
pub use reserve::{ActorName, Seal, Slot};
pub use stats::{CoreStats, Stats};
pub use timers::TimerId;
#[cfg(feature = "store")]
pub use traits::handle_unless_forgetting;
pub use traits::{Actor, AtOnce, ByAsk, Event, EventEntry, Handlers, Handles, NoReply, Request};
pub use transaction::call_in_transaction;
pub use turn::Turn;
pub use unhandled::Unhandled;
pub use value::{ActorValue, borrow_actor};

pub use crate::scheduler::Variant;
