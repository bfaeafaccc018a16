//! One run: its graph, its nodes and their logs.

use headrace_api::{Env, Problem, Uuid, run::Run, words::grouped};
use leptos::prelude::*;

use super::{Elapsed, LogPanel, StopButton, node_table::NodeTable, use_run};
use crate::{
    graph::{Canvas, Card, Intent},
    ui::{
        Glyph, LinkButton, Live, ProblemBox, RelativeTime, StateBadge, use_param, use_url_state,
        use_workspace,
    },
};

#[component]
pub fn RunPage() -> impl IntoView {
    let id = use_param("run");
    let parsed = Memo::new(move |_| id.read().parse::<Uuid>().ok());
    let run = use_run(move || parsed.get());
    let malformed = move || parsed.get().is_none().then(|| Problem::not_found("run", id.get()));
    view! {
        <div class="run">
            <ProblemBox problem=Signal::derive(malformed) />
            <Live of=run let:run>
                <RunView run />
            </Live>
        </div>
    }
}

#[component]
fn RunView(run: Signal<Run>) -> impl IntoView {
    let url = use_url_state();
    let selected = url.value::<String>("node");
    let select = Callback::new(move |node| url.replace([("node", node)]));
    let cards = Signal::derive(move || run.read().nodes.iter().map(Card::ran).collect::<Vec<_>>());
    let on_intent = move |intent| {
        if let Intent::Select(node) = intent {
            select.run(node);
        }
    };
    let problem = RwSignal::new(None);
    view! {
        <RunHeader run problem />
        <ProblemBox problem />
        <div class="run-body">
            <Canvas cards selected on_intent />
            <NodeTable run selected on_select=select />
        </div>
        <LogPanel run=Signal::derive(move || Some(run.get())) selected on_select=select />
    }
}

#[component]
fn RunHeader(run: Signal<Run>, problem: RwSignal<Option<Problem>>) -> impl IntoView {
    let workspace = use_workspace();
    let first = run.get_untracked().summary;
    let summary = Memo::new(move |_| run.read().summary.clone());
    let in_studio = first.workflow.filter(|_| first.env == Env::Dev).map(|workflow| {
        let href = format!("{}?run={}", workspace.href_to("studio", workflow), first.id);
        view! {
            <LinkButton href icon=Glyph::Workflow>
                "Open in Studio"
            </LinkButton>
        }
    });
    let elapsed =
        move || view! { <Elapsed start=Some(first.started_at) end=summary.read().finished_at /> };
    view! {
        <header class="run-header">
            <div class="run-title">
                <h1>{first.title}</h1>
                <span role="status" aria-label="Run state">
                    <StateBadge state=Signal::derive(move || summary.read().state) />
                </span>
                <div class="row">
                    <StopButton run=Signal::derive(move || Some(run.get())) problem />
                    {in_studio}
                </div>
            </div>
            <dl class="run-figures">
                <div>
                    <dt>"Business date"</dt>
                    <dd>{first.bizdate}</dd>
                </div>
                <div>
                    <dt>"Started"</dt>
                    <dd>
                        <RelativeTime at=first.started_at />
                        {format!(" by {}", first.started_by)}
                    </dd>
                </div>
                <div>
                    <dt>"Duration"</dt>
                    <dd>{elapsed}</dd>
                </div>
                <div>
                    <dt>"Rows written"</dt>
                    <dd>{move || grouped(summary.read().rows_written)}</dd>
                </div>
            </dl>
        </header>
    }
}
