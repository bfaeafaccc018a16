//! The HTTP side of the server.

mod audit;
mod caller;
mod dispatch;
mod job_files;
mod openapi;
mod pace;
mod proxy;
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
pub use caller::{Call, bearer};
use headrace_api::{Problem, ProblemKind};
use ipnet::IpNet;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::{console, lifecycle, metrics, sample, serve::Server};

#[derive(clap::Args)]
#[group(id = "http")]
pub struct Options {
    /// A proxy whose X-Forwarded-For is believed, such as 127.0.0.1 or 10.0.0.0/8. Repeat it for more
    #[arg(long, env = "HEADRACE_TRUSTED_PROXY", value_name = "ADDR", value_delimiter = ',')]
    #[arg(value_parser = proxy::network)]
    trusted_proxy: Vec<IpNet>,
    /// A bearer token that opens /metrics, and nothing else
    #[arg(long, env = "HEADRACE_METRICS_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    metrics_token: Option<String>,
}

pub fn router(server: Arc<Server>, options: Options) -> Router {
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
    let app = console::router(api.clone())
        .merge(api)
        .merge(sample::files())
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(lifecycle::readiness).with_state(server.clone()));
    let token = options.metrics_token.filter(|token| !token.is_empty()).map(Into::into);
    let app = metrics::add_to(app, server.control.clone(), token);
    proxy::add_to(app, options.trusted_proxy)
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
pub fn reply_with(problem: Problem) -> Response {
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
