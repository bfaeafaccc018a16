//! A workspace at a glance: what needs attention, how today is going, and what to do next.

mod attention;
mod decisions;
mod first_steps;
mod today;

use attention::NeedsAttention;
use first_steps::FirstSteps;
use headrace_api::{
    capture::Facet,
    operations::GetOperations,
    source::{ListSources, Source},
    table::{ListTables, Table, TablePair},
    words::{count, grouped, size},
    workflow::{ListWorkflows, WorkflowSummary},
};
use leptos::prelude::*;
use today::Today;

use crate::{
    client::{use_load, use_watch},
    pages::{quality::HeldBatches, usage::StorageWarning},
    ui::{Glyph, Icon, LinkButton, Live, PageHeader, ProblemBox, Variant, use_workspace},
};

/// What the workspace holds.
#[derive(Clone, PartialEq)]
struct Contents {
    workflows: Vec<WorkflowSummary>,
    tables: Vec<TablePair>,
    sources: Vec<Source>,
}

#[component]
pub fn OverviewPage() -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let workflows = use_load(move || ListWorkflows { workspace: workspace.name() });
    let tables = use_load(move || ListTables { workspace: workspace.name() });
    let sources = use_load(move || ListSources { workspace: workspace.name() });
    let operations =
        use_watch(move || Some(GetOperations { workspace: workspace.name(), env }), |_| false);
    let reload = move || {
        workflows.refetch();
        tables.refetch();
        sources.refetch();
    };
    let last_finish = Memo::new(move |_| {
        operations.with(|it| it.today.iter().map(|it| it.run.finished_at).max())
    });
    Effect::watch(move || last_finish.get(), move |_, _, _| reload(), false);

    let contents = Memo::new(move |_| {
        Some(Contents {
            workflows: workflows.get()?,
            tables: tables.get()?,
            sources: sources.get()?,
        })
    });
    let problem =
        Signal::derive(move || workflows.problem().or(tables.problem()).or(sources.problem()));
    let first_steps = move || contents.get().map(|contents| view! { <FirstSteps contents /> });
    let description = Some(workspace.get().description).filter(|text| !text.is_empty());
    view! {
        <div class="page">
            <PageHeader title=workspace.name() description>
                <LinkButton href=workspace.href("query") icon=Glyph::Query>
                    "Query"
                </LinkButton>
                <LinkButton
                    href=workspace.href("studio")
                    icon=Glyph::Workflow
                    variant=Variant::Primary
                >
                    "Open Studio"
                </LinkButton>
            </PageHeader>
            <ProblemBox problem on_retry=reload />
            <StorageWarning />
            <Live of=operations let:operations>
                <NeedsAttention operations contents />
                <HeldBatches pulse=Signal::derive(move || operations.track()) />
                {first_steps}
                <Today operations />
            </Live>
            {move || contents.get().map(|contents| view! { <Figures contents /> })}
        </div>
    }
    .into_any()
}

#[component]
fn Figures(contents: Contents) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let Contents { workflows, tables, sources } = contents;
    let tables: Vec<_> = tables.iter().filter_map(|pair| pair.in_env(env)).collect();
    let total = |of: fn(&Table) -> u64| tables.iter().copied().map(of).sum::<u64>();
    // A captured table's four names hold the same rows.
    let is_own =
        |table: &&&Table| table.captured.as_ref().is_none_or(|it| it.facet == Facet::State);
    let rows = tables.iter().filter(is_own).map(|table| table.rows).sum();
    let nodes = workflows.iter().map(|workflow| workflow.node_count).sum();
    let connected = sources.iter().filter(|source| source.in_env(env).is_some()).count();
    let figure = |label: &'static str, glyph: Glyph, path, number, note: String| {
        view! {
            <a class="figure" href=workspace.href(path)>
                <span class="row">
                    <Icon glyph />
                    {label}
                </span>
                <strong class="number">{grouped(number)}</strong>
                <span class="caption">{note}</span>
            </a>
        }
    };
    let partitions = count(total(|table| table.partitions), "partition");
    let stored = format!("{} in {}", size(total(|table| table.bytes)), env.label());
    let connected = format!("{connected} with a connection here");
    view! {
        <div class="figures">
            {figure(
                "Workflows",
                Glyph::Workflow,
                "studio",
                workflows.len() as u64,
                count(nodes, "node"),
            )} {figure("Tables", Glyph::Table, "catalog", tables.len() as u64, partitions)}
            {figure("Rows", Glyph::List, "catalog", rows, stored)}
            {figure("Sources", Glyph::Database, "sources", sources.len() as u64, connected)}
        </div>
    }
}
