//! The primitives that threads meet through, named in one place so that a model checker can replace them.

#[cfg_attr(all(test, loom), path = "modelled.rs")]
mod real;

pub use real::*;
