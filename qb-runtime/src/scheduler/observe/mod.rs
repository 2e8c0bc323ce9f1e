//! Counters, logs and traces.

pub mod following;
pub mod incidents;
pub mod metrics;
pub mod observer;
pub mod queued;
pub mod report;
pub mod spans;
pub mod trace_context;
pub mod turn_sample;
pub mod visits;
