//! Workspaces.

use chrono::Days;
use chrono_tz::{TZ_VARIANTS, Tz};
use headrace_api::{
    Done, Problem, Result, Uuid,
    access::Role,
    names,
    params::{BIZDATE, Params, format_bizdate},
    words::count,
    workspace::{
        CreateWorkspace, DeleteWorkspace, Dependent, GetWorkspace, ListWorkspaceDependents,
        ListWorkspaces, UpdateWorkspace, Workspace,
    },
};

use crate::{
    Control,
    access::{Actor, Permit, Scope},
    dependents, members, scheduler,
    store::{Db, Row, now},
    streams::{deleting, supervision},
};

const MAX_DESCRIPTION_CHARS: usize = 2000;
const MAX_KEEP_RUNS_DAYS: u32 = 36_500;

impl Scope {
    fn bizdate(&self) -> String {
        format_bizdate(now().with_timezone(&self.timezone).date_naive() - Days::new(1))
    }

    /// The parameters given, and the default of each built-in one that is not.
    pub(crate) fn with_defaults(&self, mut params: Params) -> Params {
        params.entry(BIZDATE.into()).or_insert_with(|| self.bizdate());
        params
    }
}

pub async fn list(control: Control, actor: Actor, _: ListWorkspaces) -> Result<Vec<Workspace>> {
    let db = &mut *control.store.read().await?;
    let found = sql!(
        "SELECT * FROM workspaces
         WHERE $2 = 1 OR id IN (SELECT workspace_id FROM members WHERE user_id = $1) ORDER BY name",
        actor.id,
        actor.admin,
    )
    .all(db, |row| Ok((Scope::from_row(row)?, without_roles(row)?)))
    .await?;
    let mut workspaces = Vec::new();
    for (scope, workspace) in found {
        let Permit { roles, permissions, .. } =
            Permit::for_member(db, actor.clone(), scope).await?;
        workspaces.push(Workspace { roles, permissions, ..workspace });
    }
    Ok(workspaces)
}

pub async fn get(control: Control, permit: Permit, _: GetWorkspace) -> Result<Workspace> {
    describe(&mut *control.store.read().await?, &permit).await
}

async fn describe(db: &mut Db, permit: &Permit) -> Result<Workspace> {
    let found = sql!("SELECT * FROM workspaces WHERE id = $1", permit.workspace.id)
        .first(db, without_roles)
        .await?;
    let workspace = found.ok_or_else(|| Problem::not_found("workspace", &permit.workspace.name))?;
    Ok(Workspace {
        roles: permit.roles.clone(),
        permissions: permit.permissions.clone(),
        ..workspace
    })
}

fn without_roles(row: &Row) -> Result<Workspace> {
    let scope = Scope::from_row(row)?;
    Ok(Workspace {
        bizdate: scope.bizdate(),
        timezone: scope.timezone.name().into(),
        name: scope.name,
        description: row.get("description")?,
        require_approval: row.get("require_approval")?,
        keep_runs_days: row.get::<u64>("keep_runs_days")? as u32,
        roles: Vec::new(),
        permissions: Vec::new(),
        sample: row.get::<Option<String>>("sample_url")?.is_some(),
        created_at: row.get("created_at")?,
    })
}

pub async fn create(control: Control, actor: Actor, request: CreateWorkspace) -> Result<Workspace> {
    let name = request.name.trim().to_lowercase();
    names::check_workspace(&name)?;
    check_description(&request.description)?;
    let timezone = request.timezone.as_deref().map_or(Ok(Tz::UTC), parse_timezone)?;
    let scope = Scope { id: Uuid::now_v7(), name, timezone };
    let mut db = control.store.write().await?;
    let inserted = sql!(
        "INSERT INTO workspaces (id, name, description, timezone, created_at)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        scope.id,
        scope.name,
        request.description,
        timezone.name(),
        now(),
    )
    .run(&mut db)
    .await?;
    if inserted == 0 {
        let message = format!("The name `{}` is taken by another workspace.", scope.name);
        return Err(Problem::conflict(message).fix("Choose another name.").field("name"));
    }
    members::grant(&mut db, scope.id, actor.id, &[Role::Admin]).await?;
    let permit = Permit::for_member(&mut db, actor, scope).await?;
    permit.did("workspace.create", &permit.workspace.name).record(&mut db).await?;
    let workspace = describe(&mut db, &permit).await?;
    db.commit().await?;
    Ok(workspace)
}

