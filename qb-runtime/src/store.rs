//! The data that a durable entity can keep beside its state, and the ways to find and follow it.

pub use crate::durable::{Cursor, CursorError, IndexValue, Log, Map, Page, Query, Watch};
