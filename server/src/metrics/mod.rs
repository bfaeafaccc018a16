//! `GET /metrics`, for Prometheus.

mod installation;
mod requests;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, header},
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
use headrace_api::{Problem, ProblemKind, Result, Secret, problem::OrInternal};
use headrace_control::{Control, identity::tokens, same_secret};
use prometheus_client::{encoding::text::encode, metrics::info::Info, registry::Registry};

use self::requests::Requests;
use crate::http;

const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
struct Metrics {
    control: Control,
    /// Opens the metrics and nothing else.
    token: Option<Secret>,
    requests: Arc<Requests>,
}

/// Counts the requests to all of `app`'s routes, and adds its own.
pub fn add_to(app: Router, control: Control, token: Option<Secret>) -> Router {
    let requests = Arc::new(Requests::new());
    let metrics = Metrics { control, token, requests: requests.clone() };
    app.route("/metrics", get(scrape).with_state(metrics))
        .layer(middleware::from_fn_with_state(requests, requests::measure))
}

async fn scrape(State(metrics): State<Metrics>, headers: HeaderMap) -> Response {
    let text = async {
        metrics.admit(http::bearer(&headers)).await?;
        metrics.render().await
    };
    let kind = [(header::CONTENT_TYPE, FORMAT), (header::CACHE_CONTROL, "no-store")];
    text.await.map_or_else(http::reply_with, |text| (kind, text).into_response())
}

impl Metrics {
    /// The figures name every workspace, stream and group.
    async fn admit(&self, bearer: Option<Secret>) -> Result<()> {
        let bearer = bearer.ok_or_else(|| {
            Problem::new(ProblemKind::SignedOut, "The metrics need a bearer token.")
                .fix("Send the server's --metrics-token, or an API token of an installation admin.")
        })?;
        if self.token.as_ref().is_some_and(|token| same_secret(token, &bearer)) {
            return Ok(());
        }
        tokens::authenticate(&self.control, &bearer).await?.into_admin().map(drop)
    }

    async fn render(&self) -> Result<String> {
        let mut registry = Registry::with_prefix("headrace");
        let build = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The version of this server", build);
        installation::register(
            &mut registry,
            &headrace_control::metrics::read(&self.control).await?,
        );
        self.requests.register(&mut registry);
        let mut text = String::new();
        encode(&mut text, &registry).or_internal().map(|()| text)
    }
}
