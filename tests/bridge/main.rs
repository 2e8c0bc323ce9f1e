//! The bridge, on a real NATS server. A test says so when it is skipped for lack of one.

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

#[cfg(target_os = "linux")]
mod between_processes;
mod connect;
mod deadlines;
mod effects;
mod ending;
mod flow;
mod nats_fixture;
mod nats_peer;
mod outages;
mod report_cluster;
mod requests;
#[cfg(feature = "tls")]
mod tls;
mod topics;
mod wire;
mod wiring;
