//! The canvas as Studio uses it, with what floats over it.

use std::collections::HashMap;

use headrace_api::{access::Permission, words::count};
use leptos::prelude::*;

use super::{dialogs::Prompt, draft::SaveProblem, edit::Edit, wizard::Step, workbench::Bench};
use crate::{
    graph::{Canvas, Card, Intent},
    pages::runs::Elapsed,
    ui::{Button, Empty, Glyph, Icon, MenuItem, ProblemBox, Prose, StateBadge},
};

#[component]
pub fn Board(bench: Bench) -> impl IntoView {
    let cards = Signal::derive(move || {
        let ran = bench.run.get().map(|run| run.nodes).unwrap_or_default();
        let ran: HashMap<_, _> = ran.iter().map(|node| (&node.name, node)).collect();
        let content = bench.draft.content.read();
        content
            .nodes
            .iter()
            .map(|node| Card::defined(node, ran.get(&node.name).copied()))
            .collect::<Vec<_>>()
    });
    let ask = move |prompt| bench.prompt.set(Some(prompt));
    let on_intent = move |intent| match intent {
        Intent::Select(node) => bench.select(node),
        Intent::Open(node) if is_sync(bench, &node) => bench.configure(node, Step::Source),
        Intent::Open(node) => bench.show_log(node),
        Intent::Rename(node) => ask(Prompt::RenameNode(node)),
        Intent::Delete(node) => ask(Prompt::DeleteNode(node)),
        Intent::Move { node, to } => bench.edit(Edit::Move { node, to }),
        Intent::Connect(edge) => bench.edit(Edit::Connect(edge)),
        Intent::Disconnect(edge) => bench.edit(Edit::Disconnect(edge)),
        Intent::Tidy => bench.edit(Edit::Tidy),
    };
    let menu = Callback::new(move |node| view! { <NodeMenu bench node /> }.into_any());
    view! {
        <div class="board">
            <Canvas cards selected=bench.selected editable=bench.editable on_intent menu />
            <Show when=move || bench.draft.content.read().nodes.is_empty()>
                <Empty
                    icon=Glyph::Start
                    title="No nodes yet"
                    description="Start with a zero-load node, then add batch syncs that run after it."
                />
            </Show>
            <div class="board-top">
                <div class="board-bar">
                    <Button
                        icon=Glyph::Plus
                        needs=Permission::Develop
                        on:click=move |_| ask(Prompt::AddNode)
                    >
                        "Add node"
                    </Button>
                    <RunChip bench />
                </div>
                <Notices bench />
            </div>
        </div>
    }
}

fn is_sync(bench: Bench, node: &str) -> bool {
    untrack(|| bench.draft.node(node)).is_some_and(|node| node.task.sync_job().is_some())
}

#[component]
fn NodeMenu(bench: Bench, node: String) -> impl IntoView {
    let has_job = is_sync(bench, &node);
    let node = StoredValue::new(node);
    let ask = move |prompt: fn(String) -> Prompt| bench.prompt.set(Some(prompt(node.get_value())));
    let needs = Permission::Develop;
    let has_not_run = Signal::derive(move || bench.node_run(&node.read_value()).is_none());
    view! {
        <MenuItem
            icon=Glyph::Settings
            disabled=!has_job
            on:click=move |_| bench.configure(node.get_value(), Step::Source)
        >
            "Configure"
        </MenuItem>
        <MenuItem icon=Glyph::Play needs on:click=move |_| bench.start(vec![node.get_value()])>
            "Run this node"
        </MenuItem>
        <MenuItem
            icon=Glyph::Log
            disabled=has_not_run
            on:click=move |_| bench.show_log(node.get_value())
        >
            "View log"
        </MenuItem>
        <hr />
        <MenuItem icon=Glyph::Edit needs on:click=move |_| ask(Prompt::RenameNode)>
            "Rename"
        </MenuItem>
        <MenuItem icon=Glyph::Trash danger=true needs on:click=move |_| ask(Prompt::DeleteNode)>
            "Delete"
        </MenuItem>
    }
}

/// The run whose states the cards show. Only its state is announced, not each new figure.
#[component]
fn RunChip(bench: Bench) -> impl IntoView {
    let summary = Memo::new(move |_| bench.run.with(|run| run.summary.clone()));
    let state = Memo::new(move |_| summary.read().as_ref().map(|run| run.state));
    let figures = move || {
        summary.get().map(|run| {
            view! {
                <span>{run.bizdate}</span>
                <span>{count(run.rows_written, "row")}</span>
                <span>
                    <Elapsed start=Some(run.started_at) end=run.finished_at />
                </span>
            }
        })
    };
    view! {
        <a
            class="run-chip"
            title="Open this run"
            href=move || summary.read().as_ref().map(|run| bench.workspace.href_to("runs", run.id))
        >
            <span role="status" aria-label="Run state">
                {move || state.get().map(|state| view! { <StateBadge state /> })}
            </span>
            {figures}
        </a>
    }
}

#[component]
fn Notices(bench: Bench) -> impl IntoView {
    let present = move |mut nodes: Vec<String>| {
        nodes.retain(|node| bench.draft.node(node).is_some());
        nodes
    };
    let notice = move |node: String, text: String, action: &'static str| {
        view! {
            <div class="alert-row">
                <p class="notice" data-tone="warn">
                    <Icon glyph=Glyph::Warning />
                    <span>
                        <Prose text />
                    </span>
                </p>
                <Button on:click=move |_| {
                    bench.configure(node.clone(), Step::Mapping)
                }>{action}</Button>
            </div>
        }
    };
    let unreviewed = move || present(bench.unreviewed.get());
    let review = move |node: String| {
        let text =
            format!("The source or target of `{node}` has changed since its columns were mapped.");
        notice(node, text, "Review mapping")
    };
    let unapplied = move || present(bench.unapplied.get().into_keys().collect());
    let resume = move |node: String| {
        let text = format!("Your edits to the JSON of `{node}` are neither applied nor saved.");
        notice(node, text, "Open JSON")
    };
    view! {
        <SaveProblem draft=bench.draft />
        <Show when=move || bench.refusal.read().is_some()>
            <div class="alert-row">
                <ProblemBox problem=bench.refusal />
                <Button on:click=move |_| bench.refusal.set(None)>"Dismiss"</Button>
            </div>
        </Show>
        <ProblemBox
            problem=Signal::derive(move || bench.run.problem())
            on_retry=move || bench.run.refetch()
        />
        <For each=unreviewed key=String::clone children=review />
        <For each=unapplied key=String::clone children=resume />
    }
}
