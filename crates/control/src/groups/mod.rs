//! Resource groups: the sets of workers that nodes and streams choose from.

mod stranded;
pub mod tokens;
mod usable;
pub mod views;

use headrace_api::{
    Done, Env, Problem, Result, Uuid,
    group::{CreateGroup, DEFAULT_GROUP, DeleteGroup, Group, UpdateGroup, chosen},
    names,
    words::count,
};
pub(crate) use stranded::fail_stranded;
pub(crate) use usable::{Usable, require_usable};

use crate::{
    Control,
    access::{Admin, Scope},
    jobs::UNFINISHED,
    store::Db,
    streams::{Subscribed, supervision},
    workflows,
};

const MAX_DESCRIPTION_CHARS: usize = 1000;
/// How many users of a group a refusal names.
const NAMED: usize = 20;

pub async fn create(control: Control, Admin(admin): Admin, request: CreateGroup) -> Result<Group> {
    let CreateGroup { name, description, workspaces } = request;
    let name = name.trim().to_lowercase();
    names::check_group(&name)?;
    let mut db = control.store.write().await?;
    let added = sql!(
        "INSERT INTO resource_groups (name, description, for_all) VALUES ($1, '', 0)
         ON CONFLICT DO NOTHING",
        name
    );
    if added.run(&mut db).await? == 0 {
        let message = format!("There is a resource group `{name}` already.");
        return Err(Problem::conflict(message).fix("Choose another name.").field("name"));
    }
    define(&mut db, &name, &description, workspaces.as_deref()).await?;
    let group = views::one(&mut db, &name).await?;
    admin
        .did("group.create", &name)
        .detail(format!("for {}", group.users()))
        .record(&mut db)
        .await?;
    db.commit().await.map(|()| group)
}

pub async fn update(control: Control, Admin(admin): Admin, request: UpdateGroup) -> Result<Group> {
    let UpdateGroup { group, description, workspaces } = request;
    let mut db = control.store.write().await?;
    let name = find(&mut db, &group).await?;
    if name == DEFAULT_GROUP && workspaces.is_some() {
        return Err(Problem::invalid("`default` runs every workspace's queries and upkeep.")
            .fix("Leave it open to all, and create a group for the others.")
            .field("workspaces"));
    }
    define(&mut db, &name, &description, workspaces.as_deref()).await?;
    supervision::regroup(&mut db, &name).await?;
    let group = views::one(&mut db, &name).await?;
    admin
        .did("group.update", &name)
        .detail(format!("for {}", group.users()))
        .record(&mut db)
        .await?;
    db.commit().await.map(|()| group)
}

async fn define(
    db: &mut Db,
    group: &str,
    description: &str,
    workspaces: Option<&[String]>,
) -> Result<()> {
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        let message = format!("A description has at most {MAX_DESCRIPTION_CHARS} characters.");
        return Err(Problem::invalid(message).field("description"));
    }
    sql!(
        "UPDATE resource_groups SET description = $2, for_all = $3 WHERE name = $1",
        group,
        description.trim(),
        workspaces.is_none()
    )
    .run(db)
    .await?;
    sql!("DELETE FROM group_workspaces WHERE group_name = $1", group).run(db).await?;
    let Some(workspaces) = workspaces else { return Ok(()) };
    let known = sql!("SELECT id, name FROM workspaces ORDER BY name");
    let known: Vec<(Uuid, String)> =
        known.all(db, |row| Ok((row.get("id")?, row.get("name")?))).await?;
    let is_it = |given: &str, name: &str| given.trim().eq_ignore_ascii_case(name);
    if let Some(unknown) = workspaces.iter().find(|it| !known.iter().any(|to| is_it(it, &to.1))) {
        return Err(Problem::not_found("workspace", unknown)
            .suggest(unknown, known.iter().map(|(_, name)| name.as_str()))
            .field("workspaces"));
    }
    for (id, _) in known.into_iter().filter(|to| workspaces.iter().any(|it| is_it(it, &to.1))) {
        sql!("INSERT INTO group_workspaces (group_name, workspace_id) VALUES ($1, $2)", group, id)
            .run(db)
            .await?;
    }
    Ok(())
}

pub async fn delete(control: Control, Admin(admin): Admin, request: DeleteGroup) -> Result<Done> {
    let mut db = control.store.write().await?;
    let name = find(&mut db, &request.group).await?;
    if name == DEFAULT_GROUP {
        return Err(Problem::invalid("`default` is the servers' own group, and stays.")
            .fix("To dismiss its workers, revoke its tokens."));
    }
    let mut users = users_of(&mut db, &name).await?;
    if !users.is_empty() {
        let more = users.drain(NAMED.min(users.len())..).count();
        users.extend((more > 0).then(|| format!("and {more} more")));
        return Err(Problem::conflict(format!("`{name}` is in use:\n- {}", users.join("\n- ")))
            .fix("Move these to another group, or stop them."));
    }
    tokens::end_all(&control, &mut db, &name).await?;
    sql!("DELETE FROM resource_groups WHERE name = $1", name).run(&mut db).await?;
    admin.did("group.delete", &name).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}

/// What runs in a group or is deployed to, in words. A draft is told when it is next checked.
async fn users_of(db: &mut Db, group: &str) -> Result<Vec<String>> {
    let mut users = Vec::new();
    for workspace in sql!("SELECT id FROM workspaces ORDER BY name").column(db).await? {
        let scope = Scope::load(db, workspace).await?;
        for stream in Subscribed::in_workspace(db, &scope).await? {
            if stream.definition.group.as_deref() == Some(group) {
                users.push(format!("the stream `{}` in {}", stream.name, scope.schema(stream.env)));
            }
        }
        for (workflow, nodes) in workflows::stored::nodes_in(db, &scope, Env::Prod).await? {
            let here = nodes.iter().filter(|it| chosen(it.settings.group.as_deref()) == group);
            let place = format!("of `{workflow}` in {}", scope.name);
            users.extend(here.map(|node| format!("the node `{}` {place}", node.name)));
        }
    }
    let jobs = sql!(
        "SELECT COUNT(*) FROM jobs
         WHERE {UNFINISHED} AND group_name = $1 AND subscription_id IS NULL",
        group
    );
    let jobs = jobs.count(db).await?;
    users.extend((jobs > 0).then(|| count(jobs, "unfinished job")));
    Ok(users)
}

/// A group's name as it is kept.
async fn find(db: &mut Db, name: &str) -> Result<String> {
    let known: Vec<String> = sql!("SELECT name FROM resource_groups").column(db).await?;
    let found = known.iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
    found.cloned().ok_or_else(|| {
        Problem::not_found("resource group", name)
            .fix("`headrace group list` lists them.")
            .suggest(name, known.iter().map(String::as_str))
    })
}
