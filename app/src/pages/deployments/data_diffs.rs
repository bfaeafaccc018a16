//! Leads from a deployment's review to the data diffs of the tables that it changes.

use headrace_api::{Env, endpoint::path_segment};
use leptos::prelude::*;

use crate::ui::use_workspace;

pub fn view(tables: Vec<String>) -> AnyView {
    if tables.is_empty() {
        return ().into_any();
    }
    let workspace = use_workspace();
    let link = |table: String| {
        let path = format!("catalog/{}?tab=data+diff", path_segment(&table));
        view! {
            <a class="mono" href=workspace.href_in(Env::Dev, &path) target="_blank">
                {table}
            </a>
        }
    };
    view! {
        <section class="deploy-section" aria-label="Data diff">
            <h3>"Data diff"</h3>
            <p class="muted">
                "After a run in development, compare the rows that it wrote with production's."
            </p>
            <div class="row wrap">{tables.into_iter().map(link).collect_view()}</div>
        </section>
    }
    .into_any()
}
