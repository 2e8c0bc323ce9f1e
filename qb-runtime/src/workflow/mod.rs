//! Workflows: wire calls of a durable entity that are written as straight async code, and survive any crash.
//!
//! A `#[workflow]` function takes a [`Flow`], and awaits nothing but its steps and their combinations. The answer of each
//! step is stored. After a restart the function runs again from its beginning, and is given those answers in their order.

// `body.rs` polls and replays the function, and knows nothing of the store. `run.rs` is one run's journal, `drive.rs` and
// `tries.rs` begin and answer its steps, and `runs.rs` connects an entity's runs to its turns.
mod body;
mod drive;
mod events;
mod flow;
pub(crate) mod generated;
mod limits;
mod run;
mod runs;
pub(crate) mod simulated;
mod step;
mod tries;

pub use flow::Flow;
pub use step::{Checkpoint, Step, StepId};
