//! Workspaces, their two environments and their members.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Timestamp,
    access::{
        Access::{Member, SignedIn},
        Permission::{self, Manage, View},
        Role,
    },
    user::UserKind,
    words::keywords,
};

keywords! {
    #[derive(Default)]
    Env as "an environment" {
        #[default]
        Dev = "dev",
        Prod = "prod",
    }
}

impl Env {
    pub fn label(self) -> &'static str {
        match self {
            Self::Dev => "development",
            Self::Prod => "production",
        }
    }

    /// What SQL calls this environment of a workspace: `shop_dev` or `shop`.
    pub fn schema(self, workspace: &str) -> String {
        match self {
            Self::Dev => format!("{workspace}_dev"),
            Self::Prod => workspace.to_owned(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workspace {
    pub name: String,
    pub description: String,
    /// An IANA name, such as `Asia/Shanghai`.
    pub timezone: String,
    /// Yesterday in that zone, as `yyyymmdd`: the default of `${bizdate}`.
    pub bizdate: String,
    /// Whether each deployment needs a second person's approval.
    pub require_approval: bool,
    /// For how many days runs and their logs are kept after they end.
    pub keep_runs_days: u32,
    /// The caller's roles.
    pub roles: Vec<Role>,
    /// What those roles, and the caller's grants, allow.
    #[serde(default)]
    pub permissions: Vec<Permission>,
    /// Whether this is the sample workspace.
    pub sample: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Membership {
    pub user: String,
    pub kind: UserKind,
    pub disabled: bool,
    pub roles: Vec<Role>,
    /// Those of the roles that a group at the identity provider gives.
    #[serde(default)]
    pub by_group: Vec<Role>,
}

keywords! {
    DependentKind as "a kind of object" {
        Node = "node",
        Workflow = "workflow",
        Table = "table",
        Source = "source",
        Stream = "stream",
        Run = "run",
        Member = "member",
    }
}

/// Something that an edit or a deletion would affect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dependent {
    pub kind: DependentKind,
    pub name: String,
    /// The workflow that holds it, for a node.
    pub workflow: Option<String>,
    /// How it depends or what it holds, such as "writes this table" or "1,200 rows in production".
    pub detail: String,
}

impl std::fmt::Display for Dependent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} `{}`", self.kind, self.name)?;
        if let Some(workflow) = &self.workflow {
            write!(f, " of `{workflow}`")?;
        }
        write!(f, " ({})", self.detail)
    }
}

endpoints! {
    /// Lists the caller's workspaces.
    Get "/workspaces" for SignedIn;
    ListWorkspaces {} -> Vec<Workspace>;

    /// Creates a workspace with both environments, and makes the caller its admin.
    Post "/workspaces" for SignedIn;
    CreateWorkspace {
        name: String,
        #[serde(default)]
        description: String,
        /// UTC unless given.
        timezone: Option<String>,
    } -> Workspace;

    /// Creates a workspace with tables, a data source and a workflow that runs on generated data.
    Post "/sample-workspace" for SignedIn;
    CreateSampleWorkspace { timezone: Option<String> } -> Workspace;

    /// Describes a workspace.
    Get "/workspaces/{workspace}" for Member(View);
    GetWorkspace { workspace: String } -> Workspace;

    /// Changes the settings given.
    Put "/workspaces/{workspace}" for Member(Manage);
    UpdateWorkspace {
        workspace: String,
        description: Option<String>,
        timezone: Option<String>,
        require_approval: Option<bool>,
        keep_runs_days: Option<u32>,
    } -> Workspace;

    /// Lists all that the workspace holds.
    Get "/workspaces/{workspace}/dependents" for Member(Manage);
    ListWorkspaceDependents { workspace: String } -> Vec<Dependent>;

    /// Deletes a workspace with all its data, for good.
    Delete "/workspaces/{workspace}" for Member(Manage);
    DeleteWorkspace {
        workspace: String,
        /// Without this, the reply only lists what would go.
        #[serde(default)]
        confirm: bool,
    } -> Done;

    /// Lists the members.
    Get "/workspaces/{workspace}/members" for Member(View);
    ListMembers { workspace: String } -> Vec<Membership>;

    /// Gives a user these roles, besides any that they have.
    Post "/workspaces/{workspace}/members" for Member(Manage);
    AddMember { workspace: String, user: String, roles: Vec<Role> } -> Membership;

    /// Replaces a user's roles.
    Put "/workspaces/{workspace}/members/{user}" for Member(Manage);
    SetMember { workspace: String, user: String, roles: Vec<Role> } -> Membership;

    /// Takes a user out of the workspace.
    Delete "/workspaces/{workspace}/members/{user}" for Member(Manage);
    RemoveMember { workspace: String, user: String } -> Done;
}
