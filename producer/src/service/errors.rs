//! Every error has one shape: a status, a word for programs and a sentence for people.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use slipway_worker::rollouts::Refusal;

pub struct Failure {
    status: StatusCode,
    word: &'static str,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, word: &'static str, message: impl ToString) -> Self {
        Self { status, word, message: message.to_string() }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let (status, word) = match refusal {
            Refusal::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad_request"),
            Refusal::UnknownTask(_) => (StatusCode::NOT_FOUND, "unknown_task"),
            Refusal::UnknownRollout => (StatusCode::NOT_FOUND, "unknown_rollout"),
            Refusal::NoSuchFile(_) => (StatusCode::NOT_FOUND, "no_such_file"),
            Refusal::Ended(_) => (StatusCode::GONE, "ended"),
            Refusal::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Refusal::Busy => (StatusCode::TOO_MANY_REQUESTS, "busy"),
            Refusal::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
            Refusal::BadTask(_) => (StatusCode::UNPROCESSABLE_ENTITY, "bad_task"),
            Refusal::Fault(_) => (StatusCode::INTERNAL_SERVER_ERROR, "fault"),
        };
        Self::new(status, word, refusal)
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Refusal::BadRequest(rejection.body_text()).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let may_retry =
            [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&self.status);
        let body = Json(json!({"error": self.word, "message": self.message}));
        (self.status, may_retry.then_some([(RETRY_AFTER, "1")]), body).into_response()
    }
}
