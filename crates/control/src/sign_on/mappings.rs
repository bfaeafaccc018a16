//! Which of the provider's groups gives which role.

use headrace_api::{
    Done, Problem, Result, Uuid,
    access::Role,
    sign_on::{GroupMapping, MAX_MAPPINGS, MapGroup, UnmapGroup, checked_text},
};

use super::roles;
use crate::{
    Control,
    access::{Actor, Admin},
    store::Db,
};

pub(super) async fn all(db: &mut Db) -> Result<Vec<GroupMapping>> {
    sql!(
        "SELECT group_mappings.*, name FROM group_mappings
         LEFT JOIN workspaces ON workspaces.id = workspace_id
         ORDER BY group_name, COALESCE(name, ''), role"
    )
    .all(db, |row| {
        Ok(GroupMapping {
            id: row.get("id")?,
            group: row.get("group_name")?,
            workspace: row.get("name")?,
            role: row.get("role")?,
        })
    })
    .await
}

pub async fn add(control: Control, Admin(admin): Admin, request: MapGroup) -> Result<GroupMapping> {
    let mapping = GroupMapping {
        id: Uuid::now_v7(),
        group: checked_text("group", "group", &request.group)?,
        workspace: request.workspace.map(|name| name.to_lowercase()),
        role: request.role,
    };
    let mut db = control.store.write().await?;
    let workspace = workspace_of(&mut db, &mapping).await?;
    let others = all(&mut db).await?;
    let is_same = |other: &&GroupMapping| {
        (&other.group, &other.workspace, other.role)
            == (&mapping.group, &mapping.workspace, mapping.role)
    };
    if let Some(same) = others.iter().find(is_same) {
        return Ok(same.clone());
    }
    if others.len() as u64 >= MAX_MAPPINGS {
        return Err(Problem::conflict(format!("There are {MAX_MAPPINGS} mappings already."))
            .fix("Remove those that are no longer needed."));
    }
    sql!(
        "INSERT INTO group_mappings (id, group_name, workspace_id, role) VALUES ($1, $2, $3, $4)",
        mapping.id,
        mapping.group,
        workspace,
        mapping.role,
    )
    .run(&mut db)
    .await?;
    admin.did("sign-on.map-group", &mapping.group).detail(mapping.gives()).record(&mut db).await?;
    db.commit().await?;
    Ok(mapping)
}

/// The id of the mapping's workspace, if the role is one that can be had there.
async fn workspace_of(db: &mut Db, mapping: &GroupMapping) -> Result<Option<Uuid>> {
    let Some(name) = &mapping.workspace else {
        return match mapping.role {
            Role::Admin => Ok(None),
            role => Err(Problem::invalid(format!("The role `{role}` is held in a workspace."))
                .fix("Name the workspace. Without one, a group can only be made admins.")
                .field("workspace")),
        };
    };
    let id = sql!("SELECT id FROM workspaces WHERE name = $1", name).value(db).await?;
    let id: Uuid = id.ok_or_else(|| Problem::not_found("workspace", name).field("workspace"))?;
    let known = crate::roles::require_known(db, id, &[mapping.role]).await;
    known.map_err(|problem| problem.field("role"))?;
    Ok(Some(id))
}

/// For a role that is about to be deleted, so that a later one of its name is not given unasked.
pub(crate) async fn refuse_if_mapped(db: &mut Db, workspace: Uuid, role: Role) -> Result<()> {
    let mapped = sql!(
        "SELECT group_name FROM group_mappings WHERE workspace_id = $1 AND role = $2",
        workspace,
        role
    );
    let Some(group) = mapped.value::<String>(db).await? else { return Ok(()) };
    Err(Problem::conflict(format!("Single sign-on gives `{role}` to the group `{group}`."))
        .fix("Ask an admin of the installation to unmap it first."))
}

pub async fn remove(control: Control, Admin(admin): Admin, request: UnmapGroup) -> Result<Done> {
    let mut db = control.store.write().await?;
    let mapping = all(&mut db).await?.into_iter().find(|mapping| mapping.id == request.id);
    let mapping = mapping.ok_or_else(|| Problem::not_found("mapping", request.id))?;
    let holders = sql!(
        "SELECT users.* FROM mapped_users JOIN users ON users.id = user_id WHERE mapping_id = $1",
        mapping.id
    )
    .all(&mut db, Actor::from_row)
    .await?;
    sql!("DELETE FROM group_mappings WHERE id = $1", mapping.id).run(&mut db).await?;
    for holder in &holders {
        roles::withdraw_unmapped(&mut db, holder, &admin.name).await?;
    }
    crate::identity::users::ensure_admin_left(&mut db, &admin.name).await?;
    let event = admin.did("sign-on.unmap-group", &mapping.group).detail(mapping.gives());
    event.record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}
