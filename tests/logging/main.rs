//! What qb tells `tracing`. A subscriber is global to its process, so these tests have a binary of their own.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

#[allow(dead_code, reason = "each test binary uses a part of this")]
#[path = "../isolation/mod.rs"]
mod isolation;

mod capture;
mod following;
mod incidents;
mod layers;
mod requests;
