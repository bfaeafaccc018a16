//! A workspace's own roles, and the permissions that roles add up to.

use headrace_api::{
    Done, Problem, Result, Uuid,
    access::{Permission, Role},
    role::{DeleteRole, ListRoles, RoleDefinition, SaveRole},
    words::{count, either, joined},
};

use crate::{
    Control,
    access::Permit,
    store::{Db, Json},
};

const MAX_OWN_ROLES: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 200;

fn built_in(role: Role) -> RoleDefinition {
    let permissions = Permission::ALL.iter().filter(|it| it.roles().contains(&role));
    RoleDefinition {
        role,
        description: role.description().into(),
        permissions: permissions.copied().collect(),
        members: Vec::new(),
    }
}

async fn own(db: &mut Db, workspace: Uuid) -> Result<Vec<RoleDefinition>> {
    sql!("SELECT * FROM own_roles WHERE workspace_id = $1 ORDER BY role", workspace)
        .all(db, |row| {
            Ok(RoleDefinition {
                role: row.get("role")?,
                description: row.get("description")?,
                permissions: row.json("permissions")?,
                members: Vec::new(),
            })
        })
        .await
}

/// Without their members.
pub(crate) async fn definitions(
    db: &mut Db,
    workspace: Uuid,
    roles: &[Role],
) -> Result<Vec<RoleDefinition>> {
    let mut found: Vec<_> = Role::ALL.iter().copied().map(built_in).collect();
    if roles.iter().any(|role| role.is_own()) {
        found.extend(own(db, workspace).await?);
    }
    found.retain(|definition| roles.contains(&definition.role));
    Ok(found)
}

/// All that any of the roles allows.
pub(crate) async fn permissions(
    db: &mut Db,
    workspace: Uuid,
    roles: &[Role],
) -> Result<Vec<Permission>> {
    let definitions = definitions(db, workspace, roles).await?;
    Ok(in_order(definitions.into_iter().flat_map(|definition| definition.permissions)))
}

fn in_order(permissions: impl IntoIterator<Item = Permission>) -> Vec<Permission> {
    let mut permissions = Vec::from_iter(permissions);
    permissions.sort();
    permissions.dedup();
    permissions
}

/// Refuses a role that the workspace doesn't have.
pub(crate) async fn require_known(db: &mut Db, workspace: Uuid, roles: &[Role]) -> Result<()> {
    let mut known = Role::ALL.to_vec();
    known.extend(own(db, workspace).await?.into_iter().map(|definition| definition.role));
    let Some(unknown) = roles.iter().find(|role| !known.contains(role)) else { return Ok(()) };
    Err(Problem::invalid(format!("`{unknown}` is not a role."))
        .fix(format!("Use {}.", either(&known)))
        .field("roles"))
}

async fn all(db: &mut Db, workspace: Uuid) -> Result<Vec<RoleDefinition>> {
    let mut roles: Vec<_> = Role::ALL.iter().copied().map(built_in).collect();
    roles.extend(own(db, workspace).await?);
    for member in crate::members::all(db, workspace).await? {
        let held = roles.iter_mut().filter(|it| member.roles.contains(&it.role));
        held.for_each(|definition| definition.members.push(member.user.clone()));
    }
    Ok(roles)
}

async fn find(db: &mut Db, workspace: Uuid, role: Role) -> Result<RoleDefinition> {
    let found = all(db, workspace).await?.into_iter().find(|it| it.role == role);
    found.ok_or_else(|| Problem::not_found("role", role))
}

fn changeable(name: &str) -> Result<Role> {
    let role: Role = name.trim().parse().map_err(|problem: Problem| problem.field("role"))?;
    if !role.is_own() {
        return Err(Problem::invalid(format!("`{role}` is built in, and stays as it is."))
            .fix("Define a role under another name.")
            .field("role"));
    }
    Ok(role)
}

pub async fn list(control: Control, permit: Permit, _: ListRoles) -> Result<Vec<RoleDefinition>> {
    all(&mut *control.store.read().await?, permit.workspace.id).await
}

pub async fn save(control: Control, permit: Permit, request: SaveRole) -> Result<RoleDefinition> {
    let (role, workspace) = (changeable(&request.role)?, permit.workspace.id);
    if request.description.chars().count() > MAX_DESCRIPTION_CHARS {
        let message = format!("A description has at most {MAX_DESCRIPTION_CHARS} characters.");
        return Err(Problem::invalid(message).field("description"));
    }
    if let Some(unfit) = request.permissions.iter().find(|it| !it.fits_own_role()) {
        return Err(Problem::invalid(format!("`{unfit}` belongs to the admin role alone."))
            .fix("Leave it out. Whoever manages members could make themselves an admin.")
            .field("permissions"));
    }
    let implied = request.permissions.iter().flat_map(|permission| permission.implied());
    let permissions =
        in_order(implied.chain(&request.permissions).copied().chain([Permission::View]));
    let mut db = control.store.write().await?;
    let others = own(&mut db, workspace).await?;
    if others.len() >= MAX_OWN_ROLES && others.iter().all(|other| other.role != role) {
        let message = format!("A workspace has at most {MAX_OWN_ROLES} roles of its own.");
        return Err(Problem::invalid(message).fix("Delete one first.").field("role"));
    }
    sql!(
        "INSERT INTO own_roles (workspace_id, role, description, permissions)
         VALUES ($1, $2, $3, $4)
         ON CONFLICT (workspace_id, role) DO UPDATE SET description = $3, permissions = $4",
        workspace,
        role,
        request.description,
        Json(&permissions),
    )
    .run(&mut db)
    .await?;
    let detail = joined(&permissions, "and");
    permit.did("role.save", role.as_str()).detail(detail).record(&mut db).await?;
    let saved = find(&mut db, workspace, role).await?;
    db.commit().await.map(|()| saved)
}

pub async fn delete(control: Control, permit: Permit, request: DeleteRole) -> Result<Done> {
    let (role, workspace) = (changeable(&request.role)?, permit.workspace.id);
    let mut db = control.store.write().await?;
    let members = find(&mut db, workspace, role).await?.members;
    if let Some(first) = members.first() {
        let holders = count(members.len() as u64, "member");
        return Err(Problem::conflict(format!(
            "`{role}` is held by {holders}, such as `{first}`."
        ))
        .fix("Give them other roles first."));
    }
    crate::sign_on::mappings::refuse_if_mapped(&mut db, workspace, role).await?;
    sql!("DELETE FROM own_roles WHERE workspace_id = $1 AND role = $2", workspace, role)
        .run(&mut db)
        .await?;
    // A later role of the same name starts with nothing.
    let ended =
        sql!("DELETE FROM grants WHERE holder_workspace_id = $1 AND role = $2", workspace, role);
    let detail = format!("ends {}", count(ended.run(&mut db).await?, "grant"));
    permit.did("role.delete", role.as_str()).detail(detail).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}
