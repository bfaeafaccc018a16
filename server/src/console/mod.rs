//! Serves the console: its pages, rendered with their data, and the files that they need.

mod assets;
mod page;

use any_spawner::Executor;
use axum::{
    Router,
    http::{HeaderValue, header::X_CONTENT_TYPE_OPTIONS},
    response::Redirect,
    routing::get,
};

use tower_http::set_header::SetResponseHeaderLayer;

/// Everything outside `/api`. Pages get their data from `api`, in-process and as their user.
pub fn router(api: Router) -> Router {
    // Fails only if it is already set.
    _ = Executor::init_tokio();
    let no_sniffing = HeaderValue::from_static("nosniff");
    Router::new()
        .route("/assets/{file}", get(assets::serve))
        .route("/favicon.ico", get(async || Redirect::temporary(assets::URLS.favicon)))
        .fallback_service(get(page::serve).with_state(api))
        .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, no_sniffing))
}
