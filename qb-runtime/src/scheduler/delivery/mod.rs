//! From a send to a handler, a backlog or a dead letter.

pub mod backpressure;
pub mod capacity;
pub mod dead_letter;
pub mod deadlock;
pub mod dispatch;
pub mod fan_out;
pub mod gate;
pub mod hook;
pub mod load;
pub mod lookahead;
pub mod output;
pub mod pressure;
pub mod redirect;
pub mod send;
pub mod waiting;
