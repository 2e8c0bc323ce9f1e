//! The record types of `raw`, applied to the scheduler.

use crate::raw;

pub enum CoreProtocol {}

pub type Record<'a> = raw::Record<'a, CoreProtocol>;
pub type PooledRecord = raw::PooledRecord<CoreProtocol>;
pub type RecordList = raw::RecordList<CoreProtocol>;
pub type Queue = raw::Queue<CoreProtocol>;
