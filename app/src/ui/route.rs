//! Reading and changing the URL.

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_params_map},
};

/// A placeholder of the route, decoded. Empty if the URL has none.
pub fn use_param(name: &'static str) -> Memo<String> {
    let params = use_params_map();
    Memo::new(move |_| params.read().get(name).unwrap_or_default())
}

/// Goes to a path of the console: `go.run(workspace.href("runs"))`.
pub fn use_go() -> Callback<String> {
    let navigate = use_navigate();
    Callback::new(move |href: String| navigate(&href, NavigateOptions::default()))
}
