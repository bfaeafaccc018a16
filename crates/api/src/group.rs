//! Resource groups: where jobs run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Uuid,
    access::{
        Access::{InstallationAdmin, Member},
        Permission::View,
    },
    account::{ApiToken, NewApiToken},
    words::joined,
    worker::Worker,
};

/// The servers' own runners, and the workers that join them. Every workspace may use it.
pub const DEFAULT_GROUP: &str = "default";

/// The group that a setting means. Names are kept in lower case.
pub fn chosen(setting: Option<&str>) -> String {
    let named = setting.map(str::trim).filter(|name| !name.is_empty());
    named.unwrap_or(DEFAULT_GROUP).to_lowercase()
}

/// How busy a group is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Load {
    /// Those that take jobs, not counting servers.
    pub workers: u64,
    /// Theirs, and in `default` the servers' too.
    pub slots: u64,
    pub busy_slots: u64,
    /// Jobs of all kinds, streams too.
    pub running: u64,
    pub queued: u64,
}

/// A group as the members of a workspace that may use it see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupSummary {
    pub name: String,
    pub description: String,
    pub load: Load,
    /// Whether one of its workers runs shell and Python nodes.
    pub runs_scripts: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Group {
    #[serde(flatten)]
    pub summary: GroupSummary,
    /// Those that may use it. Null stands for all, later ones too.
    pub workspaces: Option<Vec<String>>,
    pub workers: Vec<Worker>,
}

impl Group {
    /// The workspaces that may use it, in words.
    pub fn users(&self) -> String {
        match self.workspaces.as_deref() {
            None => "all workspaces".into(),
            Some([]) => "no workspace".into(),
            Some(names) => joined(names, "and"),
        }
    }
}

endpoints! {
    /// Lists the resource groups that a workspace may use.
    Get "/workspaces/{workspace}/groups" for Member(View);
    ListUsableGroups { workspace: String } -> Vec<GroupSummary>;

    /// Lists every resource group with its workers and its queue. Watch it to follow them.
    Get "/groups" for InstallationAdmin;
    ListGroups {} -> Vec<Group>;

    /// Describes a resource group.
    Get "/groups/{group}" for InstallationAdmin;
    GetGroup { group: String } -> Group;

    /// Creates a resource group.
    Post "/groups" for InstallationAdmin;
    CreateGroup {
        name: String,
        #[serde(default)]
        description: String,
        /// Those that may use it: none unless given. Null stands for all, later ones too.
        #[serde(default = "none_yet")]
        workspaces: Option<Vec<String>>,
    } -> Group;

    /// Replaces a group's description and workspaces.
    Put "/groups/{group}" for InstallationAdmin;
    UpdateGroup {
        group: String,
        #[serde(default)]
        description: String,
        /// As in a new group. One that is taken off starts no more jobs there, and its streams stop.
        #[serde(default = "none_yet")]
        workspaces: Option<Vec<String>>,
    } -> Group;

    /// Deletes a group that nothing runs in, with its tokens.
    Delete "/groups/{group}" for InstallationAdmin;
    DeleteGroup { group: String } -> Done;

    /// Lists a group's tokens. One is used when a worker joins with it.
    Get "/groups/{group}/tokens" for InstallationAdmin;
    ListGroupTokens { group: String } -> Vec<ApiToken>;

    /// Creates a token with which any number of workers join a group.
    Post "/groups/{group}/tokens" for InstallationAdmin;
    CreateGroupToken { group: String, name: String } -> NewApiToken;

    /// Revokes a token. Its workers are dismissed at once, and their jobs are retried elsewhere.
    Delete "/groups/{group}/tokens/{token}" for InstallationAdmin;
    RevokeGroupToken { group: String, token: Uuid } -> Done;
}

fn none_yet() -> Option<Vec<String>> {
    Some(Vec::new())
}
