//! Turning a call on the run into a response.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use rolecall_input::InputError;
use serde_json::{Value, json};

pub struct Problem(pub StatusCode, pub String);

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let status =
            if error.is::<InputError>() { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
        Self(status, format!("{error:#}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

/// Waits for the run on a thread where that holds up no other request.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)??)
}

pub type Answer = Result<Json<Value>, Problem>;

pub async fn answer<T: serde::Serialize>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Answer {
    blocking(|| Ok(Json(serde_json::to_value(work()?)?))).await
}
