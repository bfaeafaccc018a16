//! Instances, in a list and one by one.

use headrace_api::{
    Env, Problem, Result, Uuid,
    access::Activity,
    instance::{GetInstance, InstanceDetail, InstanceRef, ListInstances, PAGE_SIZE},
    params::{BIZDATE, Dialect, Params, expand_sql, format_bizdate, parse_bizdate},
    run::State,
    sync::script,
    workflow::{Node, Task},
};

use super::{
    and_all,
    brief::{self, BRIEF},
    record::{self, Among},
    workflow_id,
};
use crate::{
    Control,
    access::Permit,
    scheduler,
    store::{Db, Row},
};

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListInstances,
) -> Result<Vec<InstanceRef>> {
    let ListInstances { env, workflow, node, bizdate, state, before, .. } = request;
    let bizdate = bizdate.as_deref().map(parse_bizdate).transpose()?.map(format_bizdate);
    let db = &mut *control.store.read().await?;
    let workflow = match workflow {
        Some(name) => match workflow_id(db, &permit, &name).await? {
            None => return Ok(Vec::new()),
            found => found,
        },
        None => None,
    };
    let last = match before {
        Some(before) => Some(find(db, &permit, env, before).await?),
        None => None,
    };
    let unsettled = state.is_some_and(|state| state != State::Succeeded);
    let page = if (unsettled || workflow.is_none()) && node.is_none() && bizdate.is_none() {
        // A partial index needs its condition spelled out, and `||` keeps another from being used.
        let filters = and_all([
            (workflow.is_some(), "workflow_id || '' = $3"),
            (state.is_some(), "state = $4"),
            (unsettled, "state <> 'succeeded'"),
            (last.is_some(), "(scheduled_at, id) < ($8, $9)"),
        ]);
        format!(
            "SELECT id FROM instances WHERE workspace_id = $1 AND env = $2 {filters}
             ORDER BY scheduled_at DESC, id DESC"
        )
    } else {
        // Runs are indexed by date, so only the instances of the page's dates are sorted.
        let filters = and_all([
            (workflow.is_none(), "runs.workspace_id = $1"),
            (workflow.is_some(), "runs.workflow_id = $3"),
            (state.is_some(), "i.state = $4"),
            (node.is_some(), "node_name = $5"),
            (bizdate.is_some(), "runs.bizdate = $6"),
            (last.is_some(), "runs.bizdate <= $7"),
            (last.is_some(), "(i.bizdate, scheduled_at, i.id) < ($7, $8, $9)"),
        ]);
        format!(
            "SELECT i.id FROM runs CROSS JOIN instances i
             WHERE runs.env = $2 AND run_id = runs.id {filters}
             ORDER BY runs.bizdate DESC, scheduled_at DESC, i.id DESC"
        )
    };
    let ids = sql!(
        "{page} LIMIT {PAGE_SIZE}",
        permit.workspace.id,
        env,
        workflow,
        state,
        node,
        bizdate,
        last.as_ref().map(|last| &last.bizdate),
        last.as_ref().map(|last| last.scheduled_at.to_utc()),
        before,
    )
    .column(db)
    .await?;
    brief::references(db, &permit, &ids).await
}

async fn find(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<InstanceRef> {
    sql!(
        "SELECT {BRIEF} FROM instances i WHERE id = $1 AND workspace_id = $2 AND env = $3",
        id,
        permit.workspace.id,
        env
    )
    .first(db, brief::reference)
    .await?
    .ok_or_else(|| Problem::not_found_in(env, "instance", id))
}

pub async fn get(control: Control, permit: Permit, request: GetInstance) -> Result<InstanceDetail> {
    let GetInstance { env, instance: id, .. } = request;
    let db = &mut *control.store.read().await?;
    let reference = find(db, &permit, env, id).await?;
    let instance = record::load(db, &permit, env, Among::One(id)).await?.pop();
    let source = sql!(
        "SELECT owner, node, i.params, runs.params AS given, i.workflow_id
         FROM instances i JOIN node_specs ON node_specs.id = spec_id JOIN runs ON runs.id = run_id
         WHERE i.id = $1",
        id
    )
    .first(db, |row| Source::as_seen_by(&permit, env, row))
    .await?;
    let (mut instance, Source { owner, params, code }) =
        instance.zip(source).ok_or_else(|| Problem::internal("an instance has no node"))?;
    let in_run: Vec<String> = sql!(
        "SELECT DISTINCT p.node_name FROM instance_edges CROSS JOIN instances p
         WHERE child_id = $1 AND p.id = parent_id AND p.run_id || '' = $2",
        id,
        reference.run
    )
    .column(db)
    .await?;
    instance.after.retain(|parent| in_run.contains(parent));
    instance.inferred.retain(|parent| in_run.contains(parent));
    Ok(InstanceDetail {
        reference,
        instance,
        owner,
        params,
        code,
        attempts: record::attempts(db, Among::One(id)).await?.remove(&id).unwrap_or_default(),
        parents: neighbours(db, id, "child_id", "parent_id").await?,
        children: neighbours(db, id, "parent_id", "child_id").await?,
        offers: scheduler::offers(db, id).await?,
    })
}

/// `near` is the instance's own end of an edge.
async fn neighbours(db: &mut Db, id: Uuid, near: &str, far: &str) -> Result<Vec<InstanceRef>> {
    sql!(
        "SELECT {BRIEF} FROM instance_edges CROSS JOIN instances i WHERE {near} = $1 AND i.id = {far}
         ORDER BY i.state = 'succeeded', i.scheduled_at, i.place, i.id LIMIT {PAGE_SIZE}",
        id
    )
    .all(db, brief::reference)
    .await
}

/// What an instance runs.
struct Source {
    owner: Option<String>,
    params: Params,
    code: Option<String>,
}

impl Source {
    /// Every member sees definitions, but what someone gave to one run is none: its values are
    /// for those who read logs. A lone sync's may be credentials, and its job may hold rows.
    fn as_seen_by(permit: &Permit, env: Env, row: &Row) -> Result<Self> {
        let may = |activity: Activity| permit.has(activity.permission(env));
        let is_lone = row.get::<Option<Uuid>>("workflow_id")?.is_none();
        let (mut params, given): (Params, Params) = (row.json("params")?, row.json("given")?);
        let is_shown =
            |name: &str| !is_lone && (may(Activity::ReadLogs) || !given.contains_key(name));
        params.retain(|name, _| name == BIZDATE || is_shown(name));
        let code = match is_lone && !may(Activity::WriteData) {
            true => None,
            false => code(row.json::<Node>("node")?.task, &params),
        };
        Ok(Self { owner: row.get("owner")?, params, code })
    }
}

/// As it was written, if the parameters can't be filled in.
fn code(task: Task, params: &Params) -> Option<String> {
    match task {
        Task::ZeroLoad => None,
        Task::Shell { code } | Task::Python { code } => Some(code),
        Task::Sql { code } => Some(expand_sql(&code, params, Dialect::Warehouse).unwrap_or(code)),
        Task::DatabaseSync { sync } => Some(sync.clone().expand(params).unwrap_or(*sync).to_json()),
        Task::Sync { job } => Some(script::render(&job.clone().expand(params).unwrap_or(*job))),
    }
}
