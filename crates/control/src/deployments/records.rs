//! The history of deployments, with those that wait for approval.

use headrace_api::{
    Problem, Result, Uuid,
    deploy::{
        DeployedKind, Deployment, DeploymentState, GetDeployment, ListDeployments, PAGE_SIZE,
    },
};

use super::Request;
use crate::{
    Control,
    access::{Permit, Scope},
    store::{Db, Row, now},
    workflows::stored::version_in,
};

const DEPLOYMENTS: &str = "
    SELECT d.*, COALESCE(workflows.name, streams.name, rule_sets.name) AS name FROM deployments d
    LEFT JOIN rule_sets ON rule_sets.id = rules_id
    LEFT JOIN workflows ON workflows.id = workflow_id LEFT JOIN streams ON streams.id = stream_id";

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListDeployments,
) -> Result<Vec<Deployment>> {
    sql!(
        "{DEPLOYMENTS} WHERE d.workspace_id = $1 AND d.id < $2
         AND ($3 IS NULL OR workflows.name = $3 OR lower($3) IN (streams.name, rule_sets.name))
         AND ($4 IS NULL OR state = $4)
         ORDER BY d.id DESC LIMIT {PAGE_SIZE}",
        permit.workspace.id,
        request.before.unwrap_or(Uuid::max()),
        request.workflow,
        request.state.map(DeploymentState::as_str),
    )
    .all(&mut *control.store.read().await?, from_row)
    .await
}

pub async fn get(control: Control, permit: Permit, request: GetDeployment) -> Result<Deployment> {
    find(&mut *control.store.read().await?, &permit.workspace, request.deployment).await
}

pub(super) async fn find(db: &mut Db, scope: &Scope, id: Uuid) -> Result<Deployment> {
    let found = sql!("{DEPLOYMENTS} WHERE d.workspace_id = $1 AND d.id = $2", scope.id, id);
    found.first(db, from_row).await?.ok_or_else(|| Problem::not_found("deployment", id))
}

/// Of a workflow, a stream or a set of rules.
pub(crate) async fn latest(
    db: &mut Db,
    subject: Uuid,
    state: DeploymentState,
) -> Result<Option<Deployment>> {
    sql!(
        "{DEPLOYMENTS} WHERE (workflow_id = $1 OR stream_id = $1 OR rules_id = $1) AND state = $2
         ORDER BY d.id DESC LIMIT 1",
        subject,
        state.as_str()
    )
    .first(db, from_row)
    .await
}

/// Adds a pending one.
pub(super) async fn add(db: &mut Db, permit: &Permit, request: &Request<'_>) -> Result<Deployment> {
    let Request { kind, subject, version, replaces, message } = *request;
    let id = Uuid::now_v7();
    sql!(
        "INSERT INTO deployments (id, workspace_id, {kind}_id, version, replaces, state, message,
           requested_by, requested_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        id,
        permit.workspace.id,
        subject,
        version.map(u64::from),
        replaces.map(u64::from),
        DeploymentState::Pending.as_str(),
        message,
        permit.actor.name,
        now(),
    )
    .run(db)
    .await?;
    find(db, &permit.workspace, id).await
}

pub(super) async fn close(
    db: &mut Db,
    permit: &Permit,
    id: Uuid,
    state: DeploymentState,
    comment: &str,
) -> Result<Deployment> {
    sql!(
        "UPDATE deployments SET state = $2, decided_by = $3, decided_at = $4, comment = $5
         WHERE id = $1",
        id,
        state.as_str(),
        permit.actor.name,
        now(),
        comment,
    )
    .run(db)
    .await?;
    find(db, &permit.workspace, id).await
}

fn from_row(row: &Row) -> Result<Deployment> {
    Ok(Deployment {
        id: row.get("id")?,
        kind: match row.get::<Option<Uuid>>("stream_id")? {
            Some(_) => DeployedKind::Stream,
            None if row.get::<Option<Uuid>>("rules_id")?.is_some() => DeployedKind::Rules,
            None => DeployedKind::Workflow,
        },
        workflow: row.get("name")?,
        version: version_in(row, "version")?,
        replaces: version_in(row, "replaces")?,
        state: row.get::<String>("state")?.parse()?,
        message: row.get("message")?,
        requested_by: row.get("requested_by")?,
        requested_at: row.get("requested_at")?,
        decided_by: row.get("decided_by")?,
        decided_at: row.get("decided_at")?,
        comment: row.get("comment")?,
    })
}
