//! Who did what, in one workspace or in the whole installation.

mod filters;

use filters::{Filters, filter_in};
use headrace_api::{
    Endpoint, Uuid,
    audit::{AuditEvent, AuditFilter, AuditFormat, AuditPage},
};
use leptos::prelude::*;

use crate::{
    client::{Loader, use_load},
    ui::{
        Button, Empty, EnvBadge, Glyph, Icon, PageHeader, RelativeTime, Skeleton, UrlState,
        use_url_state, use_workspace,
    },
};

/// The search that the URL names.
#[derive(Clone, Copy)]
struct Search {
    url: UrlState,
    filter: Memo<AuditFilter>,
    /// Where the page before ended.
    before: Memo<Option<Uuid>>,
}

fn use_search() -> Search {
    let url = use_url_state();
    Search { url, filter: filter_in(url), before: url.value("before") }
}

#[component]
pub fn InstallationAuditPage() -> impl IntoView {
    let search @ Search { filter, before, .. } = use_search();
    let page = use_load(move || filter.get().search(before.get()));
    let export = Callback::new(move |format| filter.get().export(format).encode().target);
    view! {
        <div class="page">
            <PageHeader
                title="Audit log"
                description="Sign-ins, changes, queries and exports, in every workspace."
            />
            <AuditLog search page export name_workspace=true />
        </div>
    }
    .into_any()
}

#[component]
pub fn WorkspaceAuditPage() -> impl IntoView {
    let (workspace, search @ Search { filter, before, .. }) = (use_workspace(), use_search());
    let page = use_load(move || filter.get().search_in(workspace.name(), before.get()));
    let export = Callback::new(move |format| {
        filter.get().export_of(workspace.name(), format).encode().target
    });
    view! { <AuditLog search page export name_workspace=false /> }.into_any()
}

#[component]
fn AuditLog(
    search: Search,
    page: Loader<AuditPage>,
    /// Gives the address of the download.
    export: Callback<AuditFormat, String>,
    name_workspace: bool,
) -> impl IntoView {
    let Search { url, filter, .. } = search;
    let (problem, found) = (Signal::derive(move || page.problem()), Memo::new(move |_| page.get()));
    let content = move || match found.get() {
        Some(page) => untrack(|| view! { <Found search page export name_workspace /> }.into_any()),
        None => problem.read().is_none().then(Skeleton).into_any(),
    };
    view! {
        <Filters url filter problem on_repeat=Callback::new(move |()| page.refetch()) />
        {content}
    }
    .into_any()
}

#[component]
fn Found(
    search: Search,
    page: AuditPage,
    export: Callback<AuditFormat, String>,
    name_workspace: bool,
) -> impl IntoView {
    let (Search { url, filter, before }, AuditPage { events, next, reached }) = (search, page);
    let is_filtered = filter.get_untracked() != AuditFilter::default();
    let list = match (events.is_empty(), reached) {
        (false, _) => view! { <EventTable events name_workspace /> }.into_any(),
        (true, Some(at)) => {
            let description =
                format!("Searched back to {}. Older goes on from there.", at.date_naive());
            view! { <Empty icon=Glyph::Search title="No events match so far" description /> }
                .into_any()
        }
        (true, None) if is_filtered => view! {
            <Empty icon=Glyph::Search title="No events match">
                <Button on:click=move |_| {
                    filters::search(url, AuditFilter::default())
                }>"Clear the filters"</Button>
            </Empty>
        }
        .into_any(),
        (true, None) => view! { <Empty icon=Glyph::Log title="No events" /> }.into_any(),
    };
    let turn = move |label: &'static str, to: Option<Uuid>| {
        let go = move |_| url.push([("before", to.map(|id| id.to_string()))]);
        view! { <Button on:click=go>{label}</Button> }
    };
    let download = move |(format, label): (AuditFormat, &'static str)| {
        view! {
            <a class="button" href=export.run(format) download="">
                <Icon glyph=Glyph::Download />
                {label}
            </a>
        }
    };
    let formats = [(AuditFormat::Csv, "Export CSV"), (AuditFormat::JsonLines, "Export JSON Lines")];
    view! {
        <div class="audit-actions">
            <div class="row">
                {before.get_untracked().map(|_| turn("Newest", None))}
                {next.map(|next| turn("Older", Some(next)))}
            </div>
            <div class="row">{formats.map(download)}</div>
        </div>
        <div class="card">{list}</div>
    }
    .into_any()
}

#[component]
fn EventTable(events: Vec<AuditEvent>, name_workspace: bool) -> impl IntoView {
    let row = move |event: AuditEvent| {
        let workspace = event.workspace.filter(|_| name_workspace);
        view! {
            <tr>
                <td class="muted">
                    <RelativeTime at=event.at />
                </td>
                <td>{event.user}</td>
                <td>
                    <code>{event.action}</code>
                </td>
                <td>
                    <div class="row">
                        {workspace.map(|name| view! { <span>{name}</span> })}
                        {event.env.map(|env| view! { <EnvBadge env /> })}
                    </div>
                </td>
                <td class="audit-object">
                    <span class="name">{event.object}</span>
                    <p class="caption">{event.detail}</p>
                </td>
            </tr>
        }
    };
    view! {
        <table class="list audit-log">
            <thead>
                <tr>
                    <th>"When"</th>
                    <th>"Who"</th>
                    <th>"Action"</th>
                    <th>"Where"</th>
                    <th>"Object"</th>
                </tr>
            </thead>
            <tbody>{events.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}
