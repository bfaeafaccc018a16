//! The page around a wizard, which only developers see and only in development.

use headrace_api::{Env, access::Permission};
use leptos::prelude::*;

use crate::ui::{Empty, Glyph, LinkButton, PageHeader, ProblemBox, Variant, use_workspace};

/// `noun` is what it defines, and `href` this page in development.
pub fn wizard_page(
    title: Signal<String>,
    noun: &str,
    href: String,
    content: impl FnOnce() -> AnyView,
) -> AnyView {
    let workspace = use_workspace();
    let refusal = format!("Production's {noun}s are read-only");
    let description = format!("A {noun} is defined in development, and then deployed.");
    let content = match (workspace.check(Permission::Develop), workspace.env()) {
        (Err(problem), _) => view! { <ProblemBox problem=Some(problem) /> }.into_any(),
        (_, Env::Dev) => untrack(content),
        (_, Env::Prod) => view! {
            <div class="card">
                <Empty icon=Glyph::Lock title=refusal description>
                    <LinkButton href variant=Variant::Primary icon=Glyph::Edit>
                        "Edit in development"
                    </LinkButton>
                </Empty>
            </div>
        }
        .into_any(),
    };
    view! {
        <div class="page stream-wizard">
            <PageHeader title />
            {content}
        </div>
    }
    .into_any()
}
