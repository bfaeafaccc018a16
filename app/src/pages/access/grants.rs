//! The grants of a table, or of the whole workspace.

use headrace_api::{
    Env,
    access::Permission::Manage,
    grant::{Grant, Grantee, ListGrants, RevokeGrant},
};
use leptos::prelude::*;

use super::{
    Ending, Entry, entries,
    entries::{signed, table_link},
    grant_dialog::GrantDialog,
    terms::in_words,
};
use crate::{
    client::{use_action, use_load},
    pages::catalog::{no_match, search_box},
    ui::{Badge, Button, Card, ConfirmDialog, Glyph, Live, Prose, use_workspace},
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Grant,
    Revoke(Box<Grant>),
}

#[component]
pub fn GrantsPage() -> impl IntoView {
    let workspace = use_workspace();
    let grants = use_load(move || ListGrants { workspace: workspace.name() });
    let on_change = Callback::new(move |()| grants.refetch());
    view! {
        <Live of=grants let:grants>
            <GrantsCard grants on_change />
        </Live>
    }
    .into_any()
}

#[component]
pub(super) fn GrantsCard(
    grants: Signal<Vec<Grant>>,
    /// The one that they are all on.
    #[prop(optional)]
    table: Option<String>,
    on_change: Callback<()>,
) -> impl IntoView {
    let (task, filter) = (RwSignal::new(None), RwSignal::new(String::new()));
    let (ending, of_workspace) = (Ending::of(task, on_change), table.is_none());
    let dialog = move |task| match task {
        Task::Grant => view! { <GrantDialog table=table.clone() ending /> }.into_any(),
        Task::Revoke(grant) => view! { <RevokeDialog grant=*grant ending /> }.into_any(),
    };
    let (description, none) = match use_workspace().may(Manage) {
        true => ("Each lets someone read a table of production.", "Nobody has a grant."),
        false => ("Only those that you hold.", "You hold no grant."),
    };
    let actions = move || {
        view! {
            {of_workspace.then(|| search_box(filter.into(), "Filter grants", "Table or holder"))}
            <Button icon=Glyph::Plus needs=Manage on:click=move |_| task.set(Some(Task::Grant))>
                "New grant"
            </Button>
        }
    };
    let list = move || {
        let (wanted, mut found) = (filter.read().trim().to_lowercase(), grants.get());
        found.retain(|it| format!("{} {}", it.table, it.to).to_lowercase().contains(&wanted));
        if found.is_empty() && !wanted.is_empty() {
            return no_match("No grant matches", filter.into());
        }
        entries(found, none, move |grant| entry(grant, of_workspace, task))
    };
    view! {
        <Card title="Grants" description actions>
            {list}
        </Card>
        {move || task.get().map(&dialog)}
    }
    .into_any()
}

fn entry(grant: Grant, names_table: bool, task: RwSignal<Option<Task>>) -> AnyView {
    let Grant { table, to, terms, expired, reason, granted_by, granted_at, .. } = grant.clone();
    let glyph = match to {
        Grantee::User { .. } => Glyph::User,
        Grantee::Role { .. } => Glyph::Users,
        Grantee::Workspace { .. } => Glyph::Workflow,
    };
    let actions = move || {
        let revoke = Task::Revoke(Box::new(grant.clone()));
        view! {
            <Button small=true needs=Manage on:click=move |_| task.set(Some(revoke.clone()))>
                {if expired { "Remove" } else { "Revoke" }}
            </Button>
        }
    };
    view! {
        <Entry label=format!("Grant on {table} to {to}") glyph actions>
            <div class="row wrap">
                <strong class="sentence">{to.to_string()}</strong>
                {names_table.then(|| table_link(Env::Prod, &table))}
                {expired.then(|| view! { <Badge>"Expired"</Badge> })}
            </div>
            {in_words(terms)}
            {signed(format!("Granted by {granted_by}"), granted_at, &reason)}
        </Entry>
    }
    .into_any()
}

#[component]
fn RevokeDialog(grant: Grant, ending: Ending) -> impl IntoView {
    let Grant { id, table, to, .. } = grant;
    let request = RevokeGrant { workspace: use_workspace().name(), grant: id };
    let done = format!("Revoked the grant on `{table}` to {to}.");
    let revoke = use_action::<RevokeGrant>(move |_| ending.done.run(done.clone()));
    let text = format!(
        "The grant on `{table}` to {to} ends at once, also for the results that were read under it."
    );
    view! {
        <ConfirmDialog
            title="Revoke this grant?"
            action="Revoke grant"
            busy=revoke.pending()
            problem=revoke.problem()
            on_confirm=move || revoke.send(request.clone())
            on_close=ending.close
        >
            <Prose text />
        </ConfirmDialog>
    }
    .into_any()
}
