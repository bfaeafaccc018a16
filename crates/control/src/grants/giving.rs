//! Making and ending grants, and keeping them in step with tables and members.

use headrace_api::{
    Done, Env, Problem, Result, Timestamp, Uuid,
    access::Role,
    grant::{CreateGrant, Grant, Grantee, RevokeGrant},
    table::TableDefinition,
};

use super::{
    extent::{Extent, column_of, remark},
    stored::StoredGrant,
    subject_named,
};
use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry},
    identity::users,
    roles,
    store::{Db, Json, now},
};

/// For one table. Each of a reader's grants is weighed whenever a query is planned.
const MAX_GRANTS: u64 = 2000;

pub(super) struct Gift<'a> {
    pub table: &'a Entry,
    pub to: &'a Grantee,
    pub extent: Extent,
    pub expires_at: Option<Timestamp>,
    pub reason: &'a str,
}

#[derive(Default)]
struct Holder {
    user: Option<Uuid>,
    as_member: bool,
    workspace: Option<Uuid>,
    role: Option<Role>,
}

impl Holder {
    async fn named(db: &mut Db, here: Uuid, to: &Grantee) -> Result<Self> {
        match to {
            Grantee::User { user } => {
                let (user, _) = users::find(db, user).await?;
                let as_member = is_member(db, here, user).await?;
                Ok(Self { user: Some(user), as_member, ..Self::default() })
            }
            Grantee::Role { role, workspace } => {
                let workspace = match workspace {
                    Some(name) => workspace_named(db, name).await?,
                    None => here,
                };
                // The fix would list the roles of a workspace that is not the caller's.
                roles::require_known(db, workspace, &[*role]).await.map_err(|problem| {
                    Problem { fix: problem.fix.filter(|_| workspace == here), ..problem }
                        .field("role")
                })?;
                Ok(Self { workspace: Some(workspace), role: Some(*role), ..Self::default() })
            }
            Grantee::Workspace { workspace } => match workspace_named(db, workspace).await? {
                own if own == here => {
                    Err(Problem::invalid("This workspace's deployed nodes read all its tables.")
                        .fix("Name another workspace.")
                        .field("workspace"))
                }
                other => Ok(Self { workspace: Some(other), ..Self::default() }),
            },
        }
    }
}

async fn workspace_named(db: &mut Db, name: &str) -> Result<Uuid> {
    let found = sql!("SELECT id FROM workspaces WHERE name = $1", name.trim().to_lowercase());
    found.value(db).await?.ok_or_else(|| Problem::not_found("workspace", name).field("workspace"))
}

pub(super) async fn is_member(db: &mut Db, workspace: Uuid, user: Uuid) -> Result<bool> {
    let roles = sql!(
        "SELECT COUNT(*) FROM members WHERE workspace_id = $1 AND user_id = $2",
        workspace,
        user
    );
    Ok(roles.count(db).await? > 0)
}

/// Terms are checked outside the transaction, and hold only for the table as it was then.
pub(super) async fn require_unchanged(db: &mut Db, permit: &Permit, table: &Entry) -> Result<()> {
    let now = catalog::by_id(db, &permit.workspace, table.id).await?;
    if now.dropped_at.is_some() || now.definition != table.definition {
        let message = format!("`{}` has been changed or dropped meanwhile.", table.definition.name);
        return Err(Problem::conflict(message).fix("Look at it, and try again."));
    }
    Ok(())
}

impl Gift<'_> {
    pub async fn give(self, db: &mut Db, permit: &Permit) -> Result<Grant> {
        let (id, here, table) = (Uuid::now_v7(), permit.workspace.id, &self.table.definition);
        require_unchanged(db, permit, self.table).await?;
        let holder = Holder::named(db, here, self.to).await.map_err(|it| it.within("to"))?;
        let made = sql!("SELECT COUNT(*) FROM grants WHERE table_id = $1", self.table.id);
        if made.count(db).await? >= MAX_GRANTS {
            return Err(Problem::invalid(format!("A table has at most {MAX_GRANTS} grants."))
                .fix("Revoke expired ones, or grant to roles."));
        }
        sql!(
            "INSERT INTO grants (id, workspace_id, table_id, user_id, holder_workspace_id, role,
               as_member, extent, expires_at, reason, granted_by, granted_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            id,
            here,
            self.table.id,
            holder.user,
            holder.workspace,
            holder.role,
            holder.as_member,
            Json(&self.extent),
            self.expires_at,
            self.reason,
            permit.actor.name,
            now(),
        )
        .run(db)
        .await?;
        let grant = find(db, permit, id).await?.describe(table);
        record(db, permit, "grant.create", &grant).await.map(|()| grant)
    }
}

