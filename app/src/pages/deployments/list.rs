//! The Deployments page: what awaits approval, what is in production, and what has been deployed.

use headrace_api::{
    Env, Uuid,
    access::Permission,
    deploy::{DeployedKind, Deployment, DeploymentState, ListDeployments, PAGE_SIZE, Release},
    endpoint::path_segment,
    stream::ListStreams,
    workflow::{ListWorkflows, WorkflowSummary},
};
use leptos::prelude::*;

use super::{
    VersionsPanel,
    dialog::{DeployDialog, Goal},
    state_badge, words,
};
use crate::{
    client::{use_load, use_watch},
    pages::streams::releases,
    ui::{
        Badge, Bound, Button, Card, Empty, Glyph, LinkButton, Loaded, PageHeader, Pager, Paging,
        RelativeTime, Select, Tone, use_url_state, use_workspace,
    },
};

#[component]
pub fn DeploymentsPage() -> impl IntoView {
    let (workspace, url) = (use_workspace(), use_url_state());
    let (chosen, before) = (url.value::<String>("workflow"), url.value::<Uuid>("before"));
    let list = move |state, before| ListDeployments {
        workspace: workspace.name(),
        workflow: chosen.get(),
        state,
        before,
    };
    let history = use_watch(move || Some(list(None, before.get())), |_| false);
    // A browser has few connections to spare, so the other lists just follow the history.
    let pending = use_load(move || list(Some(DeploymentState::Pending), None));
    let workflows = use_load(move || ListWorkflows { workspace: workspace.name() });
    let streams = use_load(move || ListStreams { workspace: workspace.name(), env: Env::Prod });
    let refresh = move || {
        streams.refetch();
        pending.refetch();
        workflows.refetch();
    };
    Effect::watch(move || history.with(|_| ()), move |_, _, _| refresh(), false);

    let filter = Bound::new(
        move || chosen.get(),
        move |name| url.replace([("workflow", name), ("before", None)]),
    );
    let options = Signal::derive(move || {
        let known =
            workflows.get().into_iter().flatten().map(|it| (Some(it.name.clone()), it.name));
        [(None, "All workflows".into())].into_iter().chain(known).collect::<Vec<_>>()
    });
    let requests = |list: Vec<Deployment>| {
        (!list.is_empty()).then(|| view! { <Card title="Awaiting approval">{table(list)}</Card> })
    };
    let deploying = RwSignal::new(None);
    let dialog = move |(workflow, number)| {
        let on_close = move || deploying.set(None);
        view! { <DeployDialog workflow goal=Goal::Version(number) on_close /> }
    };
    let standings = move || match chosen.get() {
        Some(workflow) => view! {
            <Card title=format!("Versions of {workflow}")>
                <div class="card-body">
                    <VersionsPanel workflow />
                </div>
            </Card>
        }
        .into_any(),
        None => view! {
            <Card title="In production">
                <Loaded of=workflows children=move |all| workflow_table(all, deploying) />
            </Card>
            <Loaded of=streams children=releases />
        }
        .into_any(),
    };
    let past = |mut list: Vec<Deployment>| {
        list.retain(|deployment| deployment.state != DeploymentState::Pending);
        if list.is_empty() {
            return view! { <Empty icon=Glyph::Upload title="Nothing has been deployed yet" /> }
                .into_any();
        }
        table(list)
    };
    let oldest = move || history.with(|list| list.get(PAGE_SIZE - 1).map(|it| it.id)).flatten();
    let page = move |before: Option<Uuid>| url.push([("before", before.map(|id| id.to_string()))]);
    let rule = if workspace.get().require_approval {
        "Each change to production needs a second person's approval."
    } else {
        "Admins, deployers and operators deploy. A developer's request needs their approval."
    };
    view! {
        <div class="page deployments">
            <PageHeader title="Deployments" description=rule>
                <Select value=filter options attr:aria-label="Workflow" />
            </PageHeader>
            <Loaded of=pending children=requests />
            {standings}
            <Card title="History">
                <Loaded of=history children=past />
            </Card>
            <nav class="row" aria-label="Pages">
                <Show when=move || before.get().is_some()>
                    <Button icon=Glyph::ArrowLeft on:click=move |_| page(None)>
                        "Newest deployments"
                    </Button>
                </Show>
                <Show when=move || oldest().is_some()>
                    <Button on:click=move |_| page(oldest())>"Older deployments"</Button>
                </Show>
            </nav>
            {move || deploying.get().map(dialog)}
        </div>
    }
    .into_any()
}

