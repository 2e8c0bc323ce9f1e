//! A bridge's figures, for the feature `metrics`.

use std::sync::Arc;

use super::link::Link;
use crate::inspect::{Metric, Sources};

const SENT: Metric = Metric(
    "qb_bridge_sent_total",
    "Messages that bridges gave to NATS.",
);
const RECEIVED: Metric = Metric(
    "qb_bridge_received_total",
    "Messages that bridges passed on to an actor or an ask.",
);
const DROPPED: Metric = Metric(
    "qb_bridge_dropped_total",
    "Messages that bridges discarded or refused.",
);
const RECONNECTS: Metric = Metric(
    "qb_bridge_reconnects_total",
    "Connections that bridges made again.",
);

pub fn publish(link: &Arc<Link>) {
    let weak = Arc::downgrade(link);
    Sources::add(&link.engine.shared, move || {
        let stats = weak.upgrade()?.stats();
        Some(vec![
            (SENT, stats.sent()),
            (RECEIVED, stats.received()),
            (DROPPED, stats.dropped()),
            (RECONNECTS, stats.reconnects()),
        ])
    });
}
