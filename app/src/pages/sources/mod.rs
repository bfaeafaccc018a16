//! Data sources, each with a connection per environment.

mod checks;
mod detail;
mod dialogs;
mod draft;
mod editor;
mod fields;
mod kind;
mod new;
mod tunnel;

pub use detail::SourcePage;
use headrace_api::{
    Env,
    access::Permission::Manage,
    connector::Connector,
    source::{ListSources, Source},
};
use leptos::prelude::*;
pub use new::NewSourcePage;

use self::kind::Kind;
use crate::{
    client::use_load,
    ui::{
        Badge, Empty, Glyph, Icon, LinkButton, Loaded, PageHeader, Tone, Variant, use_connectors,
        use_workspace,
    },
};

fn env_title(env: Env) -> &'static str {
    match env {
        Env::Dev => "Development",
        Env::Prod => "Production",
    }
}

#[component]
pub fn SourcesPage() -> impl IntoView {
    let workspace = use_workspace();
    let sources = use_load(move || ListSources { workspace: workspace.name() });
    let connectors = use_connectors();
    view! {
        <div class="page">
            <PageHeader
                title="Data sources"
                description="The systems that sync nodes and streams reach, each with a connection per environment."
            >
                <LinkButton
                    href=workspace.href("new-source")
                    variant=Variant::Primary
                    icon=Glyph::Plus
                    needs=Manage
                >
                    "New data source"
                </LinkButton>
            </PageHeader>
            <Loaded of=sources let:sources>
                <div class="card">
                    {move || {
                        let connectors = connectors.get().unwrap_or_default();
                        view! { <SourceTable sources=sources.clone() connectors /> }
                    }}
                </div>
            </Loaded>
        </div>
    }
    .into_any()
}

#[component]
fn SourceTable(sources: Vec<Source>, connectors: Vec<Connector>) -> impl IntoView {
    if sources.is_empty() {
        return view! {
            <Empty
                icon=Glyph::Database
                title="No data sources yet"
                description="Add a database, a bucket, a message queue or an API, and syncs can reach it."
            />
        }
        .into_any();
    }
    let workspace = use_workspace();
    let row = move |source: Source| {
        let address = |env| match source.in_env(env) {
            Some(saved) => view! { <code>{saved.connection.to_string()}</code> }.into_any(),
            None => view! { <Badge tone=Tone::Warn>"No connection"</Badge> }.into_any(),
        };
        let kind = Kind::of_source(&source, &connectors);
        view! {
            <tr>
                <td>
                    <div class="source-name">
                        <span class="tile">
                            <Icon glyph=kind.glyph() />
                        </span>
                        <div class="name">
                            <a class="row-link" href=workspace.href_to("sources", &source.name)>
                                {source.name.clone()}
                            </a>
                            <p class="caption">{kind.label().to_owned()}</p>
                        </div>
                    </div>
                </td>
                <td class="source-address wide-only">{address(Env::Dev)}</td>
                <td class="source-address wide-only">{address(Env::Prod)}</td>
            </tr>
        }
    };
    view! {
        <table class="list">
            <thead>
                <tr>
                    <th>"Name"</th>
                    <th class="wide-only">{env_title(Env::Dev)}</th>
                    <th class="wide-only">{env_title(Env::Prod)}</th>
                </tr>
            </thead>
            <tbody>{sources.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}
