//! qb with Tokio, axum and NATS. A test that needs nats-server or wrk says so when it is skipped.

#[path = "../examples/support/mod.rs"]
mod support;

mod bridge;
mod bridge_outages;
mod bridge_wire;
mod nats_fixture;
mod report_cluster;
mod report_http;
mod with_tokio;
