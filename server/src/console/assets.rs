//! The files that `build.rs` embedded.

use std::io::Read;

use axum::{
    http::{
        HeaderMap, StatusCode, Uri,
        header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY},
    },
    response::{IntoResponse, Response},
};
use flate2::read::GzDecoder;
use headrace_app::AssetUrls;

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub async fn serve(uri: Uri, request: HeaderMap) -> Response {
    let Some(&(url, gzipped)) = GZIPPED.iter().find(|(url, _)| *url == uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (CONTENT_TYPE, content_type(url)),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
    ];
    let accepted = request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    if accepted.is_some_and(|encodings| encodings.contains("gzip")) {
        return (headers, [(CONTENT_ENCODING, "gzip")], gzipped).into_response();
    }
    let unzip = move || {
        let mut plain = Vec::new();
        GzDecoder::new(gzipped).read_to_end(&mut plain).map(|_| plain)
    };
    match tokio::task::spawn_blocking(unzip).await {
        Ok(Ok(plain)) => (headers, plain).into_response(),
        _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn content_type(url: &str) -> &'static str {
    match url.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
