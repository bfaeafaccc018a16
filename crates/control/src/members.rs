//! Who belongs to a workspace, and in which roles.

use std::collections::BTreeMap;

use headrace_api::{
    Done, Problem, Result, Uuid,
    access::Role,
    workspace::{AddMember, ListMembers, Membership, RemoveMember, SetMember},
};

use crate::{Control, access::Permit, grants, identity::users, jobs, sign_on, store::Db};

pub async fn list(control: Control, permit: Permit, _: ListMembers) -> Result<Vec<Membership>> {
    all(&mut *control.store.read().await?, permit.workspace.id).await
}

pub(crate) async fn all(db: &mut Db, workspace: Uuid) -> Result<Vec<Membership>> {
    let grants = sql!(
        "SELECT * FROM members JOIN users ON users.id = user_id WHERE workspace_id = $1",
        workspace
    )
    .all(db, |row| {
        let member = Membership {
            user: row.get("name")?,
            kind: row.get("kind")?,
            disabled: row.get("disabled")?,
            roles: Vec::new(),
            by_group: Vec::new(),
        };
        Ok((member, row.get::<Role>("role")?))
    })
    .await?;
    let by_group = sign_on::roles::by_group(db, workspace).await?;
    let mut members = BTreeMap::new();
    for (member, role) in grants {
        let member = members.entry(member.user.clone()).or_insert(member);
        member.roles.push(role);
        member.roles.sort();
        member.by_group.extend(by_group.contains(&(member.user.clone(), role)).then_some(role));
        member.by_group.sort();
    }
    Ok(members.into_values().collect())
}

pub async fn add(control: Control, permit: Permit, request: AddMember) -> Result<Membership> {
    require_some(&request.roles)?;
    let AddMember { user, roles, .. } = request;
    change(&control, &permit, &user, &roles, |held| [held, roles.clone()].concat()).await
}

pub async fn set(control: Control, permit: Permit, request: SetMember) -> Result<Membership> {
    require_some(&request.roles)?;
    change(&control, &permit, &request.user, &[], |_| request.roles).await
}

pub async fn remove(control: Control, permit: Permit, request: RemoveMember) -> Result<Done> {
    change(&control, &permit, &request.user, &[], |_| Vec::new()).await.map(|_| Done {})
}

fn require_some(roles: &[Role]) -> Result<()> {
    if roles.is_empty() {
        return Err(Problem::invalid("A member needs at least one role.").field("roles"));
    }
    Ok(())
}

async fn change(
    control: &Control,
    permit: &Permit,
    user: &str,
    added: &[Role],
    next_roles: impl FnOnce(Vec<Role>) -> Vec<Role>,
) -> Result<Membership> {
    let workspace = permit.workspace.id;
    let mut db = control.store.write().await?;
    let (id, user) = users::find(&mut db, user).await?;
    let held: Vec<Role> = sql!(
        "DELETE FROM members WHERE workspace_id = $1 AND user_id = $2 RETURNING role",
        workspace,
        id
    )
    .column(&mut db)
    .await?;
    let was_member = !held.is_empty();
    let mut roles = next_roles(held);
    roles.sort();
    roles.dedup();
    if roles.is_empty() && !was_member {
        return Err(Problem::not_found("member", &user.name));
    }
    crate::roles::require_known(&mut db, workspace, &roles).await?;
    grant(&mut db, workspace, id, &roles).await?;
    let by_group = sign_on::roles::changed_by_hand(&mut db, workspace, id, &roles, added).await?;
    let admins = sql!(
        "SELECT COUNT(*) FROM members WHERE workspace_id = $1 AND role = $2",
        workspace,
        Role::Admin
    );
    if admins.count(&mut db).await? == 0 {
        return Err(Problem::conflict(format!("`{}` is the workspace's last admin.", user.name))
            .fix("Give another member the admin role first.")
            .field("roles"));
    }
    if roles.is_empty() {
        jobs::stop_all_of(&mut db, id, Some(workspace)).await?;
        grants::giving::end_all_of(&mut db, permit, id).await?;
    }
    let action = if roles.is_empty() { "member.remove" } else { "member.set-roles" };
    permit.did(action, &user.name).detail(role_list(&roles)).record(&mut db).await?;
    db.commit().await?;
    Ok(Membership { user: user.name, kind: user.kind, disabled: user.disabled, roles, by_group })
}

pub(crate) async fn grant(db: &mut Db, workspace: Uuid, user: Uuid, roles: &[Role]) -> Result<()> {
    for role in roles {
        sql!(
            "INSERT INTO members (workspace_id, user_id, role) VALUES ($1, $2, $3)",
            workspace,
            user,
            role
        )
        .run(db)
        .await?;
    }
    Ok(())
}

pub(crate) fn role_list(roles: &[Role]) -> String {
    roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", ")
}