async fn find(db: &mut Db, permit: &Permit, id: Uuid) -> Result<StoredGrant> {
    let found = StoredGrant::lookup(db, permit.workspace.id, id).await?;
    found.ok_or_else(|| Problem::not_found("grant", id).fix("`headrace grant list` shows them."))
}

async fn record(db: &mut Db, permit: &Permit, action: &'static str, grant: &Grant) -> Result<()> {
    let detail = format!("to {}: {}", grant.to, grant.terms);
    permit.did(action, &grant.table).env(Env::Prod).detail(detail).record(db).await
}

pub async fn create(control: Control, permit: Permit, request: CreateGrant) -> Result<Grant> {
    let CreateGrant { table, to, terms, reason, .. } = request;
    let reason = remark("reason", &reason)?;
    let table = subject_named(&mut *control.store.read().await?, &permit, &table).await?;
    let extent = Extent::checked(&control, &permit, &table, &terms).await?;
    let mut db = control.store.write().await?;
    let gift = Gift { table: &table, to: &to, extent, expires_at: terms.expires_at, reason };
    let grant = gift.give(&mut db, &permit).await?;
    db.commit().await.map(|()| grant)
}

pub async fn revoke(control: Control, permit: Permit, request: RevokeGrant) -> Result<Done> {
    let mut db = control.store.write().await?;
    let grant = find(&mut db, &permit, request.grant).await?;
    end(&mut db, &permit, &grant).await?;
    db.commit().await.map(|()| Done {})
}

async fn end(db: &mut Db, permit: &Permit, grant: &StoredGrant) -> Result<()> {
    let table = catalog::by_id(db, &permit.workspace, grant.table).await?;
    sql!("DELETE FROM grants WHERE id = $1", grant.id).run(db).await?;
    record(db, permit, "grant.revoke", &grant.describe(&table.definition)).await
}

/// Ends the grants and the requests of a member who is removed.
pub(crate) async fn end_all_of(db: &mut Db, permit: &Permit, user: Uuid) -> Result<()> {
    let here = permit.workspace.id;
    let own = sql!("SELECT id FROM grants WHERE workspace_id = $1 AND user_id = $2", here, user);
    for id in own.column(db).await? {
        let grant = find(db, permit, id).await?;
        end(db, permit, &grant).await?;
    }
    sql!(
        "UPDATE grant_requests SET state = 'withdrawn', decided_by = $3, decided_at = $4
         WHERE workspace_id = $1 AND user_id = $2 AND state = 'pending'",
        here,
        user,
        permit.actor.name,
        now(),
    )
    .run(db)
    .await
    .map(drop)
}

/// Refuses a definition that drops or retypes a column by which a grant filters rows.
pub(crate) async fn check_change(
    db: &mut Db,
    table: &Entry,
    after: &TableDefinition,
) -> Result<()> {
    if table.env == Env::Dev {
        return Ok(());
    }
    for grant in StoredGrant::on(db, table.id).await?.iter().filter(|it| !it.is_expired()) {
        let mut used = grant.extent.filtered_columns().filter_map(|id| {
            let before = column_of(&table.definition, id)?;
            let stays = column_of(after, id).is_some_and(|it| it.column_type == before.column_type);
            (!stays).then_some(&before.name)
        });
        if let Some(column) = used.next() {
            return Err(Problem::conflict(format!(
                "A grant on `{}` filters rows by `{column}`, which can't be dropped or retyped.",
                table.definition.name
            ))
            .fix(format!("Have an admin revoke the grant first: it is {}.", grant.id)));
        }
    }
    Ok(())
}
