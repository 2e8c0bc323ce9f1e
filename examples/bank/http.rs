//! What `bank` and `shop` share of HTTP: errors as JSON, idempotency keys, and watches as server-sent events.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use qb_runtime::store::Watch;
use qb_runtime::{AskError, AskErrorKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad_input(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

/// After a status from 500 up, a client finds out what became of its request by sending it again with the same key.
impl From<AskError> for Problem {
    fn from(error: AskError) -> Self {
        let status = match error.kind() {
            // The key has been used for another request, or a workflow has failed.
            AskErrorKind::Refused => StatusCode::CONFLICT,
            // This attempt surely had no effect.
            AskErrorKind::Unavailable | AskErrorKind::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            // It may have had one.
            AskErrorKind::Uncertain | AskErrorKind::TimedOut | AskErrorKind::Gone => {
                StatusCode::GATEWAY_TIMEOUT
            }
            // The entity has failed, as it does when its stored state cannot be read.
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

pub struct IdempotencyKey(pub String);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let key = request
            .headers
            .get("idempotency-key")
            .and_then(|key| key.to_str().ok());
        let key = key
            .filter(|key| (1..=255).contains(&key.len()))
            .map(|key| Self(key.to_owned()));
        key.ok_or_else(|| Problem::bad_input("give the header `Idempotency-Key`, with 1 to 255 ASCII characters that are new for each request"))
    }
}

/// Unlike the `Json` extractor, this takes a body that `curl -d` labels as a form.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(body).map_err(Problem::bad_input)
}

pub fn events<T: Serialize + DeserializeOwned + 'static>(watch: Watch<T>) -> Response {
    Sse::new(watch.map(|value| Event::default().json_data(value)))
        .keep_alive(KeepAlive::default())
        .into_response()
}
