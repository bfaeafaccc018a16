//! Events for queries, for the tables that jobs read, and for results that are exported.

use headrace_api::{Env, ProblemKind, Result, Uuid, workflow::NodeKind};

use super::{Event, outline::outline};
use crate::{
    access::{Permit, Scope},
    catalog::Entry,
    jobs::{Job, lane},
    store::{Db, Row},
};

/// A table, in the workspace whose trail tells who read it.
#[derive(Clone, PartialEq)]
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

    fn detail(&self, permit: &Permit, how: &str) -> String {
        let how = match &permit.script {
            Some(script) => format!("{how}, by the {}", script.label),
            None => how.into(),
        };
        match self.workspace == permit.workspace.id {
            true => how,
            false => format!("{how}, from the workspace {}", permit.workspace.name),
        }
    }

    fn event<'a>(&'a self, user: &'a str, action: &'static str) -> Event<'a> {
        let event = Event::by(user, action, &self.table).env(self.env);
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
    if job.lane != lane::QUERY {
        return Ok(());
    }
    let (permit, query) = (job.permit(db).await?, job.id.to_string());
    permit.did("query.refused", &query).env(job.env).detail(&refusal.message).record(db).await
}

/// The event that a job has opened a table, until it is recorded.
#[derive(Clone, PartialEq)]
pub(crate) struct TableRead {
    read: Read,
    user: String,
    detail: String,
}

impl TableRead {
    /// None for what the workspace itself computes from its own tables, which shows rows to nobody
    /// and takes them nowhere. `scope` is the table's.
    pub(crate) async fn of(
        db: &mut Db,
        job: &Job,
        permit: &Permit,
        table: &Entry,
        scope: &Scope,
    ) -> Result<Option<Self>> {
        let is_internal = job.user.is_none() && job.script.is_none() && job.workspace == scope.id;
        let how = match job.attempt {
            Some(attempt) => {
                let node = |row: &Row| {
                    let kind = row.get::<NodeKind>("node_kind")?;
                    let (node, run) = (row.get::<String>("node_name")?, row.get::<Uuid>("run_id")?);
                    let is_shown = !(is_internal && matches!(kind, NodeKind::Sql));
                    Ok(is_shown.then(|| format!("{kind} node {node} of run {run}")))
                };
                let found = sql!("SELECT * FROM instances WHERE id = $1", attempt.instance);
                found.first(db, node).await?.flatten()
            }
            None if is_internal => None,
            None => Some(match job.lane.as_str() {
                lane::QUERY => format!("query {}", job.id),
                lane::INSPECT => "preview".into(),
                lane::PROFILE => "profile, diff or quality check".into(),
                other => other.into(),
            }),
        };
        Ok(how.map(|how| {
            let read = Read {
                workspace: scope.id,
                workspace_name: scope.name.clone(),
                env: table.env,
                table: table.definition.name.clone(),
            };
            Self { user: permit.actor.name.clone(), detail: read.detail(permit, &how), read }
        }))
    }

    pub(crate) async fn record(&self, db: &mut Db, job: Uuid, table: Uuid) -> Result<()> {
        let event = self.read.event(&self.user, "table.read").detail(&self.detail);
        Event { read: Some((job, table)), ..event }.record(db).await
    }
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
        let detail = read.detail(permit, &format!("query {query}, {what}"));
        read.event(&permit.actor.name, "table.export").detail(detail).record(db).await?;
    }
    permit.did("query.export", &query.to_string()).env(env).detail(what).record(db).await
}
