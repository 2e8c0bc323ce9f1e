//! How actors start, fail, restart and stop, and how an engine shuts down.

pub mod activity;
pub mod close;
pub mod entries;
pub mod failure;
pub mod idle;
pub mod in_flight;
pub mod managed;
pub mod open_requests;
pub mod restart;
pub mod restart_group;
pub mod shutdown;
pub mod spawn;
pub mod state;
pub mod stop;
pub mod supervisor;
pub mod tier;
pub mod waiters;
