//! Reading a draft and a version in the same way.

use headrace_api::{
    Env, Problem, Result, Uuid,
    workflow::{Definition, Node, WorkflowSettings},
};
use headrace_schedule::graph::WorkflowOutline;
use serde::de::DeserializeOwned;

use super::study::Study;
use crate::{
    access::Scope,
    store::{Db, Row},
};

const DRAFTS: &str = "(
    SELECT id, workspace_id, name, CAST(NULL AS BIGINT) AS version, '[]' AS former_names,
      description, settings, nodes, outlines, studies
    FROM workflows JOIN drafts ON workflow_id = id) editions";

const VERSIONS: &str = "(
    SELECT id, workspace_id, name, number AS version, v.description, v.settings, v.nodes, outlines,
      studies
    FROM workflows JOIN workflow_versions v ON workflow_id = id) editions";

const DEPLOYED: &str = "(
    SELECT id, workspace_id, name, version, former_names, v.nodes, v.settings, outlines, studies
    FROM workflows JOIN deployed ON deployed.workflow_id = id
    JOIN workflow_versions v ON v.workflow_id = id AND number = version) editions";

const OUTLINE: &str = "id, name, version, settings, outlines";

fn of_env(env: Env) -> &'static str {
    if env == Env::Dev { DRAFTS } else { DEPLOYED }
}

pub(crate) fn version_in(row: &Row, column: &str) -> Result<Option<u32>> {
    Ok(row.get::<Option<u64>>(column)?.map(|number| number as u32))
}

/// Some columns of a version, or of the draft.
async fn one<T>(
    db: &mut Db,
    workflow: Uuid,
    version: Option<u32>,
    columns: &str,
    read: impl Fn(&Row) -> Result<T>,
) -> Result<T> {
    let Some(number) = version.map(u64::from) else {
        let found = sql!("SELECT {columns} FROM {DRAFTS} WHERE id = $1", workflow).first(db, read);
        return found.await?.ok_or_else(|| Problem::not_found("workflow", workflow));
    };
    sql!("SELECT {columns} FROM {VERSIONS} WHERE id = $1 AND version = $2", workflow, number)
        .first(db, read)
        .await?
        .ok_or_else(|| no_version(number))
}

pub(super) fn no_version(number: u64) -> Problem {
    Problem::not_found("version", number).fix("Choose one of the workflow's versions.")
}

/// A version, or the draft.
pub(crate) async fn definition(
    db: &mut Db,
    workflow: Uuid,
    version: Option<u32>,
) -> Result<Definition> {
    let read = |row: &Row| {
        Ok(Definition {
            description: row.get("description")?,
            settings: row.json("settings")?,
            nodes: row.json("nodes")?,
        })
    };
    one(db, workflow, version, "description, settings, nodes", read).await
}

/// In the order of its nodes.
pub(crate) async fn studies(
    db: &mut Db,
    workflow: Uuid,
    version: Option<u32>,
) -> Result<Vec<Study>> {
    one(db, workflow, version, "studies", |row| row.json("studies")).await
}

pub(crate) async fn outline(
    db: &mut Db,
    workflow: Uuid,
    version: Option<u32>,
) -> Result<WorkflowOutline> {
    one(db, workflow, version, OUTLINE, outline_in).await
}

fn outline_in(row: &Row) -> Result<WorkflowOutline> {
    Ok(WorkflowOutline {
        id: row.get("id")?,
        name: row.get("name")?,
        version: version_in(row, "version")?,
        settings: row.json("settings")?,
        nodes: row.json("outlines")?,
    })
}

/// Each with the names that it has had since it was deployed.
pub(super) async fn outlines_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
) -> Result<Vec<(WorkflowOutline, Vec<String>)>> {
    let editions = of_env(env);
    sql!(
        "SELECT {OUTLINE}, former_names FROM {editions} WHERE workspace_id = $1 ORDER BY id",
        scope.id
    )
    .all(db, |row| Ok((outline_in(row)?, row.json("former_names")?)))
    .await
}

pub(crate) async fn studies_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
) -> Result<Vec<(String, Vec<Study>)>> {
    by_workflow(db, scope, env, "studies").await
}

pub(crate) async fn nodes_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
) -> Result<Vec<(String, Vec<Node>)>> {
    by_workflow(db, scope, env, "nodes").await
}

/// A workflow's name and settings, its nodes, and their studies in the same order.
type Code = (String, WorkflowSettings, Vec<Node>, Vec<Study>);

const CODE: &str = "name, settings, nodes, studies";

fn code_of(row: &Row) -> Result<Code> {
    Ok((row.get("name")?, row.json("settings")?, row.json("nodes")?, row.json("studies")?))
}

pub(crate) async fn code_in(db: &mut Db, scope: &Scope, env: Env) -> Result<Vec<Code>> {
    let editions = of_env(env);
    sql!("SELECT {CODE} FROM {editions} WHERE workspace_id = $1 ORDER BY lower(name)", scope.id)
        .all(db, code_of)
        .await
}

/// Every version that may have run in an environment.
pub(crate) async fn past_code_in(db: &mut Db, scope: &Scope, env: Env) -> Result<Vec<Code>> {
    sql!(
        "SELECT {CODE} FROM {VERSIONS} WHERE workspace_id = $1 AND ($2 = 1 OR EXISTS (SELECT 1
           FROM deployments d WHERE d.workflow_id = editions.id AND d.version = editions.version))",
        scope.id,
        env == Env::Dev
    )
    .all(db, code_of)
    .await
}

async fn by_workflow<T: DeserializeOwned>(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    column: &str,
) -> Result<Vec<(String, T)>> {
    let editions = of_env(env);
    sql!(
        "SELECT name, {column} FROM {editions} WHERE workspace_id = $1 ORDER BY lower(name)",
        scope.id
    )
    .all(db, |row| Ok((row.get("name")?, row.json(column)?)))
    .await
}
