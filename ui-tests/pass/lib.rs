//! Code that must compile, with no warning, under the strictest lints that users commonly set.

#![forbid(unsafe_code)]
#![deny(
    warnings,
    missing_docs,
    missing_debug_implementations,
    rust_2018_idioms
)]
#![deny(
    unreachable_pub,
    unused_lifetimes,
    unused_qualifications,
    unused_results
)]
#![deny(trivial_casts, unnameable_types)]
#![deny(clippy::pedantic)]

pub mod aggregators;
pub mod asks;
pub mod calls;
#[cfg(feature = "store")]
pub mod durable;
pub mod handler_forms;
pub mod hygiene;
pub mod lints;
pub mod names;
pub mod states;
