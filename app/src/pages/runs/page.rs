//! One run as a graph, a Gantt chart, a table or its synced tables, with the panel of one of its instances.

use std::collections::HashMap;

use headrace_api::{
    Env, Problem, Uuid,
    instance::{Failures, GetInstance, InstanceRef},
    run::{Instance, Run, State},
    words::grouped,
    workflow::NodeKind,
};
use leptos::prelude::*;

use super::{
    Elapsed, StopButton,
    copies::TableCopies,
    dirty::DIRTY_PARAM,
    gantt::{Gantt, Lead},
    instance::{InstancePanel, OpenInstance, RerunFailedButton},
    instance_href, kind_of_run,
    node_table::NodeTable,
    progress::figure,
    use_run,
};
use crate::{
    client::use_load_if,
    graph::{Canvas, Card, Intent, most_telling},
    pages::quality::HeldBatches,
    ui::{
        Bound, Glyph, LinkButton, Live, ProblemBox, RelativeTime, StateBadge, Tabs, use_go,
        use_param, use_url_state, use_workspace,
    },
};

/// A run with more nodes opens on its table.
const READABLE_GRAPH: usize = 200;
const VIEWS: [(&str, &str); 4] =
    [("graph", "Graph"), ("gantt", "Gantt"), ("table", "Table"), ("tables", "Synced tables")];

/// The id that the route has under this noun, and the problem to show if it is none.
pub fn use_id(noun: &'static str) -> (Memo<Option<Uuid>>, Signal<Option<Problem>>) {
    let text = use_param(noun);
    let id = Memo::new(move |_| text.read().parse::<Uuid>().ok());
    (id, Signal::derive(move || id.get().is_none().then(|| Problem::not_found(noun, text.get()))))
}

#[component]
pub fn RunPage() -> impl IntoView {
    let (id, problem) = use_id("run");
    screen(id, problem, Signal::stored(None))
}

/// The run that holds an instance, with that instance open.
#[component]
pub fn InstancePage() -> impl IntoView {
    let workspace = use_workspace();
    let (id, malformed) = use_id("instance");
    let found = use_load_if(move || {
        Some(GetInstance { workspace: workspace.name(), env: workspace.env(), instance: id.get()? })
    });
    let run = Memo::new(move |_| found.with(|found| found.reference.run));
    screen(run, Signal::derive(move || malformed.get().or(found.problem())), id.into())
}

fn screen(
    id: Memo<Option<Uuid>>,
    problem: Signal<Option<Problem>>,
    landed: Signal<Option<Uuid>>,
) -> AnyView {
    let run = use_run(move || id.get());
    view! {
        <div class="run">
            <ProblemBox problem />
            <Live of=run let:run>
                <RunView run landed />
            </Live>
        </div>
    }
    .into_any()
}

/// The instance that a visitor most likely came for: a failure, or the only one that does work.
fn worth_opening(nodes: &[Instance]) -> Option<Uuid> {
    let mut working = nodes.iter().filter(|node| node.kind != NodeKind::ZeroLoad);
    let only = working.next().filter(|_| working.next().is_none());
    nodes.iter().find(|node| node.state == State::Failed).or(only).map(|node| node.id)
}

/// By node, the instance that stands for it.
fn leads(nodes: &[Instance]) -> HashMap<String, Lead> {
    let mut by_node: HashMap<&str, Vec<&Instance>> = HashMap::new();
    for node in nodes {
        by_node.entry(&node.name).or_default().push(node);
    }
    let lead = |node: &Instance| {
        let lead = Lead { instance: node.id, state: node.state, waiting: node.waiting.clone() };
        (node.name.clone(), lead)
    };
    by_node.into_values().filter_map(most_telling).map(lead).collect()
}

