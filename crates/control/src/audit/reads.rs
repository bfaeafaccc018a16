//! Events for queries, for the tables that jobs read, and for results that are exported.

use headrace_api::{
    Env, ProblemKind, Result, Uuid,
    job::{DescribeTable, Intent, OpenTable, TableSnapshot, TableState},
    workflow::NodeKind,
};

use super::{Event, outline::outline};
use crate::{
    Control,
    access::Permit,
    catalog::statements,
    jobs::{Job, Lease, lane},
    store::{Db, Row},
};

/// A table, in the workspace whose trail tells who read it.
struct Read {
    workspace: Uuid,
    workspace_name: String,
    env: Env,
    table: String,
}

impl Read {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            workspace: row.get("workspace_id")?,
            workspace_name: row.get("workspace_name")?,
            env: row.get("env")?,
            table: row.get("object")?,
        })
    }

    fn event<'a>(&'a self, permit: &'a Permit, action: &'static str, how: &str) -> Event<'a> {
        let detail = match self.workspace == permit.workspace.id {
            true => how.into(),
            false => format!("{how}, from the workspace {}", permit.workspace.name),
        };
        let event = permit.did(action, &self.table).env(self.env).detail(detail);
        Event { workspace: Some((self.workspace, &self.workspace_name)), ..event }
    }
}

pub(crate) async fn note_query(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    query: Uuid,
    script: &str,
) -> Result<()> {
    permit.did("query.run", &query.to_string()).env(env).detail(outline(script)).record(db).await
}

/// For a job that has just ended. Only a query that lacked a right is of interest.
pub(crate) async fn note_refusal(db: &mut Db, job: &Job) -> Result<()> {
    let refusal = job.problem.as_ref().filter(|it| it.kind == ProblemKind::Forbidden);
    let Some(refusal) = refusal else { return Ok(()) };
    let is_query =
        sql!("SELECT COUNT(*) FROM jobs WHERE id = $1 AND lane = $2", job.id, lane::QUERY);
    if is_query.count(db).await? == 0 {
        return Ok(());
    }
    let (permit, query) = (job.permit(db).await?, job.id.to_string());
    permit.did("query.refused", &query).env(job.env).detail(&refusal.message).record(db).await
}

/// A job reaches a table through this or [`open_table`], and only once that is recorded.
pub async fn describe_table(
    control: Control,
    lease: Lease,
    request: DescribeTable,
) -> Result<TableState> {
    let intent = request.intent;
    let state = statements::describe_table(control.clone(), lease, request).await?;
    note_read(&control, lease, state.table.id, intent).await.map(|()| state)
}

pub async fn open_table(
    control: Control,
    lease: Lease,
    request: OpenTable,
) -> Result<TableSnapshot> {
    let intent = request.intent;
    let snapshot = statements::open_table(control.clone(), lease, request).await?;
    note_read(&control, lease, snapshot.table.id, intent).await.map(|()| snapshot)
}

/// It doesn't wait for the disk.
async fn note_read(control: &Control, lease: Lease, table: Uuid, intent: Intent) -> Result<()> {
    // A statement that changes rows reads them too.
    if intent == Intent::Write {
        return Ok(());
    }
    let mut db = control.store.read().await?;
    let unrecorded = sql!(
        "SELECT workspace_id, workspaces.name AS workspace_name, env, tables.name AS object
         FROM tables JOIN workspaces ON workspaces.id = workspace_id
         WHERE tables.id = $2 AND NOT EXISTS (SELECT 1 FROM audit WHERE job_id = $1 AND table_id = $2)",
        lease.job,
        table
    );
    let Some(read) = unrecorded.first(&mut db, Read::from_row).await? else { return Ok(()) };
    let job = lease.running_job(&mut db).await?;
    let Some(how) = occasion(&mut db, &job, &read).await? else { return Ok(()) };
    let permit = job.permit(&mut db).await?;
    drop(db);
    let event = Event { read: Some((job.id, table)), ..read.event(&permit, "table.read", &how) };
    let mut db = control.store.write_unsynced().await?;
    event.record(&mut db).await?;
    db.commit().await
}

/// What the job is, unless its reading shows rows to nobody and takes them nowhere: a check of
/// SQL, and what the workspace itself computes from its own tables.
async fn occasion(db: &mut Db, job: &Job, read: &Read) -> Result<Option<String>> {
    let is_internal = job.user.is_none() && job.workspace == read.workspace;
    let describe = |row: &Row| {
        Ok(match (row.get::<String>("lane")?.as_str(), row.get::<Option<NodeKind>>("node_kind")?) {
            (lane::CHECK, _) => None,
            (_, None | Some(NodeKind::Sql)) if is_internal => None,
            (_, Some(kind)) => {
                let (node, run) = (row.get::<String>("node_name")?, row.get::<Uuid>("run_id")?);
                Some(format!("{kind} node {node} of run {run}"))
            }
            (lane::QUERY, None) => Some(format!("query {}", job.id)),
            (lane::INSPECT, None) => Some("preview".into()),
            (other, None) => Some(other.into()),
        })
    };
    let found = sql!(
        "SELECT lane, i.node_kind, i.node_name, i.run_id
         FROM jobs LEFT JOIN instances i ON i.id = instance_id WHERE jobs.id = $1",
        job.id
    );
    Ok(found.first(db, describe).await?.flatten())
}

/// Records an export of a query's rows, and again for each table that the query has read.
pub(crate) async fn note_export(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    query: Uuid,
    what: &str,
) -> Result<()> {
    let reads =
        sql!("SELECT * FROM audit WHERE job_id = $1", query).all(db, Read::from_row).await?;
    for read in reads {
        read.event(permit, "table.export", &format!("query {query}, {what}")).record(db).await?;
    }
    permit.did("query.export", &query.to_string()).env(env).detail(what).record(db).await
}
