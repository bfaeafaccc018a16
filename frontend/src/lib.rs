//! The console's entry point in the browser.

#![cfg(target_arch = "wasm32")]
#![recursion_limit = "512"]

use headrace_app::{
    App,
    client::{PageData, Preload},
};
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::prelude::wasm_bindgen;

/// Takes over the page that the server rendered, then sets `data-hydrated` on its body.
#[wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    let preload = Preload::new(PageData::from_document().expect("the page carries its data"));
    let for_app = preload.clone();
    leptos::mount::hydrate_body(move || view! { <App preload=for_app /> });
    preload.finish();
    // Queued behind the effects that hydration has just made.
    spawn_local(async {
        _ = document().body().map(|body| body.set_attribute("data-hydrated", ""));
    });
}
