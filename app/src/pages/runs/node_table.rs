//! A run's instances as a list, in running order.

use headrace_api::{
    Uuid,
    run::{Instance, Run, State},
    words::grouped,
    workflow::NodeKind,
};
use leptos::prelude::*;

use super::{Elapsed, footer::FilterFooter, instance::time_of_day};
use crate::ui::{Badge, Bound, Paging, StateIcon, Tone, use_url_state};

#[component]
pub fn NodeTable(
    run: Signal<Run>,
    opened: Memo<Option<Uuid>>,
    on_open: Callback<Uuid>,
) -> impl IntoView {
    let url = use_url_state();
    let (search, state) = (RwSignal::new(String::new()), url.value::<State>("state"));
    // Positions in the run's list.
    let matching = Memo::new(move |_| {
        let (search, state, run) = (search.read().trim().to_lowercase(), state.get(), run.read());
        let fits = |node: &Instance| {
            state.is_none_or(|state| state == node.state)
                && node.name.to_lowercase().contains(&search)
        };
        (0..run.nodes.len()).filter(|&at| fits(&run.nodes[at])).collect::<Vec<_>>()
    });
    let paging = Paging::new(move || matching.read().len());
    Effect::new(move |_| {
        let (id, run) = (opened.get()?, run.read_untracked());
        let is_open = |&at: &usize| run.nodes.get(at).is_some_and(|node| node.id == id);
        paging.reveal(matching.read_untracked().iter().position(is_open)?);
        Some(())
    });
    let shown = move || {
        let page = paging.shown();
        matching.read().get(page).unwrap_or_default().to_vec()
    };
    let row = move |at: usize| {
        let first = run.read_untracked().nodes.get(at)?.clone();
        let node = Memo::new(move |_| run.read().nodes.get(at).unwrap_or(&first).clone());
        Some(view! { <NodeRow node opened on_open /> })
    };
    let state = Bound::new(
        move || state.get(),
        move |state: Option<State>| url.replace([("state", state.map(|it| it.to_string()))]),
    );
    view! {
        <div class="run-nodes">
            <table class="list" aria-label="Nodes">
                <thead>
                    <tr>
                        <th>"Node"</th>
                        <th class="number">"Due"</th>
                        <th class="number wide-only">"Attempts"</th>
                        <th class="number wide-only">"Rows written"</th>
                        <th class="number wide-only">"Dirty"</th>
                        <th class="number">"Duration"</th>
                    </tr>
                </thead>
                <tbody>
                    <For each=shown key=|at| *at children=row />
                </tbody>
            </table>
            <p class="log-note" hidden=move || !matching.read().is_empty()>
                "No nodes match."
            </p>
        </div>
        <FilterFooter label="Filter nodes" search state states=State::ALL paging />
    }
    .into_any()
}

#[component]
fn NodeRow(
    node: Memo<Instance>,
    opened: Memo<Option<Uuid>>,
    on_open: Callback<Uuid>,
) -> impl IntoView {
    let name = move || node.read().name.clone();
    let is_selected = move || opened.get() == Some(node.read().id);
    let rows = move || match node.get() {
        Instance { kind: NodeKind::ZeroLoad, .. } | Instance { started_at: None, .. } => "–".into(),
        Instance { progress, .. } => grouped(progress.rows_written),
    };
    let dirty = move || match node.read().progress.rows_dirty {
        0 => view! { <span class="muted">"–"</span> }.into_any(),
        rows => view! { <Badge tone=Tone::Warn>{grouped(rows)}</Badge> }.into_any(),
    };
    let elapsed = move || match node.get() {
        Instance { dry: true, .. } => "Dry run".into_any(),
        Instance { started_at, finished_at, .. } => {
            view! { <Elapsed start=started_at end=finished_at /> }.into_any()
        }
    };
    view! {
        <tr class:selected=is_selected>
            <td>
                <button
                    type="button"
                    aria-pressed=move || is_selected().to_string()
                    on:click=move |_| on_open.run(node.get().id)
                >
                    <StateIcon state=Signal::derive(move || node.read().state) />
                    <span class="truncate" title=name>
                        {name}
                    </span>
                </button>
            </td>
            <td class="number muted">{move || time_of_day(node.read().scheduled_at)}</td>
            <td class="number wide-only">{move || node.read().attempts}</td>
            <td class="number wide-only">{rows}</td>
            <td class="number wide-only">{dirty}</td>
            <td class="number">{elapsed}</td>
        </tr>
    }
}
