//! The places where Leptos writes text into HTML without escaping it.

use leptos::prelude::*;
use leptos_meta::Title;

/// For the content of a `<title>` or a `<textarea>`.
pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

/// The window's title. Use this and never `leptos_meta`'s own, since names may hold markup.
#[component]
pub fn WindowTitle(#[prop(into)] text: Signal<String>) -> impl IntoView {
    // Leptos may ask once more after the page has gone.
    let text = move || {
        let text = text.try_get().unwrap_or_default();
        if cfg!(feature = "ssr") { escaped(&text) } else { text }
    };
    view! { <Title text /> }
}
