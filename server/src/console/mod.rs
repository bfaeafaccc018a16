//! Serves the console: its pages, rendered with their data, and the files that they need.

mod assets;
mod page;

use any_spawner::Executor;
use axum::{Router, response::Redirect, routing::get};

/// Everything outside `/api`. Pages get their data from `api`, in-process and as their user.
pub fn router(api: Router) -> Router {
    // Fails only if it is already set.
    _ = Executor::init_tokio();
    Router::new()
        .route("/assets/{file}", get(assets::serve))
        .route("/favicon.ico", get(async || Redirect::temporary(assets::URLS.favicon)))
        .fallback_service(get(page::serve).with_state(api))
}
