//! `POST /reports`: a series in, a report or an error out, all as JSON.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use qb::forecast::{GenerateReport, Report};
use qb_runtime::{AskError, AskErrorKind, Recipient};
use serde_json::json;

/// If the client hangs up, axum drops this future, which frees the ask.
pub async fn create(
    State(generator): State<Recipient<GenerateReport>>,
    body: Bytes,
) -> Result<Json<Report>, Problem> {
    // Unlike the `Json` extractor, this takes a body that `curl -d` labels as a form.
    let series = serde_json::from_slice(&body).map_err(Problem::BadInput)?;
    // The body pins the connection's whole read buffer, which the wait for the report should not.
    drop(body);
    let report = generator.ask(GenerateReport(series)).await;
    report.map(Json).map_err(Problem::NoReport)
}

pub enum Problem {
    BadInput(serde_json::Error),
    NoReport(AskError),
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, message, parts) = match &self {
            Self::BadInput(error) => (StatusCode::BAD_REQUEST, error.to_string(), &[][..]),
            Self::NoReport(error) => (status_of(error.kind()), error.to_string(), error.parts()),
        };
        (status, Json(json!({ "error": message, "parts": parts }))).into_response()
    }
}

fn status_of(kind: AskErrorKind) -> StatusCode {
    match kind {
        // A report changes nothing, so even one that is `Uncertain` may be asked for again.
        AskErrorKind::Overloaded
        | AskErrorKind::Gone
        | AskErrorKind::Refused
        | AskErrorKind::Unavailable
        | AskErrorKind::Uncertain => StatusCode::SERVICE_UNAVAILABLE,
        AskErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
