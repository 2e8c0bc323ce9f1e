//! qb with Tokio, axum and NATS. A test that needs nats-server or wrk says so when it is skipped.

#[path = "../size/mod.rs"]
mod size;

#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;
#[path = "../examples/support/mod.rs"]
mod support;

mod bridge;
mod bridge_connect;
mod bridge_deadlines;
mod bridge_effects;
mod bridge_ending;
mod bridge_flow;
mod bridge_outages;
#[cfg(target_os = "linux")]
mod bridge_processes;
#[cfg(feature = "tls")]
mod bridge_tls;
mod bridge_topics;
mod bridge_wire;
mod bridge_wiring;
mod nats_fixture;
mod nats_peer;
mod on_cores;
mod report_cluster;
mod report_http;
mod serving;
mod with_tokio;
