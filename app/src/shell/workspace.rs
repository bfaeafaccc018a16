//! The frame of a workspace's pages.

use headrace_api::{
    Env, Problem,
    operations::CountFailures,
    workspace::{GetWorkspace, Workspace},
};
use leptos::prelude::*;
use leptos_router::{components::Outlet, hooks::use_location};

use super::{
    Doorway,
    frame::{Frame, Place, Section, decoded},
    switcher::WorkspaceSwitcher,
    use_session,
};
use crate::{
    client::{refuse_page, use_load_if, use_watch},
    pages::streams::Trouble,
    ui::{
        Glyph, Icon, LinkButton, ProblemBox, Skeleton, WorkspaceContext, use_param, use_workspace,
    },
};

const SECTIONS: [(&str, Glyph, &str); 11] = [
    ("Overview", Glyph::Home, ""),
    ("Studio", Glyph::Workflow, "studio"),
    ("Sync", Glyph::Stream, "streams"),
    ("Runs", Glyph::Runs, "runs"),
    ("Query", Glyph::Query, "query"),
    ("Catalog", Glyph::Table, "catalog"),
    ("Data sources", Glyph::Database, "sources"),
    ("Files", Glyph::File, "files"),
    ("Deployments", Glyph::Deploy, "deployments"),
    ("Access", Glyph::Shield, "access"),
    ("Settings", Glyph::Settings, "settings"),
];

#[component]
pub fn WorkspaceLayout() -> impl IntoView {
    let (name, env) = (use_param("workspace"), use_param("env"));
    let workspaces = use_session().workspaces;
    let is_named = move |workspace: &Workspace| workspace.name.eq_ignore_ascii_case(&name.read());
    let listed = Memo::new(move |_| workspaces.get()?.into_iter().find(is_named));
    // One that isn't listed is either new, or the server says why it can't be opened.
    let unlisted = use_load_if(move || {
        listed.read().is_none().then(|| GetWorkspace { workspace: name.get() })
    });
    let found = Memo::new(move |_| listed.get().or_else(|| unlisted.get().filter(is_named)));
    // Pages take these as constant, so they are made anew when one changes.
    let scope = Memo::new(move |_| match found.get() {
        Some(Workspace { name, roles, permissions, .. }) => {
            Some(env.read().parse::<Env>().map(|env| (env, name, roles, permissions)))
        }
        None => unlisted.problem().map(Err),
    });
    move || match (scope.get(), found.get_untracked()) {
        (Some(Ok((env, ..))), Some(first)) => {
            let latest = Signal::derive(move || {
                found.get().filter(|now| now.name == first.name).unwrap_or_else(|| first.clone())
            });
            provide_context(WorkspaceContext::new(latest, env));
            view! { <WorkspaceFrame /> }.into_any()
        }
        (Some(Err(problem)), _) => view! { <Refused problem /> }.into_any(),
        _ => view! { <Skeleton /> }.into_any(),
    }
}

#[component]
fn Refused(problem: Problem) -> impl IntoView {
    refuse_page(problem.kind);
    view! {
        <Doorway title="Can't open this workspace" description="Its admins decide who is a member.">
            <ProblemBox problem=Some(problem) />
            <LinkButton href="/">"Go to your workspaces"</LinkButton>
        </Doorway>
    }
}

#[component]
fn WorkspaceFrame() -> impl IntoView {
    let workspace = use_workspace();
    let request = move || CountFailures { workspace: workspace.name(), env: workspace.env() };
    let failed = use_watch(move || Some(request()), |_| false);
    let trouble = Trouble::provide();
    let section = |(label, glyph, path)| {
        let failures = Signal::derive(move || match path {
            "runs" => failed.get().unwrap_or(0),
            "streams" => trouble.count(),
            _ => 0,
        });
        Section { label, glyph, href: workspace.href(path), failures }
    };
    let sections = SECTIONS.map(section).to_vec();
    let path = use_location().pathname;
    let place = Memo::new(move |_| place_of(page_of(&path.read())));
    let switches = || {
        view! {
            <WorkspaceSwitcher />
            <EnvSwitch />
        }
    };
    view! {
        <Frame sections place scope=(workspace.name(), workspace.env()) switches>
            <Outlet />
        </Frame>
    }
}

/// What follows `/w/:workspace/:env/`.
fn page_of(path: &str) -> &str {
    path.splitn(5, '/').nth(4).unwrap_or_default()
}

fn place_of(page: &str) -> Place {
    let (section, object) = match page.split_once('/').unwrap_or((page, "")) {
        ("new-table", _) => ("catalog", "New table".into()),
        ("new-source", _) => ("sources", "New data source".into()),
        ("new-stream", _) => ("streams", "New stream".into()),
        ("new-sync", _) => ("streams", "New sync".into()),
        ("streams", rest) => ("streams", decoded(rest.strip_suffix("/edit").unwrap_or(rest))),
        ("settings", "members") => ("settings", "Members".into()),
        ("settings", "usage") => ("settings", "Usage".into()),
        ("settings", "roles") => ("settings", "Roles".into()),
        ("settings", "reach") => ("settings", "Reach".into()),
        ("access", "grants") => ("access", "Grants".into()),
        ("access", "masks") => ("access", "Masks".into()),
        ("settings", "audit") => ("settings", "Audit log".into()),
        ("settings", "alerts") => ("settings", "Alerts".into()),
        ("runs" | "instances", id) if !id.is_empty() => ("runs", "Run".into()),
        ("grid", "") => ("runs", "Grid".into()),
        ("grid", workflow) => ("runs", format!("Grid of {}", decoded(workflow))),
        ("backfills", "") => ("runs", "Backfills".into()),
        ("backfills", _) => ("runs", "Backfill".into()),
        ("deployments", id) if !id.is_empty() => ("deployments", "Deployment".into()),
        (section, name) => (section, decoded(name)),
    };
    let found = SECTIONS.iter().find(|(_, _, path)| *path == section).unwrap_or(&SECTIONS[0]);
    Place { section: found.0, object: Some(object).filter(|object| !object.is_empty()) }
}

#[component]
fn EnvSwitch() -> impl IntoView {
    let workspace = use_workspace();
    let path = use_location().pathname;
    let link = move |env: Env, label: &'static str| {
        let href = move || {
            let path = path.read();
            // These belong to one environment.
            let page = match page_of(&path).split_once('/') {
                Some(("runs" | "instances", _)) => "runs",
                Some(("backfills", _)) => "backfills",
                _ => page_of(&path),
            };
            workspace.href_in(env, page)
        };
        view! {
            <a
                href=href
                data-env=env.as_str()
                aria-label=label
                aria-current=(env == workspace.env()).then_some("true")
            >
                {(env == Env::Prod).then(|| view! { <Icon glyph=Glyph::Lock /> })}
                {env.as_str()}
                {(env == Env::Prod).then(|| view! { <span>"uction"</span> })}
            </a>
        }
    };
    view! {
        <nav class="env-switch" aria-label="Environment">
            {link(Env::Dev, "Development")}
            {link(Env::Prod, "Production")}
        </nav>
    }
}
