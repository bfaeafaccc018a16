//! The HTTP side of the server.

mod audit;
mod caller;
mod dispatch;
mod openapi;
mod pace;
mod results;
mod routes;
pub mod session;
mod transfer;

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
pub use caller::{Call, RunnerCall};
use headrace_api::{Problem, ProblemKind};
use tower_http::set_header::SetResponseHeaderLayer;

use crate::{console, sample, serve::Server};

pub fn router(server: Arc<Server>) -> Router {
    let header =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    let document = openapi::document();
    let api = routes::all()
        .route("/api/openapi.json", get(move || std::future::ready(Json(document.clone()))))
        .route("/api/{*unknown}", any(async || reply_with(no_such_endpoint())))
        .merge(crate::sign_on::browser::routes())
        .with_state(server.clone());
    let api = session::add_to(api, server.control.clone())
        .layer(header(header::CACHE_CONTROL, "no-store"));
    console::router(api.clone())
        .merge(api)
        .merge(sample::files())
        .route("/healthz", get("ok\n"))
        .layer(header(
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; frame-ancestors 'none'",
        ))
        .layer(header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(header(header::REFERRER_POLICY, "same-origin"))
}

fn no_such_endpoint() -> Problem {
    Problem::new(ProblemKind::NotFound, "There is no such endpoint.").fix("See /api/openapi.json.")
}

/// The one place where a failure becomes a response.
fn reply_with(problem: Problem) -> Response {
    let status = StatusCode::from_u16(problem.kind.http_status())
        .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(for_caller(problem))).into_response()
}

/// Our own faults go to the log, as their text may describe the server's machine.
fn for_caller(problem: Problem) -> Problem {
    if problem.kind != ProblemKind::Internal {
        return problem;
    }
    tracing::error!("{problem}");
    Problem::new(ProblemKind::Internal, "The server failed to do this.")
        .fix("Try again. If it repeats, the server's log has the cause.")
}
