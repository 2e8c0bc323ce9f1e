//! qb with Tokio and axum. A test that needs wrk says so when it is skipped.

#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;
#[path = "../examples/support/mod.rs"]
mod support;

mod on_cores;
mod report_http;
mod serving;
mod with_tokio;