fn table(list: Vec<Deployment>) -> AnyView {
    let workspace = use_workspace();
    let row = |deployment: Deployment| {
        let action = match deployment.kind {
            DeployedKind::Workflow => words::action(&deployment),
            DeployedKind::Rules => format!("Quality rules · {}", words::action(&deployment)),
            DeployedKind::Stream => format!("Stream · {}", words::action(&deployment)),
        };
        let Deployment { id, workflow, state, message, requested_by, requested_at, .. } =
            deployment;
        view! {
            <tr>
                <td>
                    <a class="row-link" href=workspace.href_to("deployments", id)>
                        {workflow}
                    </a>
                    <p class="caption">{action}</p>
                </td>
                <td class="deployment-message wide-only">{message}</td>
                <td class="muted wide-only">
                    <RelativeTime at=requested_at />
                    {format!(" by {requested_by}")}
                </td>
                <td>{state_badge(state)}</td>
            </tr>
        }
    };
    view! {
        <table class="list">
            <thead>
                <tr>
                    <th>"Deployment"</th>
                    <th class="wide-only">"Message"</th>
                    <th class="wide-only">"Requested"</th>
                    <th>"State"</th>
                </tr>
            </thead>
            <tbody>{list.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

fn workflow_table(
    all: Vec<WorkflowSummary>,
    deploying: RwSignal<Option<(String, u32)>>,
) -> AnyView {
    let (workspace, total) = (use_workspace(), all.len());
    if total == 0 {
        return view! {
            <Empty icon=Glyph::Workflow title="There is no workflow to deploy">
                <LinkButton href=workspace.href_in(Env::Dev, "studio")>"Open Studio"</LinkButton>
            </Empty>
        }
        .into_any();
    }
    let paging = Paging::new(move || total);
    let row = move |WorkflowSummary { name, release, .. }: &WorkflowSummary| {
        let version = |number: Option<u32>| number.map_or("–".into(), |it| format!("v{it}"));
        let (tone, standing) = standing(release);
        let newer = release.committed.filter(|_| release.committed != release.deployed);
        let deploy = newer.filter(|_| release.pending.is_none()).map(|number| {
            let name = name.clone();
            view! {
                <Button
                    small=true
                    needs=Permission::RequestDeploy
                    on:click=move |_| deploying.set(Some((name.clone(), number)))
                >
                    {format!("Deploy v{number}…")}
                </Button>
            }
        });
        let href = workspace.href(&format!("deployments?workflow={}", path_segment(name)));
        view! {
            <tr>
                <td>
                    <a class="row-link" href=href>
                        {name.clone()}
                    </a>
                </td>
                <td>{version(release.deployed)}</td>
                <td class="wide-only">{version(release.committed)}</td>
                <td class="wide-only">
                    <Badge tone>{standing}</Badge>
                </td>
                <td class="actions">{deploy}</td>
            </tr>
        }
    };
    view! {
        <table class="list">
            <thead>
                <tr>
                    <th>"Workflow"</th>
                    <th>"Live"</th>
                    <th class="wide-only">"Latest"</th>
                    <th class="wide-only">"Standing"</th>
                    <th>
                        <span class="visually-hidden">"Actions"</span>
                    </th>
                </tr>
            </thead>
            <tbody>{move || all[paging.shown()].iter().map(row).collect_view()}</tbody>
        </table>
        <Pager paging />
    }
    .into_any()
}

fn standing(release: &Release) -> (Tone, &'static str) {
    match release {
        Release { pending: Some(_), .. } => words::state_looks(DeploymentState::Pending),
        Release { committed: None, .. } => (Tone::Neutral, "Never committed"),
        Release { deployed: None, .. } => (Tone::Neutral, "Not in production"),
        Release { committed, deployed, .. } if committed != deployed => {
            (Tone::Accent, "Newer version ready")
        }
        Release { uncommitted: true, .. } => (Tone::Neutral, "Uncommitted edits"),
        _ => (Tone::Ok, "Up to date"),
    }
}
