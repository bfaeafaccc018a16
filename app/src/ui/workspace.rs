//! The workspace and environment that the URL names.

use headrace_api::{
    Env, Result,
    access::{Activity, Permission},
    connector::{Connector, ListConnectors},
    endpoint::path_segment,
    workspace::Workspace,
};
use leptos::prelude::*;

use crate::client::{Loader, use_load};

/// A page is made anew when the workspace or the environment changes, so both are constant in it.
#[derive(Clone, Copy)]
pub struct WorkspaceContext {
    workspace: Signal<Workspace>,
    env: Env,
}

/// For any component under `/w/:workspace/:env`. Call it while the component is made.
pub fn use_workspace() -> WorkspaceContext {
    expect_context()
}

/// A page of any workspace. `path` is as in [`WorkspaceContext::href`].
pub fn workspace_href(workspace: &str, env: Env, path: &str) -> String {
    let slash = if path.is_empty() { "" } else { "/" };
    format!("/w/{}/{env}{slash}{path}", path_segment(workspace))
}

impl WorkspaceContext {
    pub fn new(workspace: Signal<Workspace>, env: Env) -> Self {
        Self { workspace, env }
    }

    pub fn name(self) -> String {
        self.workspace.with_untracked(|workspace| workspace.name.clone())
    }

    pub fn env(self) -> Env {
        self.env
    }

    /// Its settings as they are now, without subscribing to them.
    pub fn get(self) -> Workspace {
        self.workspace.get_untracked()
    }

    /// Refuses, naming the roles that would do, unless the user has this permission.
    pub fn check(self, permission: Permission) -> Result<()> {
        self.workspace.with_untracked(|workspace| permission.check(&workspace.permissions))
    }

    pub fn may(self, permission: Permission) -> bool {
        self.check(permission).is_ok()
    }

    /// The permission that an activity takes in this environment.
    pub fn permission(self, activity: Activity) -> Permission {
        activity.permission(self.env)
    }

    /// A page here, such as `runs?state=failed`. `path` is not escaped.
    pub fn href(self, path: &str) -> String {
        self.href_in(self.env, path)
    }

    pub fn href_in(self, env: Env, path: &str) -> String {
        workspace_href(&self.name(), env, path)
    }

    /// An object's page, such as `href_to("studio", workflow)`. `name` is escaped.
    pub fn href_to(self, section: &str, name: impl ToString) -> String {
        self.href(&format!("{section}/{}", path_segment(&name.to_string())))
    }
}

pub fn use_connectors() -> Loader<Vec<Connector>> {
    let workspace = use_workspace();
    use_load(move || ListConnectors { workspace: workspace.name() })
}
