//! Counters, logs and traces.

pub mod metrics;
pub mod observer;
pub mod report;
pub mod spans;
