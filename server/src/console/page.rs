//! Renders a page with its data. `headrace_app::client::PageData` says how.

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    extract::{Request, State},
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, REFERRER_POLICY},
        request::Parts,
    },
    response::{Html, IntoResponse, Redirect, Response},
};
use futures::future::try_join_all;
use headrace_api::{Result, endpoint::CSRF_HEADER, problem::OrInternal};
use headrace_app::{
    Document,
    client::{PageData, Preload, Reply, sign_in_href},
    shell::Preferences,
};
use leptos::{nonce::Nonce, prelude::provide_context, view};
use tower::ServiceExt;

use super::assets;

/// How many loaders deep a page is rendered. The browser loads anything deeper.
const MAX_DEPTH: usize = 8;

pub async fn serve(State(api): State<Router>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let response = respond(&api, &request).await.unwrap_or_else(|problem| {
        tracing::error!(path = request.uri.path(), "a page failed to render: {problem}");
        (StatusCode::INTERNAL_SERVER_ERROR, "This page failed to render.").into_response()
    });
    ([(CACHE_CONTROL, "no-store"), (REFERRER_POLICY, "same-origin")], response).into_response()
}

async fn respond(api: &Router, request: &Parts) -> Result<Response> {
    let cookies = request.headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok());
    let cookies = cookies.collect::<Vec<_>>().join("; ");
    let mut data = PageData {
        rendered_at: chrono::Utc::now(),
        preferences: Preferences::from_cookies(&cookies),
        ..PageData::default()
    };
    let nonce = Nonce::new();
    let mut depth = 0;
    loop {
        let preload = Preload::new(data.clone());
        let html = render(request, preload.clone(), nonce.clone()).await?;
        let missing = preload.missing();
        if missing.is_empty() || depth == MAX_DEPTH {
            let status = preload.refusal().map_or(200, |kind| kind.http_status());
            let status = StatusCode::from_u16(status).or_internal()?;
            let policy = [(CONTENT_SECURITY_POLICY, security_policy(&nonce))];
            return Ok((status, policy, Html(html)).into_response());
        }
        let replies = missing.iter().map(|target| fetch(api, request, &cookies, target));
        let replies = try_join_all(replies).await?;
        if replies.iter().any(|reply| reply.status == StatusCode::UNAUTHORIZED) {
            let target = request.uri.path_and_query().map_or("/", |target| target.as_str());
            return Ok(Redirect::to(&sign_in_href(target)).into_response());
        }
        data.replies.extend(missing.into_iter().zip(replies));
        depth += 1;
    }
}

async fn render(request: &Parts, preload: Preload, nonce: Nonce) -> Result<Bytes> {
    let render = leptos_axum::render_app_async_with_context(
        move || provide_context(nonce.clone()),
        move || view! { <Document assets=assets::URLS preload=preload.clone() /> },
    );
    let response = render(Request::from_parts(request.clone(), Body::empty())).await;
    to_bytes(response.into_body(), usize::MAX).await.or_internal()
}

async fn fetch(api: &Router, page: &Parts, cookies: &str, target: &str) -> Result<Reply> {
    let request = Request::get(target).header(COOKIE, cookies).header(CSRF_HEADER, "console");
    let mut request = request.body(Body::empty()).or_internal()?;
    // These hold the peer's address.
    *request.extensions_mut() = page.extensions.clone();
    let response = api.clone().oneshot(request).await.or_internal()?;
    let status = response.status().as_u16();
    let body = to_bytes(response.into_body(), usize::MAX).await.or_internal()?;
    Ok(Reply { status, body: String::from_utf8(body.into()).or_internal()? })
}

fn security_policy(nonce: &Nonce) -> String {
    format!(
        "default-src 'self'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; \
         style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
}
