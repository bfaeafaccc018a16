//! Workflows: their drafts and versions, and the graph that their nodes make.

pub(crate) mod findings;
mod fingerprints;
pub(crate) mod generated;
pub(crate) mod graph;
pub mod links;
mod outline;
mod saving;
pub(crate) mod stored;
pub(crate) mod study;
pub mod versions;

use fingerprints::Fingerprints;
pub(crate) use graph::{Graphs, graph};
use headrace_api::{
    Problem, Result, Uuid,
    deploy::{GetRelease, Release},
    workflow::{GetWorkflow, ListWorkflows, Workflow, WorkflowSummary},
};
pub use saving::{apply, create, delete, save, study_older_drafts};
pub(crate) use stored::definition;
use stored::version_in;

use crate::{
    Control,
    access::{Permit, Scope},
    operations,
    store::{Db, Row},
};

/// Reads no definition.
const SUMMARIES: &str = "
    SELECT w.id, w.name, w.description, w.updated_at, drafts.fingerprints,
      latest.number AS committed, latest.fingerprints AS committed_fingerprints,
      live.number AS deployed, live.fingerprints AS deployed_fingerprints,
      (SELECT id FROM deployments
       WHERE workspace_id = w.workspace_id AND workflow_id = w.id AND state = 'pending') AS pending
    FROM workflows w JOIN drafts ON drafts.workflow_id = w.id
    LEFT JOIN workflow_versions latest ON latest.workflow_id = w.id
      AND latest.number = (SELECT MAX(number) FROM workflow_versions WHERE workflow_id = w.id)
    LEFT JOIN deployed ON deployed.workflow_id = w.id
    LEFT JOIN workflow_versions live ON live.workflow_id = w.id AND live.number = deployed.version";

pub async fn list(
    control: Control,
    permit: Permit,
    _: ListWorkflows,
) -> Result<Vec<WorkflowSummary>> {
    let db = &mut *control.store.read().await?;
    let mut listed = Vec::new();
    for (id, summary) in summaries(db, &permit.workspace).await? {
        listed.push(WorkflowSummary { last_run: operations::last_run(db, id).await?, ..summary });
    }
    Ok(listed)
}

/// Without their last runs.
pub(crate) async fn summaries(db: &mut Db, scope: &Scope) -> Result<Vec<(Uuid, WorkflowSummary)>> {
    sql!("{SUMMARIES} WHERE w.workspace_id = $1 ORDER BY lower(w.name)", scope.id)
        .all(db, |row| Ok((row.get("id")?, summary(row)?)))
        .await
}

pub async fn get(control: Control, permit: Permit, request: GetWorkflow) -> Result<Workflow> {
    Ok(find(&mut *control.store.read().await?, &permit.workspace, &request.workflow).await?.1)
}

pub async fn get_release(control: Control, permit: Permit, request: GetRelease) -> Result<Release> {
    let db = &mut *control.store.read().await?;
    let id = id_of(db, &permit.workspace, &request.workflow).await?;
    release(db, id).await
}

pub(crate) async fn release(db: &mut Db, workflow: Uuid) -> Result<Release> {
    let found = sql!("{SUMMARIES} WHERE w.id = $1", workflow).first(db, summary).await?;
    Ok(found.ok_or_else(|| Problem::not_found("workflow", workflow))?.release)
}

fn summary(row: &Row) -> Result<WorkflowSummary> {
    let text = |column| row.get::<Option<String>>(column);
    let draft: Fingerprints = row.json("fingerprints")?;
    let live: Fingerprints = row.optional_json("deployed_fingerprints")?.unwrap_or_default();
    let release = Release {
        workflow_id: row.get("id")?,
        committed: version_in(row, "committed")?,
        deployed: version_in(row, "deployed")?,
        uncommitted: text("fingerprints")? != text("committed_fingerprints")?,
        undeployed: draft != live,
        undeployed_nodes: draft.nodes_unlike(&live).cloned().collect(),
        pending: row.get("pending")?,
    };
    Ok(WorkflowSummary {
        name: row.get("name")?,
        description: row.get("description")?,
        node_count: draft.node_count(),
        updated_at: row.get("updated_at")?,
        release,
        last_run: None,
    })
}

pub(crate) async fn lookup(db: &mut Db, scope: &Scope, name: &str) -> Result<Option<Uuid>> {
    sql!("SELECT id FROM workflows WHERE workspace_id = $1 AND name = $2", scope.id, name)
        .value(db)
        .await
}

pub(crate) async fn id_of(db: &mut Db, scope: &Scope, name: &str) -> Result<Uuid> {
    if let Some(id) = lookup(db, scope, name).await? {
        return Ok(id);
    }
    let known: Vec<String> =
        sql!("SELECT name FROM workflows WHERE workspace_id = $1", scope.id).column(db).await?;
    Err(Problem::not_found("workflow", name).suggest(name, known.iter().map(String::as_str)))
}

pub(crate) async fn find(db: &mut Db, scope: &Scope, name: &str) -> Result<(Uuid, Workflow)> {
    let id = id_of(db, scope, name).await?;
    Ok((id, load(db, id).await?))
}

async fn load(db: &mut Db, id: Uuid) -> Result<Workflow> {
    let found = sql!("SELECT * FROM workflows WHERE id = $1", id).first(db, |row| {
        Ok(Workflow {
            name: row.get("name")?,
            description: row.get("description")?,
            settings: row.json("settings")?,
            nodes: row.json("nodes")?,
            revision: row.get("revision")?,
            updated_by: row.get("updated_by")?,
            updated_at: row.get("updated_at")?,
        })
    });
    found.await?.ok_or_else(|| Problem::not_found("workflow", id))
}
