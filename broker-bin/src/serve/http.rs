//! The HTTP port.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::probes::Probes;
use super::{health, metrics};

const CORE_PATIENCE: Duration = Duration::from_secs(5);
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub async fn serve(listener: TcpListener, probes: Probes) {
    let routes = Router::new()
        .route("/healthz", get(healthz))
        .route("/metrics", get(metrics))
        .with_state(Arc::new(probes));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the HTTP port has failed: {error}");
    }
}

async fn healthz(State(probes): State<Arc<Probes>>) -> Response {
    match timeout(CORE_PATIENCE, health::problems(&probes)).await {
        Ok(problems) if problems.is_empty() => "ok\n".into_response(),
        Ok(problems) => unavailable(problems.join("\n")),
        Err(_) => unavailable("a core does not answer"),
    }
}

async fn metrics(State(probes): State<Arc<Probes>>) -> Response {
    match timeout(CORE_PATIENCE, metrics::render(&probes)).await {
        Ok(Ok(text)) => ([(CONTENT_TYPE, PROMETHEUS_TEXT)], text).into_response(),
        Ok(Err(error)) => unavailable(error),
        Err(_) => unavailable("a core does not answer"),
    }
}

fn unavailable(reason: impl std::fmt::Display) -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")).into_response()
}
