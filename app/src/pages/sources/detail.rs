//! One data source: its two connections, and what uses it.

use headrace_api::{
    Env,
    access::{Activity::WriteData, Permission::Manage},
    connector::Connector,
    source::{
        Check, Connection, GetSource, ListSourceDependents, SavedConnection, Source, TestSource,
    },
};
use leptos::prelude::*;

use super::{
    checks::Checks,
    dialogs::{ConnectionDialog, DeleteDialog},
    env_title,
    kind::Kind,
};
use crate::{
    client::{Loader, use_action, use_load},
    ui::{
        Button, Card, Dependents, Empty, Glyph, GroupField, Loaded, PageHeader, ProblemBox,
        RelativeTime, settings_in_words, use_connectors, use_param, use_workspace,
    },
};

#[component]
pub fn SourcePage() -> impl IntoView {
    let (workspace, name) = (use_workspace(), use_param("source"));
    let loader = use_load(move || GetSource { workspace: workspace.name(), source: name.get() });
    let dependents =
        use_load(move || ListSourceDependents { workspace: workspace.name(), source: name.get() });
    let connectors = use_connectors();
    let described = move |source: &Source| {
        let (source, connectors) = (source.clone(), connectors.get().unwrap_or_default());
        let card = |env| {
            view! { <ConnectionCard source=source.clone() env loader connectors=connectors.clone() /> }
        };
        let cards = (card(Env::Dev), card(Env::Prod));
        view! {
            <Header kind=Kind::of_source(&source, &connectors) source />
            <div class="connections">{cards}</div>
        }
    };
    view! {
        <div class="page">
            <Loaded of=loader let:source>
                {move || described(&source)}
                <Card title="Used by">
                    <div class="used-by">
                        <Loaded of=dependents let:list>
                            <Dependents list />
                        </Loaded>
                    </div>
                </Card>
            </Loaded>
        </div>
    }
    .into_any()
}

#[component]
fn Header(kind: Kind, source: Source) -> impl IntoView {
    let deleting = RwSignal::new(false);
    view! {
        <PageHeader title=source.name.clone() description=format!("{} data source", kind.label())>
            <Button icon=Glyph::Trash needs=Manage on:click=move |_| deleting.set(true)>
                "Delete"
            </Button>
        </PageHeader>
        <Show when=move || deleting.get()>
            <DeleteDialog source=source.clone() on_close=move || deleting.set(false) />
        </Show>
    }
}

#[component]
fn ConnectionCard(
    source: Source,
    env: Env,
    loader: Loader<Source>,
    connectors: Vec<Connector>,
) -> impl IntoView {
    let editing = RwSignal::new(false);
    let edit = move |_| editing.set(true);
    let card = match source.in_env(env).cloned() {
        Some(saved) => {
            let (name, kind) = (source.name.clone(), Kind::of_source(&source, &connectors));
            let actions = move || {
                view! {
                    <Button icon=Glyph::Edit small=true needs=Manage on:click=edit>
                        "Edit"
                    </Button>
                }
            };
            view! {
                <Card title=env_title(env) actions>
                    <div class="card-body stack">
                        <Facts saved kind />
                        <SavedTest source=name env />
                    </div>
                </Card>
            }
            .into_any()
        }
        None => view! {
            <Card title=env_title(env)>
                <Empty icon=Glyph::Plug title=format!("No connection for {}", env.label())>
                    <Button icon=Glyph::Plus needs=Manage on:click=edit>
                        "Add connection"
                    </Button>
                </Empty>
            </Card>
        }
        .into_any(),
    };
    view! {
        {card}
        <Show when=move || editing.get()>
            <ConnectionDialog
                source=source.clone()
                env
                loader
                connectors=connectors.clone()
                on_close=move || editing.set(false)
            />
        </Show>
    }
}

#[component]
fn Facts(saved: SavedConnection, kind: Kind) -> impl IntoView {
    let mut facts = match (&saved.connection, kind) {
        (Connection::Connector(it), Kind::Connector(connector)) => {
            settings_in_words(&connector.connection, &it.settings)
        }
        _ => Vec::new(),
    };
    let tunnel = saved.connection.tunnel().cloned();
    let built_in = match saved.connection {
        Connection::Mysql(server) | Connection::Postgres(server) => vec![
            ("Host", server.host),
            ("Port", server.port.to_string()),
            ("Database", server.database),
            ("User", server.user),
            ("TLS mode", server.tls.to_string()),
        ],
        Connection::S3(s3) => vec![
            ("Endpoint", s3.endpoint),
            ("Region", s3.region),
            ("Bucket", s3.bucket),
            ("Folder", s3.prefix),
            ("Access key", s3.access_key_id),
        ],
        Connection::HttpFile(http) => vec![("Base URL", http.base_url), ("User", http.user)],
        Connection::Connector(_) => Vec::new(),
    };
    facts.extend(built_in.into_iter().map(|(label, value)| (label.to_owned(), value)));
    if let Some(tunnel) = tunnel {
        let pinned = if tunnel.host_key.is_empty() { "Not pinned yet" } else { &tunnel.host_key };
        facts.extend([("Tunnel".into(), tunnel.to_string()), ("Host key".into(), pinned.into())]);
    }
    facts.retain(|(_, value)| !value.is_empty());
    let fact = |(label, value): (String, String)| {
        view! {
            <dt>{label}</dt>
            <dd>
                <code>{value}</code>
            </dd>
        }
    };
    view! {
        <dl class="connection-facts">
            {facts.into_iter().map(fact).collect_view()} <dt>"Secrets"</dt>
            <dd>{if saved.has_credentials { "Saved, encrypted" } else { "None" }}</dd>
            <dt>"Changed"</dt> <dd>
                <RelativeTime at=saved.updated_at />
            </dd>
        </dl>
    }
}

#[component]
fn SavedTest(source: String, env: Env) -> impl IntoView {
    let (workspace, group) = (use_workspace(), RwSignal::new(None));
    let checks = RwSignal::new(Vec::<Check>::new());
    let test = use_action::<TestSource>(move |found| checks.set(found));
    let start = move |_| {
        checks.set(Vec::new());
        let (source, group) = (source.clone(), group.get());
        test.send(TestSource { workspace: workspace.name(), env, source, group });
    };
    let problem = Signal::derive(move || {
        test.problem().get().or_else(|| checks.get().into_iter().find_map(|check| check.problem))
    });
    view! {
        <GroupField value=group.into() label="Test from" />
        <div>
            <Button
                icon=Glyph::Plug
                needs=WriteData.permission(env)
                busy=test.pending()
                on:click=start
            >
                "Test connection"
            </Button>
        </div>
        <Checks checks />
        <ProblemBox problem />
    }
}
