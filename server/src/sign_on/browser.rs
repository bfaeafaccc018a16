//! The two addresses that a browser passes through. They answer with redirects, and are no part
//! of the API.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use headrace_api::{
    Problem, Secret,
    sign_on::{CALLBACK_PATH, Refusal, START_PATH, local_path},
};
use headrace_control::{
    Control,
    sign_on::{self, Attempt},
};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use tower_sessions::{
    Session,
    cookie::{Cookie, SameSite, time::Duration},
};
use url::{Url, form_urlencoded::Serializer};

use super::{discovery, exchange, web};
use crate::{
    http::session::{self, OverHttps},
    serve::Server,
};

const COOKIE: &str = "headrace_sign_on";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: Secret,
    code: Secret,
    error: Option<String>,
    /// Some providers name themselves (RFC 9207).
    iss: Option<String>,
}

pub fn routes() -> Router<Arc<Server>> {
    Router::new().route(START_PATH, get(start)).route(CALLBACK_PATH, get(callback))
}

async fn start(State(server): State<Arc<Server>>, RawQuery(query): RawQuery) -> Response {
    let (control, Start { next }) = (&server.control, parse(query));
    match begin(control, &next).await {
        Ok((url, attempt)) => redirect(control, url.as_str(), Some(attempt)),
        Err(refusal) => redirect(control, &sign_in_page(refusal, &next), None),
    }
}

/// The provider's address for a new attempt, and that attempt sealed.
async fn begin(control: &Control, next: &str) -> Result<(Url, String), Refusal> {
    let client = sign_on::registration(control).await.map_err(failed)?.ok_or(Refusal::Off)?;
    let at = discovery::recent(&client.provider.issuer).await.map_err(failed)?;
    let attempt = Attempt::new(&client.provider, next);
    let sealed = attempt.seal(control).map_err(failed)?;
    Ok((exchange::authorization_url(&client, &at, &attempt), sealed))
}

async fn callback(
    State(server): State<Arc<Server>>,
    session: Session,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let control = &server.control;
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let attempt = (lines.flat_map(Cookie::split_parse).flatten())
        .filter(|cookie| cookie.name() == COOKIE)
        .find_map(|cookie| Attempt::open(control, cookie.value()));
    let Some(attempt) = attempt else {
        return redirect(control, &sign_in_page(Refusal::Stale, "/"), None);
    };
    let to = match finish(control, &session, &attempt, parse(query)).await {
        Ok(()) => utf8_percent_encode(&attempt.next, CONTROLS).to_string(),
        Err(refusal) => sign_in_page(refusal, &attempt.next),
    };
    redirect(control, &to, None)
}

async fn finish(
    control: &Control,
    session: &Session,
    attempt: &Attempt,
    reply: Callback,
) -> Result<(), Refusal> {
    let client = sign_on::registration(control).await.map_err(failed)?.ok_or(Refusal::Off)?;
    let provider = &client.provider;
    if !attempt.awaits(provider, &reply.state) {
        return Err(Refusal::Stale);
    }
    if reply.iss.is_some_and(|issuer| issuer != provider.issuer) {
        return Err(failed(Problem::unavailable("The reply is from another issuer.")));
    }
    if let Some(error) = reply.error {
        tracing::warn!("The identity provider declined a sign-in: {}.", web::error_code(&error));
        return Err(Refusal::Declined);
    }
    let at = discovery::recent(&provider.issuer).await.map_err(failed)?;
    let identity = exchange::identify(&client, &at, attempt, &reply.code).await.map_err(failed)?;
    let user = sign_on::admit(control, provider, &identity).await.map_err(failed)??;
    session::start(control.clone(), session, user).await.map(drop).map_err(failed)
}

fn parse<T: DeserializeOwned + Default>(query: Option<String>) -> T {
    serde_urlencoded::from_str(&query.unwrap_or_default()).unwrap_or_default()
}

/// The cause goes to the log, as whoever is at the browser may be a stranger.
fn failed(problem: Problem) -> Refusal {
    tracing::warn!("A single sign-on failed: {problem}");
    Refusal::Failed
}

fn sign_in_page(refusal: Refusal, next: &str) -> String {
    let pairs = [("refused", refusal.as_str()), ("next", local_path(next))];
    format!("/login?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
}

/// Leaves the browser with this attempt, or with none.
fn redirect(control: &Control, to: &str, attempt: Option<String>) -> Response {
    let seconds = attempt.as_ref().map_or(0, |_| Attempt::LIFETIME.num_seconds());
    let cookie = Cookie::build((COOKIE, attempt.unwrap_or_default()))
        .path(CALLBACK_PATH)
        .http_only(true)
        .same_site(SameSite::Lax)
        .max_age(Duration::seconds(seconds));
    let is_https = control.settings.public_url.starts_with("https:");
    let over_https = is_https.then_some(Extension(OverHttps));
    ([(header::SET_COOKIE, cookie.to_string())], over_https, Redirect::to(to)).into_response()
}
