//! Plain data about who an actor is and how things ended. It knows nothing of cores or queues.

mod ask_error;
mod dead_letter;
mod exit;
mod failure;
mod id;
mod names;
mod notices;
mod panic;
mod run_report;
mod unfinished;
mod waits;

pub use ask_error::{AskError, AskErrorKind};
pub use dead_letter::{DeadLetter, DeadLetterReason};
pub use exit::Exit;
pub use failure::{BoxError, Cause, Failure, FailureSite};
pub use id::{ActorId, MAX_GENERATION, MAX_PORTS, MAX_SLOTS};
pub use names::short_name;
pub use notices::{ChildFailed, Terminated};
#[cfg(feature = "tokio")]
pub use panic::explain_forbidden_calls;
pub use panic::{catch, record_panic_locations};
pub use run_report::RunReport;
pub use waits::{Addressee, Part, Wait, Waits};

#[cfg(feature = "store")]
pub use ask_error::Unconfirmed;
pub use unfinished::{LostWork, Unfinished, UnfinishedCounters};
