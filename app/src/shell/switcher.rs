//! Going to another workspace.

use headrace_api::{access::Role, workspace::Workspace};
use leptos::{ev::KeyboardEvent, prelude::*};

use super::use_session;
use crate::ui::{Glyph, Icon, Menu, MenuLink, TextInput, use_go, use_workspace, workspace_href};

const RECENT_KEY: &str = "headrace.recent-workspaces";
const RECENT_KEPT: usize = 10;

/// Such as "developer, operator".
pub fn role_names(roles: &[Role]) -> String {
    roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", ")
}

/// Notes a visit in this browser, and returns the names visited, latest first.
fn visit(name: &str) -> Option<Vec<String>> {
    let storage = window().local_storage().ok()??;
    let saved = storage.get_item(RECENT_KEY).ok()?.unwrap_or_default();
    let others = saved.split_whitespace().filter(|other| *other != name);
    let recent: Vec<_> =
        [name].into_iter().chain(others).take(RECENT_KEPT).map(Into::into).collect();
    storage.set_item(RECENT_KEY, &recent.join(" ")).ok()?;
    Some(recent)
}

#[component]
pub(super) fn WorkspaceSwitcher() -> impl IntoView {
    let (current, workspaces, go) = (use_workspace(), use_session().workspaces, use_go());
    let search = RwSignal::new(String::new());
    let recent = RwSignal::new(Vec::<String>::new());
    Effect::new(move || recent.set(visit(&current.name()).unwrap_or_default()));
    let matches = Memo::new(move |_| {
        let search = search.read().trim().to_lowercase();
        let mut found = workspaces.get().unwrap_or_default();
        found.retain(|workspace| workspace.name.to_lowercase().contains(&search));
        found.sort_by_key(|workspace| {
            recent.read().iter().position(|name| *name == workspace.name).unwrap_or(RECENT_KEPT)
        });
        found
    });
    let href = move |workspace: &Workspace| workspace_href(&workspace.name, current.env(), "");
    let open_first = move |event: KeyboardEvent| {
        if let ("Enter", Some(first)) = (event.key().as_str(), matches.get().first()) {
            go.run(href(first));
        }
    };
    let item = move |workspace: Workspace| {
        let here = workspace.name == current.name();
        view! {
            <MenuLink href=href(&workspace)>
                <span class="truncate">{workspace.name}</span>
                <span class="menu-note">{role_names(&workspace.roles)}</span>
                {here.then(|| view! { <Icon glyph=Glyph::Check /> })}
            </MenuLink>
        }
    };
    let trigger = move || {
        view! {
            <span class="truncate">{current.name()}</span>
            <Icon glyph=Glyph::UpDown />
        }
    };
    view! {
        <Menu label=format!("Workspace: {}", current.name()) class="button ghost switcher" trigger>
            <TextInput
                value=search
                placeholder="Find a workspace…"
                attr:aria-label="Find a workspace"
                on:keydown=open_first
            />
            {move || matches.get().into_iter().map(item).collect_view()}
            <Show when=move || matches.read().is_empty()>
                <p class="menu-heading">"No workspace matches."</p>
            </Show>
            <hr />
            <MenuLink href="/" icon=Glyph::Tidy>
                "All workspaces"
            </MenuLink>
        </Menu>
    }
    .into_any()
}
