//! `GET /metrics`: the engine's `Stats`, core by core, in Prometheus's text format.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use qb_runtime::EngineHandle;

pub async fn show(State(engine): State<EngineHandle>) -> impl IntoResponse {
    let stats = engine.stats();
    let family = |name: &str, kind: &str, help: &str, on_core: &dyn Fn(usize) -> String| {
        let samples = (0..engine.cores())
            .map(|core| format!("{name}{{core=\"{core}\"}} {}\n", on_core(core)));
        format!(
            "# HELP {name} {help}\n# TYPE {name} {kind}\n{}",
            samples.collect::<String>()
        )
    };
    let families = [
        family(
            "qb_actors",
            "gauge",
            "Actors alive, aggregators included.",
            &|i| stats.core(i).actors().to_string(),
        ),
        family("qb_pending_asks", "gauge", "Asks under way.", &|i| {
            stats.core(i).pending_asks().to_string()
        }),
        family("qb_timers", "gauge", "Timers armed.", &|i| {
            stats.core(i).timers().to_string()
        }),
        family("qb_handled_total", "counter", "Events handled.", &|i| {
            stats.core(i).handled().to_string()
        }),
        family(
            "qb_dead_letters_total",
            "counter",
            "Events that no handler received.",
            &|i| stats.core(i).dead_letters().to_string(),
        ),
        family(
            "qb_restarts_total",
            "counter",
            "Restarts of supervised actors.",
            &|i| stats.core(i).restarts().to_string(),
        ),
    ];
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4")],
        families.concat(),
    )
}
