//! The panel beside the canvas: the selected node's properties, or else the workflow's.

mod arguments;
mod checked;
mod conduct;
mod dependencies;
mod engine;
mod findings;
mod general;
mod node;
mod params;
mod schedule;
mod section;
mod workflow;

use headrace_api::workflow::Definition;
use leptos::prelude::*;

pub use self::{
    checked::{CheckedField, optional, text_of, whole_number},
    node::NodeForm,
    params::Scope,
    section::reveal,
};
use self::{node::NodeProperties, workflow::WorkflowProperties};
use super::{edit::Edit, workbench::Bench};

#[component]
pub fn Properties(bench: Bench) -> impl IntoView {
    let content = move |selected: Option<String>| match selected {
        Some(name) => view! { <NodeProperties bench name /> }.into_any(),
        None => view! { <WorkflowProperties bench /> }.into_any(),
    };
    // Keyed, so that one node's controls are never reused for the next.
    view! {
        <aside class="properties" aria-label="Properties">
            <For each=move || [bench.selected.get()] key=Clone::clone children=content />
        </aside>
    }
}

/// Puts a version into the draft, for those who may edit it.
fn restorer(bench: Bench) -> Option<Callback<Definition>> {
    bench.editable.then(|| Callback::new(move |version| bench.edit(Edit::Replace(version))))
}
