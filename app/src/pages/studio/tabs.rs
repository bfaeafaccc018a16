//! The strip above the canvas: what is open, the run on show, and the switches of the panels.

use headrace_api::words::count;
use leptos::prelude::*;

use super::{
    dialogs::Prompt,
    panels::{Panel, flip, remembered},
    workbench::Bench,
};
use crate::{
    pages::runs::Elapsed,
    ui::{Glyph, Icon, IconButton, StateBadge},
};

/// Names the node whose editor is in view.
pub const SQL_PARAM: &str = "sql";

#[component]
pub fn TabBar(bench: Bench) -> impl IntoView {
    let opened = remembered::<Vec<String>>(&format!("tabs/{}", bench.name.read_value()));
    let tabs = Memo::new(move |_| {
        let mut tabs = opened.get();
        tabs.retain(|name| bench.draft.node(name).is_some_and(|it| it.task.kind().has_code()));
        tabs.extend(bench.coding.get().filter(|name| !tabs.contains(name)));
        tabs
    });
    Effect::new(move || {
        if bench.coding.read().is_some() {
            opened.set(tabs.get_untracked());
        }
    });
    let tab = move |name: String| {
        let (label, name) = (format!("Close {name}"), StoredValue::new(name));
        let is_current = move || bench.coding.get() == Some(name.get_value());
        let close = move |_| {
            if untrack(is_current) {
                bench.show_canvas();
            }
            opened.write().retain(|other| *other != *name.read_value());
        };
        view! {
            <li>
                <button
                    type="button"
                    aria-current=move || is_current().to_string()
                    on:click=move |_| bench.open(name.get_value())
                >
                    <Icon glyph=Glyph::Code />
                    <span class="truncate">{name.get_value()}</span>
                </button>
                <IconButton icon=Glyph::X label small=true on:click=close />
            </li>
        }
    };
    let switch = |panel: Panel, label: &'static str| {
        view! {
            <span class="studio-switch">
                <IconButton
                    icon=Glyph::Sidebar
                    label
                    small=true
                    attr:aria-expanded=move || (!panel.folded.get()).to_string()
                    on:click=move |_| flip(panel.folded)
                />
            </span>
        }
    };
    view! {
        <div class="studio-tabs">
            {switch(bench.panels.tree, "Fold the tree")} <ul aria-label="Tabs">
                <li>
                    <button
                        type="button"
                        aria-current=move || bench.coding.read().is_none().to_string()
                        on:click=move |_| bench.show_canvas()
                    >
                        <Icon glyph=Glyph::Workflow />
                        "Canvas"
                    </button>
                </li>
                <For each=move || tabs.get() key=String::clone children=tab />
            </ul> <RunChip bench /> <span class="studio-switch">
                <IconButton
                    icon=Glyph::Keyboard
                    label="Keyboard shortcuts"
                    small=true
                    on:click=move |_| bench.prompt.set(Some(Prompt::Shortcuts))
                />
            </span> {switch(bench.panels.properties, "Fold the side panel")}
        </div>
    }
    .into_any()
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
