//! The requests that this server has answered, by the pattern of their route, which has no names.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    middleware::Next,
    response::Response,
};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

const SECONDS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
/// A client can make up any method, and each would be a series of its own.
const METHODS: [&str; 5] = ["GET", "HEAD", "POST", "PUT", "DELETE"];

type Route = [(&'static str, String); 2];
type Status = [(&'static str, u16); 1];

pub struct Requests {
    answered: Family<(Route, Status), Counter>,
    durations: Family<Route, Histogram>,
}

impl Requests {
    pub fn new() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        Self { answered: Family::default(), durations: Family::new_with_constructor(histogram) }
    }

    pub fn register(&self, registry: &mut Registry) {
        let Self { answered, durations } = self;
        registry.register("http_requests", "Requests that this server answered", answered.clone());
        let help = "The time until a response began";
        registry.register("http_request_duration_seconds", help, durations.clone());
    }
}

pub async fn measure(
    State(requests): State<Arc<Requests>>,
    request: Request,
    next: Next,
) -> Response {
    let method = METHODS.into_iter().find(|method| *method == request.method().as_str());
    let pattern = request.extensions().get::<MatchedPath>().map_or("console", MatchedPath::as_str);
    let route: Route = [("method", method.unwrap_or("other").into()), ("route", pattern.into())];
    let began = Instant::now();
    let response = next.run(request).await;
    requests.durations.get_or_create(&route).observe(began.elapsed().as_secs_f64());
    requests.answered.get_or_create(&(route, [("status", response.status().as_u16())])).inc();
    response
}
