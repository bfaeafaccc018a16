//! The workspace's workflows, with the nodes of the open one.

use headrace_api::{
    access::Permission,
    workflow::{NodeKind, Workflow, WorkflowSummary},
};
use leptos::prelude::*;

use crate::{
    client::Loader,
    graph::kind_glyph,
    ui::{
        Button, Glyph, Icon, IconButton, Live, StateIcon, TextInput, use_url_state, use_workspace,
    },
};

#[component]
pub fn Tree(
    workflows: Loader<Vec<WorkflowSummary>>,
    saved: Loader<Workflow>,
    open: Memo<String>,
    creating: RwSignal<bool>,
) -> impl IntoView {
    let filter = RwSignal::new(String::new());
    let matches =
        move |name: &str| name.to_lowercase().contains(&filter.read().trim().to_lowercase());
    let nodes = Memo::new(move |_| {
        let nodes = saved.get().into_iter().flat_map(|workflow| workflow.nodes);
        let shown = nodes.filter(|node| matches(&node.name) || matches(&open.read()));
        shown.map(|node| (node.name, node.task.kind())).collect::<Vec<_>>()
    });
    let names = Memo::new(move |_| {
        let names = workflows.get().into_iter().flatten().map(|workflow| workflow.name);
        let holds_match = |name: &String| *name == *open.read() && !nodes.read().is_empty();
        names.filter(|name| matches(name) || holds_match(name)).collect::<Vec<_>>()
    });
    view! {
        <nav class="tree" aria-label="Workflows">
            <header>
                <TextInput
                    value=filter
                    kind="search"
                    placeholder="Filter"
                    attr:aria-label="Filter workflows and nodes"
                />
                <IconButton
                    icon=Glyph::Plus
                    label="New workflow"
                    needs=Permission::Develop
                    on:click=move |_| creating.set(true)
                />
            </header>
            <Live of=workflows let:workflows>
                <ul>
                    <For each=move || names.get() key=String::clone let:name>
                        <Branch name workflows open nodes />
                    </For>
                </ul>
            </Live>
            <Show when=move || names.read().is_empty() && !filter.read().is_empty()>
                <p class="tree-note">
                    "No matches." <Button small=true on:click=move |_| filter.set(String::new())>
                        "Clear"
                    </Button>
                </p>
            </Show>
        </nav>
    }
}

#[component]
fn Branch(
    name: String,
    workflows: Signal<Vec<WorkflowSummary>>,
    open: Memo<String>,
    nodes: Memo<Vec<(String, NodeKind)>>,
) -> impl IntoView {
    let own = StoredValue::new(name.clone());
    let is_open = Memo::new(move |_| *open.read() == *own.read_value());
    let state = Memo::new(move |_| {
        let workflows = workflows.read();
        let workflow = workflows.iter().find(|workflow| workflow.name == *own.read_value())?;
        workflow.last_run.as_ref().map(|run| run.state)
    });
    view! {
        <li>
            <a
                class="tree-item"
                href=use_workspace().href_to("studio", &name)
                title=name.clone()
                aria-current=move || is_open.get().then_some("page")
            >
                <Icon glyph=Glyph::Workflow />
                <span class="truncate">{name.clone()}</span>
                {move || state.get().map(|state| view! { <StateIcon state /> })}
            </a>
            <Show when=move || is_open.get()>
                <ul>
                    <For each=move || nodes.get() key=Clone::clone let:node>
                        <Leaf name=node.0 kind=node.1 />
                    </For>
                </ul>
            </Show>
        </li>
    }
}

#[component]
fn Leaf(name: String, kind: NodeKind) -> impl IntoView {
    let url = use_url_state();
    let (selected, own) = (url.value::<String>("node"), StoredValue::new(Some(name.clone())));
    view! {
        <li>
            <button
                type="button"
                class="tree-item"
                title=name.clone()
                aria-pressed=move || (selected.get() == own.get_value()).to_string()
                on:click=move |_| url.replace([("node", own.get_value())])
            >
                <Icon glyph=kind_glyph(kind) />
                <span class="truncate">{name.clone()}</span>
            </button>
        </li>
    }
}
