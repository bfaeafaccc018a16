//! What a user may do and which tables they read, and why.

use headrace_api::{
    Env,
    access::Permission::Manage,
    grant::{GetReach, HeldPermission, Reach, TableReach},
    words::joined,
    workspace::ListMembers,
};
use leptos::prelude::*;

use super::{
    Entry, entries, entries::table_link, grant_dialog::name_field, policies::restricted_mark,
    terms::listed,
};
use crate::{
    client::{use_load, use_load_if},
    pages::catalog::{no_match, search_box},
    shell::use_session,
    ui::{
        Badge, Button, Card, Form, Glyph, Loaded, Notice, Prose, Tone, use_url_state, use_workspace,
    },
};

#[component]
pub fn ReachPage() -> impl IntoView {
    let (workspace, url, me) = (use_workspace(), use_url_state(), use_session().user);
    let (user, is_admin) = (url.value::<String>("user"), workspace.may(Manage));
    let reach = use_load(move || GetReach { workspace: workspace.name(), user: user.get() });
    let members =
        use_load_if(move || is_admin.then(|| ListMembers { workspace: workspace.name() }));
    let known =
        Signal::derive(move || members.get().into_iter().flatten().map(|it| it.user).collect());
    let shown = move || user.get().unwrap_or_else(|| me.read().name.clone());
    let typed = RwSignal::new(untrack(shown));
    Effect::watch(shown, move |name, _, _| typed.set(name.clone()), false);
    let show = move || {
        url.push([("user", Some(typed.read().trim().to_owned()).filter(|it| !it.is_empty()))]);
    };
    let picker = is_admin.then(|| {
        let help = "A member, or any user who may hold a grant.";
        view! {
            <Form on_submit=show>
                <div class="token-form">
                    {name_field("User name", "user", help, typed, Some(known))}
                    <Button submit=true>"Show"</Button>
                </div>
            </Form>
        }
    });
    view! {
        {picker}
        <Loaded of=reach children=cards />
    }
    .into_any()
}

fn cards(reach: Reach) -> AnyView {
    let Reach { user, disabled, installation_admin, permissions, tables, .. } = reach;
    let notes = [
        (disabled, Tone::Warn, "is disabled, and reaches none of this until enabled again."),
        (installation_admin, Tone::Accent, "is an admin of Headrace, and so of every workspace."),
    ];
    let notes = notes.map(|(applies, tone, text)| {
        let text = format!("`{user}` {text}");
        applies.then(|| view! { <Notice tone glyph=Glyph::Info text /> })
    });
    let filter = RwSignal::new(String::new());
    let list = move || {
        let wanted = filter.read().trim().to_lowercase();
        let found: Vec<_> =
            tables.iter().filter(|it| it.table.contains(&wanted)).cloned().collect();
        if found.is_empty() && !wanted.is_empty() {
            return no_match("No table matches", filter.into());
        }
        entries(found, "Production has no tables.", table)
    };
    let actions = move || search_box(filter.into(), "Filter tables", "Filter tables");
    let (may_do, reads) =
        (format!("What {user} may do"), format!("What {user} reads in production"));
    view! {
        {notes}
        <Card title=may_do>
            {entries(permissions, "Nothing: this user is no member.", permission)}
        </Card>
        <Card title=reads actions>
            {list}
        </Card>
    }
    .into_any()
}

fn permission(HeldPermission { permission, through }: HeldPermission) -> AnyView {
    let why = match through.is_empty() {
        true => "Through a grant".into(),
        false => format!("As {}", joined(through, "and")),
    };
    let actions = move || view! { <span class="muted">{why.clone()}</span> };
    view! {
        <Entry label=permission.description() glyph=Glyph::Check actions>
            {permission.description()}
        </Entry>
    }
    .into_any()
}

fn table(reach: TableReach) -> AnyView {
    let name = format!("{}.{}", reach.workspace, reach.table);
    let heading = match reach.workspace == use_workspace().name() {
        true => table_link(Env::Prod, &reach.table),
        false => view! { <code>{name.clone()}</code> }.into_any(),
    };
    let restricted = reach.restricted.then(restricted_mark);
    view! {
        <Entry label=name glyph=if reach.readable { Glyph::Table } else { Glyph::Blocked }>
            <div class="row wrap">{heading} {restricted}</div>
            {sight_in_words(reach)}
        </Entry>
    }
    .into_any()
}

/// What is seen of a table, and why.
pub(super) fn sight_in_words(reach: TableReach) -> AnyView {
    let TableReach { readable, hidden, masked, row_filter, why, .. } = reach;
    let (tone, verdict) = match readable {
        false => (Tone::Neutral, "No access"),
        _ if !hidden.is_empty() || row_filter.is_some() => (Tone::Warn, "Part of it"),
        _ if !masked.is_empty() => (Tone::Accent, "All of it, under masks"),
        _ => (Tone::Ok, "All of it"),
    };
    let columns = [("Hidden", hidden), ("Masked", masked)].map(|(label, names)| {
        let text = format!("{label}: {}", listed(&names));
        (readable && !names.is_empty()).then(|| {
            view! {
                <span>
                    <Prose text />
                </span>
            }
        })
    });
    let rows = row_filter.map(|sql| view! { <span>"Rows where " <code>{sql}</code></span> });
    let reason = |text: String| {
        view! {
            <p class="muted">
                <Prose text />
            </p>
        }
    };
    view! {
        <p class="terms">
            <Badge tone>{verdict}</Badge>
            {columns}
            {rows}
        </p>
        {why.into_iter().map(reason).collect_view()}
    }
    .into_any()
}
