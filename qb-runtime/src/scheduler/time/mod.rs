//! Timers and ticks.

pub mod fire;
pub mod tickers;
pub mod timers;
