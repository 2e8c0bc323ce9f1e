//! The record types of `raw`, applied to the scheduler.
//!
//! A core holds records and vtables, whose functions are in turn called with the core. So that the parts need not
//! import the whole, `Core` and `CoreSlot` are declared ahead here, and `core.rs` says what they are.

use crate::raw::{self, Protocol};

pub enum CoreProtocol {}

pub type Core = <CoreProtocol as Protocol>::Core;
pub type CoreSlot = <CoreProtocol as Protocol>::Slot;

pub type Record<'a> = raw::Record<'a, CoreProtocol>;
pub type PooledRecord = raw::PooledRecord<CoreProtocol>;
pub type RecordList = raw::RecordList<CoreProtocol>;
pub type Queue = raw::Queue<CoreProtocol>;