pub async fn update(
    control: Control,
    permit: Permit,
    request: UpdateWorkspace,
) -> Result<Workspace> {
    let UpdateWorkspace { description, timezone, require_approval, keep_runs_days, .. } = request;
    description.as_deref().map(check_description).transpose()?;
    let timezone = timezone.as_deref().map(parse_timezone).transpose()?;
    if keep_runs_days.is_some_and(|days| !(1..=MAX_KEEP_RUNS_DAYS).contains(&days)) {
        let message = format!("Runs are kept for 1 to {MAX_KEEP_RUNS_DAYS} days.");
        return Err(Problem::invalid(message).field("keep_runs_days"));
    }
    let mut db = control.store.write().await?;
    let before = Scope::load(&mut db, permit.workspace.id).await?;
    sql!(
        "UPDATE workspaces
         SET description = COALESCE($2, description), timezone = COALESCE($3, timezone),
           require_approval = COALESCE($4, require_approval),
           keep_runs_days = COALESCE($5, keep_runs_days)
         WHERE id = $1",
        before.id,
        description,
        timezone.map(Tz::name),
        require_approval,
        keep_runs_days.map(u64::from),
    )
    .run(&mut db)
    .await?;
    if timezone.is_some_and(|zone| zone != before.timezone) {
        scheduler::replan(&control, &mut db, &before).await?;
        supervision::restart_all(&mut db, &before).await?;
    }
    let changes = [
        timezone.map(|zone| format!("time zone {zone}")),
        require_approval.map(|on| format!("approval {}", if on { "required" } else { "optional" })),
        keep_runs_days.map(|days| format!("runs kept for {}", count(days.into(), "day"))),
    ];
    let detail = Vec::from_iter(changes.into_iter().flatten()).join(", ");
    permit.did("workspace.update", &permit.workspace.name).detail(detail).record(&mut db).await?;
    let workspace = describe(&mut db, &permit).await?;
    db.commit().await?;
    Ok(workspace)
}

pub async fn list_dependents(
    control: Control,
    permit: Permit,
    _: ListWorkspaceDependents,
) -> Result<Vec<Dependent>> {
    dependents::of_workspace(&mut *control.store.read().await?, &permit.workspace).await
}

pub async fn delete(control: Control, permit: Permit, request: DeleteWorkspace) -> Result<Done> {
    let Scope { id, name, .. } = &permit.workspace;
    if !request.confirm {
        let db = &mut *control.store.read().await?;
        let contents = dependents::of_workspace(db, &permit.workspace).await?;
        let consequence =
            format!("Deleting the workspace `{name}` removes all that it holds, for good");
        return Err(dependents::unconfirmed(&consequence, &contents));
    }
    deleting::end_all(&control, &permit).await?;
    let mut db = control.store.write().await?;
    deleting::require_none(&mut db, &permit.workspace, None).await?;
    sql!("INSERT INTO discarded_tables SELECT id FROM tables WHERE workspace_id = $1", id)
        .run(&mut db)
        .await?;
    sql!("DELETE FROM workspaces WHERE id = $1", id).run(&mut db).await?;
    permit.did("workspace.delete", name).record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}

/// Marks a workspace as a sample whose files are served at `url`.
pub async fn mark_sample(control: &Control, permit: &Permit, url: &str) -> Result<Workspace> {
    let mut db = control.store.write().await?;
    sql!("UPDATE workspaces SET sample_url = $2 WHERE id = $1", permit.workspace.id, url)
        .run(&mut db)
        .await?;
    let workspace = describe(&mut db, permit).await?;
    db.commit().await?;
    Ok(workspace)
}

pub(crate) fn check_description(description: &str) -> Result<()> {
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        let message = format!("A description has at most {MAX_DESCRIPTION_CHARS} characters.");
        return Err(Problem::invalid(message).field("description"));
    }
    Ok(())
}

fn parse_timezone(name: &str) -> Result<Tz> {
    let known = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name.trim()));
    known.copied().ok_or_else(|| {
        Problem::invalid(format!("`{name}` is not a time zone."))
            .fix("Use an IANA name, such as Asia/Shanghai or UTC.")
            .suggest(name, TZ_VARIANTS.iter().map(|zone| zone.name()))
            .field("timezone")
    })
}
