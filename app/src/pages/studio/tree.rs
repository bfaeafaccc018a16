//! The workspace's workflows, with the nodes of the open one.

use std::collections::HashSet;

use headrace_api::{
    Env,
    access::Permission,
    workflow::{NodeKind, WorkflowSummary},
};
use leptos::prelude::*;

use super::{tabs::SQL_PARAM, wizard::Step};
use crate::{
    client::Loader,
    graph::{Keyed, kind_glyph},
    ui::{
        Button, Glyph, Icon, IconButton, Live, StateIcon, TextInput, UrlState, use_url_state,
        use_workspace,
    },
};

#[derive(Clone, Copy, PartialEq)]
struct Leaf {
    kind: NodeKind,
    is_selected: bool,
    /// Whether the draft's node differs from production's.
    differs: bool,
}

#[component]
pub fn Tree(
    workflows: Loader<Vec<WorkflowSummary>>,
    /// The nodes of the open workflow.
    outline: Memo<Vec<(String, NodeKind)>>,
    open: Memo<String>,
    creating: RwSignal<bool>,
) -> impl IntoView {
    let (filter, selected) =
        (RwSignal::new(String::new()), use_url_state().value::<String>("node"));
    let wanted = Memo::new(move |_| filter.read().trim().to_lowercase());
    let matches = move |name: &str| name.to_lowercase().contains(&*wanted.read());
    let nodes = Memo::new(move |_| {
        let mut nodes = outline.get();
        nodes.retain(|(name, _)| matches(name) || matches(&open.read()));
        nodes
    });
    let branches = Memo::new(move |_| {
        let holds_match = |name: &String| *name == *open.read() && !nodes.read().is_empty();
        let mut all = workflows.get().unwrap_or_default();
        all.retain(|workflow| matches(&workflow.name) || holds_match(&workflow.name));
        all
    });
    let leaves = Keyed::follow(move || {
        let (open, selected, branches) = (open.get(), selected.get(), branches.read());
        let own = branches.iter().filter(|workflow| workflow.name == open);
        let differing: HashSet<_> = own.flat_map(|it| &it.release.undeployed_nodes).collect();
        let leaf = |(name, kind): (String, NodeKind)| {
            let is_selected = selected.as_ref() == Some(&name);
            let differs = differing.contains(&name);
            (name, Leaf { kind, is_selected, differs })
        };
        nodes.get().into_iter().map(leaf).collect()
    });
    let rows = Keyed::follow(move || {
        let row = |it: WorkflowSummary| (it.name.clone(), (it.name == *open.read(), it));
        branches.get().into_iter().map(row).collect()
    });
    let in_dev = use_workspace().env() == Env::Dev;
    let create = in_dev.then(|| {
        view! {
            <IconButton
                icon=Glyph::Plus
                label="New workflow"
                needs=Permission::Develop
                on:click=move |_| creating.set(true)
            />
        }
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
                {create}
            </header>
            <Live of=workflows let:_all>
                <ul>{rows.view(move |name, row| branch(name, row, leaves))}</ul>
            </Live>
            <Show when=move || branches.read().is_empty() && !filter.read().is_empty()>
                <p class="tree-note">
                    "No matches." <Button small=true on:click=move |_| filter.set(String::new())>
                        "Clear"
                    </Button>
                </p>
            </Show>
        </nav>
    }
}

fn branch(
    name: String,
    row: Signal<(bool, WorkflowSummary)>,
    leaves: Keyed<String, Leaf>,
) -> AnyView {
    let (workspace, url) = (use_workspace(), use_url_state());
    let is_open = Memo::new(move |_| row.read().0);
    let marks = move || {
        let WorkflowSummary { release, last_run, .. } = row.get().1;
        let run = last_run.filter(|_| workspace.env() == Env::Dev);
        let note = match release.deployed {
            None => "Not in production",
            Some(_) => "Differs from production",
        };
        let version = release.deployed.filter(|_| workspace.env() == Env::Prod);
        view! {
            {version.map(|number| view! { <span class="caption">{format!("v{number}")}</span> })}
            {(release.undeployed || release.deployed.is_none())
                .then(|| mark(note, release.deployed.is_none()))}
            {run.map(|run| view! { <StateIcon state=run.state /> })}
        }
    };
    view! {
        <li>
            <a
                class="tree-item"
                href=workspace.href_to("studio", &name)
                title=name.clone()
                aria-current=move || is_open.get().then_some("page")
            >
                <Icon glyph=Glyph::Workflow />
                <span class="truncate">{name.clone()}</span>
                {marks}
            </a>
            <Show when=move || is_open.get()>
                <ul>{leaves.view(move |name, shown| leaf(name, shown, url))}</ul>
            </Show>
        </li>
    }
    .into_any()
}

fn leaf(name: String, leaf: Signal<Leaf>, url: UrlState) -> AnyView {
    let (own, differs) =
        (StoredValue::new(Some(name.clone())), Memo::new(move |_| leaf.read().differs));
    let open = move |_| match leaf.get().kind {
        NodeKind::Sql | NodeKind::Shell | NodeKind::Python => {
            url.push([(SQL_PARAM, own.get_value())])
        }
        NodeKind::Sync | NodeKind::DatabaseSync => {
            url.push([("configure", Some(Step::Source.to_string()))])
        }
        NodeKind::ZeroLoad => {}
    };
    view! {
        <li>
            <button
                type="button"
                class="tree-item"
                title=name.clone()
                aria-pressed=move || leaf.read().is_selected.to_string()
                on:click=move |_| url.replace([("node", own.get_value())])
                on:dblclick=open
            >
                <Icon glyph=Signal::derive(move || kind_glyph(leaf.read().kind)) />
                <span class="truncate">{name.clone()}</span>
                {move || differs.get().then(|| mark("Differs from production", false))}
            </button>
        </li>
    }
    .into_any()
}

fn mark(note: &'static str, is_hollow: bool) -> impl IntoView {
    view! {
        <span class="tree-mark" class:hollow=is_hollow role="img" aria-label=note title=note></span>
    }
}
