//! The list of a workspace's streams.

use headrace_api::{
    Env,
    access::Permission,
    stream::{ListStreams, StreamStatus, StreamSummary},
    words::grouped,
};
use leptos::prelude::*;

use super::{
    Trouble,
    looks::{self, DASH},
    trouble::FAILING_DELIVERY,
};
use crate::{
    client::use_watch,
    pages::sync::new_sync_button,
    ui::{Badge, Empty, Glyph, Icon, LinkButton, Live, PageHeader, Tone, use_workspace},
};

const PROMISES: [(Glyph, &str, &str); 3] = [
    (
        Glyph::Stream,
        "Seconds behind",
        "Each insert, update and delete lands once, and schema changes follow.",
    ),
    (
        Glyph::Clock,
        "As of any moment",
        "Read a table as it stood at midnight, or at any other second.",
    ),
    (
        Glyph::History,
        "Every row's history",
        "See when a value changed, even if the source keeps no times.",
    ),
];

#[component]
pub fn StreamsPage() -> impl IntoView {
    let workspace = use_workspace();
    let request = move || Some(ListStreams { workspace: workspace.name(), env: workspace.env() });
    let streams = use_watch(request, |_| false);
    expect_context::<Trouble>().follow(move || streams.get().unwrap_or_default());
    let has_any = move || streams.with(|all| !all.is_empty()) == Some(true);
    let content = |all: Signal<Vec<StreamSummary>>| {
        view! {
            <Show when=move || !all.read().is_empty() fallback=invitation>
                {table(all)}
            </Show>
        }
    };
    view! {
        <div class="page">
            <PageHeader
                title="Sync"
                description="Streams run here. A batch sync is a node of a workflow, in Studio."
            >
                <Show when=has_any>{new_button()}</Show>
                {new_sync_button()}
            </PageHeader>
            <Live of=streams children=content />
        </div>
    }
    .into_any()
}

fn new_button() -> AnyView {
    let workspace = use_workspace();
    view! {
        <LinkButton
            href=workspace.href_in(Env::Dev, "new-stream")
            icon=Glyph::Stream
            needs=Permission::Develop
        >
            {if workspace.env() == Env::Dev { "New stream" } else { "New stream in development" }}
        </LinkButton>
    }
    .into_any()
}

fn invitation() -> AnyView {
    let promise = |(glyph, title, text): (Glyph, &'static str, &'static str)| {
        view! {
            <li>
                <strong class="row">
                    <Icon glyph />
                    {title}
                </strong>
                <p class="muted">{text}</p>
            </li>
        }
    };
    view! {
        <div class="card">
            <Empty
                icon=Glyph::Stream
                title="No streams yet"
                description="Pick tables, shards or topics, and the warehouse keeps up with them."
            >
                {new_button()}
            </Empty>
            <ul class="stream-promises">{Vec::from(PROMISES.map(promise))}</ul>
        </div>
    }
    .into_any()
}

fn table(all: Signal<Vec<StreamSummary>>) -> AnyView {
    view! {
        <div class="card">
            <table class="list streams" aria-label="Streams">
                <thead>
                    <tr>
                        <th>"Stream"</th>
                        <th>"State"</th>
                        <th class="number">"Lag"</th>
                        <th class="number wide-only">"Changes/s"</th>
                        <th class="number wide-only">"Live tables"</th>
                        <th class="number wide-only">"Production"</th>
                    </tr>
                </thead>
                <tbody>
                    <For
                        each=move || all.get()
                        key=|it| it.name.clone()
                        children=move |it| row(it, all)
                    />
                </tbody>
            </table>
        </div>
    }
    .into_any()
}

fn row(first: StreamSummary, all: Signal<Vec<StreamSummary>>) -> AnyView {
    let (name, trouble) = (first.name.clone(), expect_context::<Trouble>());
    let href = use_workspace().href_to("streams", &name);
    let now = Memo::new(move |_| {
        all.read().iter().find(|it| it.name == first.name).unwrap_or(&first).clone()
    });
    let figure = move |of: fn(&StreamStatus) -> String| {
        move || now.read().status.as_ref().map_or(DASH.into(), of)
    };
    let health = Memo::new(move |_| {
        let StreamSummary { name, status, .. } = now.get();
        let stopped = status.as_ref().map_or(0, |it| it.stopped_tables);
        let fails = status.as_ref().is_some_and(|it| it.failing_deliveries > 0);
        (status.map(|it| it.state), stopped, fails, trouble.is_lagging(&name))
    });
    let state = move || {
        let (state, stopped, fails, lags) = health.get();
        let stopped = (stopped > 0)
            .then(|| view! { <Badge tone=Tone::Fail>{format!("{stopped} stopped")}</Badge> });
        let lags = lags.then(|| view! { <Badge tone=Tone::Warn>"Lagging"</Badge> });
        let fails = fails.then(|| view! { <Badge tone=Tone::Fail>{FAILING_DELIVERY}</Badge> });
        (looks::badge(looks::state_looks(state)), stopped, fails, lags)
    };
    let release = move || match &*now.read() {
        StreamSummary { pending: Some(_), .. } => "Awaits approval".into(),
        StreamSummary { deployed: None, .. } => "Not deployed".into(),
        StreamSummary { deployed: Some(live), undeployed: true, .. } => {
            format!("v{live}, draft differs")
        }
        StreamSummary { deployed: Some(live), .. } => format!("v{live}"),
    };
    view! {
        <tr>
            <td>
                <div class="source-name">
                    <span class="tile wide-only">
                        <Icon glyph=Glyph::Stream />
                    </span>
                    <div class="name">
                        <a class="row-link" href=href>
                            {name}
                        </a>
                        <p class="caption">{move || looks::origin(&now.read())}</p>
                    </div>
                </div>
            </td>
            <td>
                <div class="row wrap">{state}</div>
            </td>
            <td class="number name">{figure(looks::lag)}</td>
            <td class="number wide-only">{figure(|it| looks::rate(it.changes_per_second))}</td>
            <td class="number wide-only">
                {figure(|it| format!("{} of {}", grouped(it.live_tables), grouped(it.tables)))}
            </td>
            <td class="number wide-only muted">{release}</td>
        </tr>
    }
    .into_any()
}