#[component]
fn RunView(run: Signal<Run>, landed: Signal<Option<Uuid>>) -> impl IntoView {
    let (workspace, url, go) = (use_workspace(), use_url_state(), use_go());
    let leads = Memo::new(move |_| leads(&run.read().nodes));
    let lead_of = Callback::new(move |name: String| leads.read().get(&name).cloned());
    // Chosen once, so that no update moves the selection.
    let suggested = untrack(|| {
        let named = url.value::<String>(DIRTY_PARAM).get().and_then(|name| lead_of.run(name));
        let named = named.map(|lead| lead.instance);
        landed.get().or(named).or_else(|| worth_opening(&run.read().nodes))
    });
    let open = OpenInstance::new(suggested, move || run.track());
    let on_open = Callback::new(move |id| open.show(id));
    let selected = Memo::new(move |_| {
        let id = open.id.get()?;
        run.read().nodes.iter().find(|node| node.id == id).map(|node| node.name.clone())
    });
    let walk = move |to: InstanceRef| match to.run == run.read_untracked().summary.id {
        true => open.walk_to(to.id),
        false => go.run(instance_href(workspace, &to)),
    };
    let on_intent = move |intent| match intent {
        Intent::Select(Some(name)) if selected.get().as_ref() != Some(&name) => {
            lead_of.run(name).into_iter().for_each(|lead| open.show(lead.instance));
        }
        Intent::Select(None) => open.close(),
        _ => {}
    };

    // The whole-database instance that is open, or else the one most worth a look.
    let database = Memo::new(move |_| {
        let (run, id) = (run.read(), open.id.get());
        let all = || run.nodes.iter().filter(|node| node.kind == NodeKind::DatabaseSync);
        all().find(|node| Some(node.id) == id).or_else(|| most_telling(all())).cloned()
    });
    let has_database = database.read_untracked().is_some();
    let views = &VIEWS[..if has_database { 4 } else { 3 }];
    let is_alone = run
        .read_untracked()
        .nodes
        .iter()
        .all(|it| matches!(it.kind, NodeKind::DatabaseSync | NodeKind::ZeroLoad));
    let usual = match leads.read_untracked().len() {
        _ if has_database && is_alone => "tables",
        ..=READABLE_GRAPH => "graph",
        _ => "table",
    };
    let wanted = url.value::<String>("view");
    let shown = Memo::new(move |_| {
        let found = views.iter().find(|(name, _)| wanted.read().as_deref() == Some(name));
        found.map_or(usual, |(name, _)| name).to_owned()
    });
    let tab = Bound::new(move || shown.get(), move |name| url.replace([("view", Some(name))]));
    let tabs =
        Vec::from_iter(views.iter().map(|&(name, label)| (name.to_owned(), label.to_owned())));
    let body = move || match shown.get().as_str() {
        "gantt" => view! { <Gantt run lead_of selected on_open /> }.into_any(),
        "table" => view! { <NodeTable run opened=open.id on_open /> }.into_any(),
        "tables" => {
            let view = |first: Instance| {
                let node = Memo::new(move |_| database.get().unwrap_or_else(|| first.clone()));
                view! { <TableCopies run=run.read_untracked().summary.id node /> }
            };
            database.get_untracked().map(view).into_any()
        }
        _ => {
            let cards = Signal::derive(move || Card::of_run(&run.read().nodes));
            view! { <Canvas cards selected on_intent /> }.into_any()
        }
    };
    let problem = RwSignal::new(None);
    let id = run.read_untracked().summary.id;
    // A batch is held, and ceases to be, only as a node's failure comes and goes.
    let failed = Memo::new(move |_| {
        let run = run.read();
        let failed = run.nodes.iter().filter(|node| node.state == State::Failed);
        Vec::from_iter(failed.map(|node| node.finished_at))
    });
    let reveal = landed.get_untracked().is_some();
    view! {
        <div class="with-panel">
            <div class="run-main">
                <RunHeader run problem />
                <HeldBatches run=id pulse=Signal::derive(move || failed.track()) />
                <Tabs label="Views of the run" value=tab options=tabs />
                <ProblemBox problem />
                <div class="run-body">{body}</div>
            </div>
            <InstancePanel open on_walk=walk reveal />
        </div>
    }
}

#[component]
fn RunHeader(run: Signal<Run>, problem: RwSignal<Option<Problem>>) -> impl IntoView {
    let workspace = use_workspace();
    let first = run.get_untracked().summary;
    let summary = Memo::new(move |_| run.read().summary.clone());
    let offered = Memo::new(move |_| run.read().nodes.iter().any(|it| it.state == State::Failed));
    let rerun = first.workflow.clone().map(|subject| {
        view! { <RerunFailedButton of=Failures::Run(first.id) subject offered /> }
    });
    let links = first.workflow.map(|workflow| {
        let grid = format!("{}?until={}", workspace.href_to("grid", &workflow), first.bizdate);
        let studio = workspace.href_to("studio", workflow);
        let studio =
            if first.env == Env::Dev { format!("{studio}?run={}", first.id) } else { studio };
        view! {
            <LinkButton href=grid icon=Glyph::Tidy>
                "Grid"
            </LinkButton>
            <LinkButton href=studio icon=Glyph::Workflow>
                "Open in Studio"
            </LinkButton>
        }
    });
    let kind = match first.backfill {
        Some(id) => view! { <a href=workspace.href_to("backfills", id)>"Backfill"</a> }.into_any(),
        None => kind_of_run(first.kind).into_any(),
    };
    let started = view! {
        <RelativeTime at=Signal::derive(move || summary.read().started_at) />
        {format!(" by {}", first.started_by)}
    };
    let elapsed = move || view! { <Elapsed start=Some(summary.read().started_at) end=summary.read().finished_at /> };
    let figures = vec![
        figure("Business date", first.bizdate),
        figure("Kind", kind),
        figure("Start", started),
        figure("Duration", elapsed),
        figure("Rows written", move || grouped(summary.read().rows_written)),
    ];
    view! {
        <header class="run-header">
            <div class="run-title">
                <h1>{first.title}</h1>
                <span role="status" aria-label="Run state">
                    <StateBadge state=Signal::derive(move || summary.read().state) />
                </span>
                <div class="row wrap">
                    <StopButton
                        run=Signal::derive(move || Some(run.get()))
                        problem
                        label="Stop run"
                    />
                    {rerun}
                    {links}
                </div>
            </div>
            <dl class="run-figures">{figures}</dl>
        </header>
    }
    .into_any()
}
