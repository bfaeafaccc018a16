//! Lists whose items are a few lines of text with their actions, so that they fit any width.

use headrace_api::{Env, Timestamp, endpoint::path_segment};
use leptos::prelude::*;

use crate::ui::{Glyph, Icon, Pager, Paging, RelativeTime, use_workspace};

#[component]
pub fn Entry(
    /// The accessible name.
    #[prop(into)]
    label: String,
    glyph: Glyph,
    #[prop(optional, into)] actions: ViewFn,
    children: Children,
) -> impl IntoView {
    view! {
        <li aria-label=label>
            <Icon glyph />
            <div class="entry-text">{children()}</div>
            <div class="entry-actions">{actions.run()}</div>
        </li>
    }
    .into_any()
}

/// An [`Entry`] for each item, or else the sentence `none`.
pub fn entries<T: Clone + Send + Sync + 'static>(
    items: Vec<T>,
    none: &'static str,
    entry: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let total = items.len();
    paged(total, none, Box::new(move |at| entry(items[at].clone())))
}

fn paged(total: usize, none: &'static str, entry: Box<dyn Fn(usize) -> AnyView + Send>) -> AnyView {
    if total == 0 {
        return view! { <p class="card-body muted">{none}</p> }.into_any();
    }
    let paging = Paging::new(move || total);
    view! {
        <ul class="entries">{move || paging.shown().map(&entry).collect_view()}</ul>
        <Pager paging />
    }
    .into_any()
}

/// Leads to a table's Access tab.
pub(super) fn table_link(env: Env, table: &str) -> AnyView {
    let href = use_workspace().href_in(env, &format!("catalog/{}?tab=access", path_segment(table)));
    view! {
        <a class="mono" href=href>
            {table.to_owned()}
        </a>
    }
    .into_any()
}

/// Such as "Granted by ann 5 min ago", and then what they wrote.
pub(super) fn signed(text: String, at: Timestamp, words: &str) -> AnyView {
    let words = (!words.is_empty()).then(|| format!(" · “{words}”"));
    view! { <p class="caption">{text + " "} <RelativeTime at /> {words}</p> }.into_any()
}
