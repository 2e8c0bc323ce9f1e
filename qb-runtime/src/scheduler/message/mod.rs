//! The kinds of record that travel to a core.

pub mod cancelled;
pub mod control;
pub mod dynamic;
pub mod header;
pub mod notice;
pub mod protocol;
pub mod rejection;
pub mod reply;
pub mod reply_to;
pub mod traced;
pub mod wrapped;
