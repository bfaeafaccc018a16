//! Drafts and versions that the server writes by itself, inside the caller's transaction.

use std::collections::BTreeSet;

use headrace_api::{
    Result, Uuid,
    workflow::{Definition, Workflow},
};

use super::{
    Fingerprints,
    saving::{Studied, check, put, revised, studied},
};
use crate::{
    Control,
    access::Permit,
    store::{Db, Json, now},
};

/// Creates the workflow unless it has a `draft` already.
pub(crate) async fn save_draft(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    (id, name): (Uuid, &str),
    draft: Option<&Workflow>,
    definition: Definition,
) -> Result<()> {
    let scope = &permit.workspace;
    check(name, &definition)?;
    let (definition, studied) = studied(control, scope, Some(name), definition).await?;
    let workflow = revised(permit, name, definition, draft.map_or(0, |draft| draft.revision));
    put(db, scope, id, &workflow, &studied).await?;
    let action = if draft.is_some() { "workflow.save" } else { "workflow.create" };
    permit.did(action, name).detail(format!("revision {}", workflow.revision)).record(db).await
}

/// Makes a version that need not be the draft, and gives its number. One that equals the latest
/// is that one.
pub(crate) async fn add_version(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    (id, name): (Uuid, &str),
    definition: Definition,
    message: &str,
) -> Result<u32> {
    check(name, &definition)?;
    let (definition, studied) = studied(control, &permit.workspace, Some(name), definition).await?;
    let Studied { fingerprints, outlines, studies } = studied;
    let latest = sql!(
        "SELECT number, fingerprints FROM workflow_versions WHERE workflow_id = $1
         ORDER BY number DESC LIMIT 1",
        id
    )
    .first(db, |row| Ok((row.get("number")?, row.json("fingerprints")?)));
    let (latest, old): (u32, Fingerprints) = latest.await?.unwrap_or_default();
    if old == fingerprints {
        return Ok(latest);
    }
    let changed = fingerprints.nodes_unlike(&old).chain(old.nodes_unlike(&fingerprints));
    let changed = BTreeSet::from_iter(changed);
    sql!(
        "INSERT INTO workflow_versions (workflow_id, number, message, committed_by, committed_at,
           changed_nodes, fingerprints, description, settings, outlines, studies, nodes)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        id,
        latest + 1,
        message,
        permit.actor.name,
        now(),
        Json(changed),
        Json(&fingerprints),
        definition.description,
        Json(definition.settings),
        Json(outlines),
        Json(studies),
        Json(definition.nodes),
    )
    .run(db)
    .await
    .map(|_| latest + 1)
}
