//! Grants as they are stored, and who holds which.

use headrace_api::{
    Result, Timestamp, Uuid,
    access::Role,
    grant::{Grant, Grantee},
    table::TableDefinition,
};

use super::extent::Extent;
use crate::{
    access::Permit,
    catalog::Entry,
    store::{Db, Row, Statement, now},
};

/// Selects what [`StoredGrant::from_row`] reads.
const GRANTS: &str = "
    SELECT g.*, owner.name AS owner_name, holder.name AS holder_name, users.name AS user_name
    FROM grants g JOIN workspaces owner ON owner.id = g.workspace_id
    LEFT JOIN workspaces holder ON holder.id = g.holder_workspace_id
    LEFT JOIN users ON users.id = g.user_id";

/// A SQL condition on `g`, whose four parameters [`held`] binds: it is the permit's, and in force.
const HELD: &str = "(g.expires_at IS NULL OR g.expires_at > $4) AND (
    (g.user_id = $1 AND (g.as_member = 0 OR EXISTS
      (SELECT 1 FROM members m WHERE m.workspace_id = g.workspace_id AND m.user_id = $1)))
    OR (g.role = 'admin' AND $2 = 1)
    OR EXISTS (SELECT 1 FROM members m
      WHERE m.workspace_id = g.holder_workspace_id AND m.user_id = $1 AND m.role = g.role)
    OR (g.role IS NULL AND g.holder_workspace_id = $3))";

fn held(statement: Statement, permit: &Permit) -> Statement {
    let nodes_of = permit.is_workspace().then_some(permit.workspace.id);
    // What a person is granted is not for the scripts that they run.
    let user = if permit.script.is_some() { Uuid::nil() } else { permit.actor.id };
    statement.bind(&user).bind(&permit.actor.admin).bind(&nodes_of).bind(&now())
}

#[derive(Debug, Clone)]
pub(super) struct StoredGrant {
    pub id: Uuid,
    pub workspace: Uuid,
    pub workspace_name: String,
    pub table: Uuid,
    pub to: Grantee,
    pub holder_workspace: Option<Uuid>,
    pub extent: Extent,
    expires_at: Option<Timestamp>,
    reason: String,
    granted_by: String,
    granted_at: Timestamp,
}

impl StoredGrant {
    fn from_row(row: &Row) -> Result<Self> {
        let (workspace, holder_workspace) =
            (row.get("workspace_id")?, row.get("holder_workspace_id")?);
        let to = match (row.get::<Option<String>>("user_name")?, row.get::<Option<Role>>("role")?) {
            (Some(user), _) => Grantee::User { user },
            (_, Some(role)) if holder_workspace == Some(workspace) => {
                Grantee::Role { role, workspace: None }
            }
            (_, Some(role)) => Grantee::Role { role, workspace: row.get("holder_name")? },
            _ => Grantee::Workspace { workspace: row.get("holder_name")? },
        };
        Ok(Self {
            id: row.get("id")?,
            workspace,
            workspace_name: row.get("owner_name")?,
            table: row.get("table_id")?,
            to,
            holder_workspace,
            extent: row.json("extent")?,
            expires_at: row.get("expires_at")?,
            reason: row.get("reason")?,
            granted_by: row.get("granted_by")?,
            granted_at: row.get("granted_at")?,
        })
    }

    pub async fn lookup(db: &mut Db, workspace: Uuid, id: Uuid) -> Result<Option<Self>> {
        let found = sql!("{GRANTS} WHERE g.workspace_id = $1 AND g.id = $2", workspace, id);
        found.first(db, Self::from_row).await
    }

    /// Those on a workspace's tables, expired ones too. Like all lists here, oldest first.
    pub async fn in_workspace(db: &mut Db, workspace: Uuid) -> Result<Vec<Self>> {
        let found = sql!("{GRANTS} WHERE g.workspace_id = $1 ORDER BY g.id", workspace);
        found.all(db, Self::from_row).await
    }

    pub async fn on(db: &mut Db, subject: Uuid) -> Result<Vec<Self>> {
        sql!("{GRANTS} WHERE g.table_id = $1 ORDER BY g.id", subject).all(db, Self::from_row).await
    }

    /// Those on any workspace's tables.
    pub async fn held_by(db: &mut Db, permit: &Permit) -> Result<Vec<Self>> {
        held(sql!("{GRANTS} WHERE {HELD} ORDER BY g.id"), permit).all(db, Self::from_row).await
    }

    pub async fn held_on(db: &mut Db, permit: &Permit, subject: Uuid) -> Result<Vec<Self>> {
        let found = sql!("{GRANTS} WHERE {HELD} AND g.table_id = $5 ORDER BY g.id");
        held(found, permit).bind(&subject).all(db, Self::from_row).await
    }

    pub fn is_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= now())
    }

    pub fn describe(&self, table: &TableDefinition) -> Grant {
        Grant {
            id: self.id,
            workspace: self.workspace_name.clone(),
            table: table.name.clone(),
            to: self.to.clone(),
            terms: self.extent.terms(table, self.expires_at),
            expired: self.is_expired(),
            reason: self.reason.clone(),
            granted_by: self.granted_by.clone(),
            granted_at: self.granted_at,
        }
    }
}

/// Whether the member holds a grant that they would use from this workspace: one on its tables, one
/// to its roles, or one that they hold as an outsider.
pub(crate) async fn holds_any(db: &mut Db, permit: &Permit) -> Result<bool> {
    let found = sql!(
        "SELECT g.id FROM grants g WHERE {HELD} AND (g.workspace_id = $5
           OR g.holder_workspace_id = $5 OR (g.user_id = $1 AND g.as_member = 0)) LIMIT 1"
    );
    Ok(held(found, permit).bind(&permit.workspace.id).value::<Uuid>(db).await?.is_some())
}

/// The table on which its grants and its restriction hang.
pub(super) async fn subject(db: &mut Db, table: &Entry) -> Result<Uuid> {
    let Some(captured) = &table.captured else { return Ok(table.id) };
    let state = sql!("SELECT state_id FROM captures WHERE id = $1", captured.id);
    Ok(state.value(db).await?.unwrap_or(table.id))
}

pub(super) async fn is_restricted(db: &mut Db, subject: Uuid) -> Result<bool> {
    let found = sql!("SELECT COUNT(*) FROM restricted_tables WHERE table_id = $1", subject);
    Ok(found.count(db).await? > 0)
}
