//! The table in which a core keeps its actors, and everything that they own.

pub mod backlog;
pub mod ids;
pub mod links;
pub mod manager;
pub mod postponed;
pub mod slot;
pub mod table;
pub mod task;
pub mod ties;
pub mod tombstones;
pub mod vtable;
