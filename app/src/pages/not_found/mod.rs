//! What a URL that names no page shows.

use headrace_api::ProblemKind;
use leptos::prelude::*;

use crate::{client::refuse_page, shell::Doorway, ui::LinkButton};

#[component]
pub fn NotFoundPage() -> impl IntoView {
    refuse_page(ProblemKind::NotFound);
    view! {
        <Doorway title="Page not found" description="The link may be old, or cut short.">
            <LinkButton href="/">"Go to your workspaces"</LinkButton>
        </Doorway>
    }
    .into_any()
}
