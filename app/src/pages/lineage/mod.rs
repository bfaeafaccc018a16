//! A table's lineage, and what a change would break.

mod cards;
mod impact;
mod lists;

use headrace_api::{
    endpoint::path_segment,
    lineage::{DEFAULT_DEPTH, GetLineage, LineageGraph, LineageTable},
    table::TableDefinition,
    words::count,
};
pub use impact::impact_section;
use leptos::prelude::*;

use crate::{
    client::use_load,
    graph::{Canvas, Intent},
    ui::{
        Bound, Empty, Field, Glyph, Live, Select, WorkspaceContext, use_go, use_url_state,
        use_workspace,
    },
};

const ALL_STEPS: u32 = 10_000;
const DEPTHS: [u32; 7] = [0, 1, 2, DEFAULT_DEPTH, 5, 10, ALL_STEPS];

/// Where a table's own lineage is, if it is in this workspace's catalog.
fn href(workspace: WorkspaceContext, table: &LineageTable) -> Option<String> {
    let path = format!("catalog/{}?tab=lineage", path_segment(&table.name));
    Some(workspace.href_in(table.env?, &path))
}

pub fn tab(table: TableDefinition) -> AnyView {
    let (workspace, url) = (use_workspace(), use_url_state());
    let depth = |name: &'static str| {
        let given = url.value::<u32>(name);
        Bound::new(
            move || given.get().unwrap_or(DEFAULT_DEPTH),
            move |to: u32| url.replace([(name, (to != DEFAULT_DEPTH).then(|| to.to_string()))]),
        )
    };
    let (upstream, downstream) = (depth("upstream"), depth("downstream"));
    let names: Vec<_> = table.all_columns().map(|column| column.name.clone()).collect();
    let mut columns = vec![(None, "All columns".to_owned())];
    columns.extend(names.iter().map(|name| (Some(name.clone()), name.clone())));
    let given = url.value::<String>("column");
    let column = Bound::new(
        move || given.get().filter(|name| names.contains(name)),
        move |name: Option<String>| url.replace([("column", name)]),
    );
    // What is at hand is drawn first. If that is partial, the same is asked for again in full.
    let choice = move || (column.get(), upstream.get(), downstream.get());
    let awaited = RwSignal::new(None);
    let loader = use_load(move || GetLineage {
        workspace: workspace.name(),
        env: workspace.env(),
        table: table.name.clone(),
        column: column.get(),
        upstream: Some(upstream.get()),
        downstream: Some(downstream.get()),
        at_once: Some(awaited.get() != Some(choice())),
    });
    let complete = Callback::new(move |()| awaited.set(Some(untrack(choice))));
    view! {
        <div class="lineage-choices">
            <Field label="Column">
                <Select value=column options=columns />
            </Field>
            <Field label="Upstream">
                <Select value=upstream options=depths() />
            </Field>
            <Field label="Downstream">
                <Select value=downstream options=depths() />
            </Field>
        </div>
        <Live of=loader let:graph>
            {drawing(graph, column, complete)}
        </Live>
    }
    .into_any()
}

fn depths() -> Vec<(u32, String)> {
    let label = |depth| match depth {
        0 => "None".into(),
        ALL_STEPS => "All".into(),
        steps => count(u64::from(steps), "step"),
    };
    DEPTHS.into_iter().map(|depth| (depth, label(depth))).collect()
}

fn drawing(
    graph: Signal<LineageGraph>,
    column: Bound<Option<String>>,
    complete: Callback<()>,
) -> AnyView {
    Effect::new(move |_| {
        if graph.read().is_partial {
            complete.run(());
        }
    });
    let is_alone = Memo::new(move |_| {
        let it = graph.read();
        it.tables.len() == 1 && it.columns.is_empty() && !it.tables[0].has_more && !it.is_partial
    });
    let content = move || match is_alone.get() {
        true => {
            let description = "No sync, stream, view or statement has read or written it yet.";
            view! { <Empty icon=Glyph::Workflow title="No lineage yet" description /> }.into_any()
        }
        false => untrack(|| (canvas(graph, column), lists::columns(graph, column)).into_any()),
    };
    content.into_any()
}

fn canvas(graph: Signal<LineageGraph>, column: Bound<Option<String>>) -> AnyView {
    let (workspace, go) = (use_workspace(), use_go());
    let cards = Signal::derive(move || cards::of(&graph.read(), column.get()));
    let selected = RwSignal::new(None::<String>);
    let find = move |name: &str| graph.read().tables.iter().position(|it| it.to_string() == name);
    let on_intent = Callback::new(move |intent: Intent| match intent {
        Intent::Select(name) => selected.set(name),
        Intent::Open(name) => {
            let target = untrack(|| href(workspace, &graph.read().tables[find(&name)?]));
            target.into_iter().for_each(|target| go.run(target));
        }
        _ => {}
    });
    let chosen = Memo::new(move |_| find(&selected.get()?));
    let details = move || Some(lists::details(workspace, &graph.read(), chosen.get()?));
    let list = ViewFn::from(move || lists::tables(workspace, graph));
    view! {
        <div class="lineage-canvas">
            <Canvas cards selected on_intent label="Lineage graph" list />
        </div>
        <p class="lineage-legend muted">
            "A dashed line is known only from a node's code. Select a table to see what fills it, and press Enter to open it."
            <span role="status">
                {move || graph.read().is_partial.then_some(" Reading the nodes and views…")}
            </span>
        </p>
        {details}
    }
    .into_any()
}
