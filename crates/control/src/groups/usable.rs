//! Which groups a workspace may run in.

use headrace_api::{Problem, Result, Uuid, group::DEFAULT_GROUP};

use crate::store::Db;

pub(crate) struct Usable(Vec<String>);

impl Usable {
    pub async fn load(db: &mut Db, workspace: Uuid) -> Result<Self> {
        let names = sql!(
            "SELECT name FROM resource_groups WHERE for_all = 1
             OR name IN (SELECT group_name FROM group_workspaces WHERE workspace_id = $1)",
            workspace
        );
        names.column(db).await.map(Self)
    }

    pub fn has(&self, group: &str) -> bool {
        self.0.iter().any(|name| name == group)
    }

    /// It doesn't tell a group that is missing from one that is others'.
    pub fn require(&self, group: &str) -> Result<()> {
        if self.has(group) {
            return Ok(());
        }
        Err(Problem::invalid(format!("This workspace has no resource group `{group}`."))
            .fix("Choose another, or have an admin of Headrace open that one to this workspace.")
            .suggest(group, self.0.iter().map(String::as_str))
            .field("group"))
    }
}

pub(crate) async fn require_usable(db: &mut Db, workspace: Uuid, group: &str) -> Result<()> {
    if group == DEFAULT_GROUP {
        return Ok(());
    }
    Usable::load(db, workspace).await?.require(group)
}
