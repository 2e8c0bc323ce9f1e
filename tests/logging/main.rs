//! What qb tells `tracing`. A subscriber is global to its process, so these tests have a binary of their own.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod capture;
mod incidents;
mod requests;
