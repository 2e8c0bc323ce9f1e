//! `GET /metrics`: what qb publishes through the `metrics` crate, in Prometheus's text format.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use metrics_exporter_prometheus::PrometheusHandle;

/// The exporter's order changes from one call to the next. Sorted, two calls are easy to compare by eye.
pub async fn show(State(exporter): State<PrometheusHandle>) -> impl IntoResponse {
    let sort = |family: &str| {
        let mut lines: Vec<_> = family.lines().collect();
        lines.sort();
        lines.join("\n") + "\n"
    };
    let mut families: Vec<_> = exporter
        .render()
        .split_terminator("\n\n")
        .map(sort)
        .collect();
    families.sort();
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4")],
        families.concat(),
    )
}
