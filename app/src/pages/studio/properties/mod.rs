//! The panel beside the canvas: the selected node's properties, or else the workflow's.

mod node;
mod workflow;

use leptos::prelude::*;

use self::{node::NodeProperties, workflow::WorkflowProperties};
use super::workbench::Bench;

#[component]
pub fn Properties(bench: Bench) -> impl IntoView {
    let content = move || match bench.selected.get() {
        Some(name) => view! { <NodeProperties bench name /> }.into_any(),
        None => view! { <WorkflowProperties bench /> }.into_any(),
    };
    view! {
        <aside class="properties" aria-label="Properties">
            {content}
        </aside>
    }
}
