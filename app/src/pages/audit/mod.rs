//! Who changed what, in one workspace or in the whole installation.

use headrace_api::{
    Uuid,
    audit::{AuditEvent, ListAudit, ListWorkspaceAudit, PAGE_SIZE},
};
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::{
    client::{Loader, use_load},
    ui::{
        Empty, EnvBadge, Glyph, LinkButton, Loaded, PageHeader, RelativeTime, use_url_state,
        use_workspace,
    },
};

/// The last event of the page before, from the URL.
fn use_before() -> Memo<Option<Uuid>> {
    use_url_state().value("before")
}

#[component]
pub fn InstallationAuditPage() -> impl IntoView {
    let before = use_before();
    let events = use_load(move || ListAudit { before: before.get() });
    view! {
        <div class="page">
            <PageHeader title="Audit log" description="Every change, in every workspace." />
            <AuditLog events before name_workspace=true />
        </div>
    }
    .into_any()
}

#[component]
pub fn WorkspaceAuditPage() -> impl IntoView {
    let (workspace, before) = (use_workspace(), use_before());
    let events =
        use_load(move || ListWorkspaceAudit { workspace: workspace.name(), before: before.get() });
    view! { <AuditLog events before name_workspace=false /> }.into_any()
}

#[component]
fn AuditLog(
    events: Loader<Vec<AuditEvent>>,
    before: Memo<Option<Uuid>>,
    name_workspace: bool,
) -> impl IntoView {
    let path = use_location().pathname.get_untracked();
    let older = {
        let path = path.clone();
        move || {
            let last = events.with(|events| events.get(PAGE_SIZE - 1).map(|last| last.id))??;
            Some(view! { <LinkButton href=format!("{path}?before={last}")>"Older"</LinkButton> })
        }
    };
    let newest = move || {
        let href = path.clone();
        before.get().map(|_| view! { <LinkButton href>"Newest"</LinkButton> })
    };
    view! {
        <Loaded of=events let:events>
            <div class="card">
                <EventTable events name_workspace />
            </div>
        </Loaded>
        <div class="row">{newest} {older}</div>
    }
}

#[component]
fn EventTable(events: Vec<AuditEvent>, name_workspace: bool) -> impl IntoView {
    if events.is_empty() {
        return view! { <Empty icon=Glyph::Log title="No events" /> }.into_any();
    }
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
