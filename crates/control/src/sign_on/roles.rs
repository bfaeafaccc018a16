//! The roles that groups give. They are members' roles like any other, and are noted, so that
//! they alone are ever withdrawn.

use std::collections::BTreeSet;

use headrace_api::{Result, Uuid, access::Role};

use crate::{
    access::{Actor, Scope},
    audit::Event,
    jobs,
    store::{Db, Row},
};

/// A role in a workspace, or without one, being an admin of the installation.
type Given = (Option<Uuid>, Role);

fn given(row: &Row) -> Result<Given> {
    Ok((row.get("workspace_id")?, row.get("role")?))
}

async fn mapped(db: &mut Db, user: Uuid) -> Result<BTreeSet<Given>> {
    let mapped = sql!(
        "SELECT workspace_id, role FROM mapped_users
         JOIN group_mappings ON group_mappings.id = mapping_id WHERE user_id = $1",
        user
    );
    Ok(mapped.all(db, given).await?.into_iter().collect())
}

/// Gives what these groups give, and withdraws what only others gave. `by` is for the audit trail.
pub(super) async fn follow_groups(
    db: &mut Db,
    user: &Actor,
    groups: &BTreeSet<String>,
    by: &str,
) -> Result<()> {
    sql!("DELETE FROM mapped_users WHERE user_id = $1", user.id).run(db).await?;
    let mappings = sql!("SELECT id, group_name FROM group_mappings")
        .all(db, |row| Ok((row.get::<Uuid>("id")?, row.get::<String>("group_name")?)))
        .await?;
    for (mapping, _) in mappings.iter().filter(|(_, group)| groups.contains(group)) {
        sql!("INSERT INTO mapped_users (mapping_id, user_id) VALUES ($1, $2)", mapping, user.id)
            .run(db)
            .await?;
    }
    for role in mapped(db, user.id).await? {
        give(db, user, role, by).await?;
    }
    withdraw_unmapped(db, user, by).await
}

/// A role that the user has by hand stays one by hand.
async fn give(db: &mut Db, user: &Actor, (workspace, role): Given, by: &str) -> Result<()> {
    let Some(workspace) = workspace else {
        let promote = sql!(
            "UPDATE users SET admin = 1, admin_by_group = 1 WHERE id = $1 AND admin = 0",
            user.id
        );
        if promote.run(db).await? > 0 {
            Event::by(by, "user.grant-admin", &user.name).detail("by group").record(db).await?;
        }
        return Ok(());
    };
    let add = sql!(
        "INSERT INTO members (workspace_id, user_id, role) VALUES ($1, $2, $3)
         ON CONFLICT DO NOTHING",
        workspace,
        user.id,
        role
    );
    if add.run(db).await? == 0 {
        return Ok(());
    }
    sql!(
        "INSERT INTO group_roles (workspace_id, user_id, role) VALUES ($1, $2, $3)
         ON CONFLICT DO NOTHING",
        workspace,
        user.id,
        role
    )
    .run(db)
    .await?;
    let scope = Scope::load(db, workspace).await?;
    let event = Event::by(by, "member.add-role", &user.name).within(&scope);
    event.detail(format!("{role}, by group")).record(db).await
}

/// Even a last admin's role goes: the provider's word counts.
pub(super) async fn withdraw_unmapped(db: &mut Db, user: &Actor, by: &str) -> Result<()> {
    let mapped = mapped(db, user.id).await?;
    if !mapped.contains(&(None, Role::Admin)) {
        let demote = sql!(
            "UPDATE users SET admin = 0, admin_by_group = 0 WHERE id = $1 AND admin_by_group = 1",
            user.id
        );
        if demote.run(db).await? > 0 {
            Event::by(by, "user.revoke-admin", &user.name).detail("by group").record(db).await?;
        }
    }
    let held = sql!("SELECT * FROM group_roles WHERE user_id = $1", user.id).all(db, given).await?;
    for (workspace, role) in held.into_iter().filter(|held| !mapped.contains(held)) {
        if let Some(workspace) = workspace {
            withdraw(db, user, workspace, role, by).await?;
        }
    }
    Ok(())
}

async fn withdraw(db: &mut Db, user: &Actor, workspace: Uuid, role: Role, by: &str) -> Result<()> {
    forget(db, workspace, user.id, role).await?;
    sql!(
        "DELETE FROM members WHERE workspace_id = $1 AND user_id = $2 AND role = $3",
        workspace,
        user.id,
        role
    )
    .run(db)
    .await?;
    let left = sql!(
        "SELECT COUNT(*) FROM members WHERE workspace_id = $1 AND user_id = $2",
        workspace,
        user.id
    );
    if left.count(db).await? == 0 {
        jobs::stop_all_of(db, user.id, Some(workspace)).await?;
    }
    let scope = Scope::load(db, workspace).await?;
    let event = Event::by(by, "member.withdraw-role", &user.name).within(&scope);
    event.detail(format!("{role}, by group")).record(db).await
}

async fn forget(db: &mut Db, workspace: Uuid, user: Uuid, role: Role) -> Result<()> {
    sql!(
        "DELETE FROM group_roles WHERE workspace_id = $1 AND user_id = $2 AND role = $3",
        workspace,
        user,
        role
    )
    .run(db)
    .await
    .map(drop)
}

/// After an admin has made `roles` a member's, and `added` these by name. Gives those that still
/// are a group's.
pub(crate) async fn changed_by_hand(
    db: &mut Db,
    workspace: Uuid,
    user: Uuid,
    roles: &[Role],
    added: &[Role],
) -> Result<Vec<Role>> {
    let by_group: Vec<Role> = sql!(
        "SELECT role FROM group_roles WHERE workspace_id = $1 AND user_id = $2",
        workspace,
        user
    )
    .column(db)
    .await?;
    let (mut kept, taken_over): (Vec<_>, Vec<_>) =
        by_group.into_iter().partition(|role| roles.contains(role) && !added.contains(role));
    for role in taken_over {
        forget(db, workspace, user, role).await?;
    }
    kept.sort();
    Ok(kept)
}

/// The workspace's roles that groups give, with their users' names.
pub(crate) async fn by_group(db: &mut Db, workspace: Uuid) -> Result<BTreeSet<(String, Role)>> {
    let roles = sql!(
        "SELECT name, role FROM group_roles JOIN users ON users.id = user_id
         WHERE workspace_id = $1",
        workspace
    );
    let roles = roles.all(db, |row| Ok((row.get("name")?, row.get("role")?))).await?;
    Ok(roles.into_iter().collect())
}
