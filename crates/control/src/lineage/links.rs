//! The links that writes have recorded. They commit with the data, and outlast it.

use std::collections::HashMap;

use headrace_api::{
    Result, Uuid,
    history::Operation,
    job::{Replace, TableWrite},
    lineage::{Carrier, CarrierKind, ColumnEdge, ColumnKey, Dataset, Derivation, Inflow},
    problem::OrInternal,
    table::TableDefinition,
};

use crate::{
    catalog::Entry,
    masks,
    store::{Db, Json, Row},
    vault::digest,
};

/// Records where a write's values come from, and which earlier links it takes the place of.
pub(crate) async fn record(
    db: &mut Db,
    table: &Entry,
    job: Uuid,
    write: &TableWrite,
) -> Result<()> {
    let is_whole = write.replace == Replace::Table
        || (write.replace == Replace::Partitions && !table.is_partitioned());
    let empties = is_whole
        && matches!(write.operation, Operation::Overwrite | Operation::Truncate)
        && !write.lineage.iter().any(|inflow| inflow.from.id() == Some(table.id));
    if write.lineage.is_empty() && !empties {
        return Ok(());
    }
    let (carrier, turn) = writer(db, job).await?;
    if empties || carrier.kind == CarrierKind::Node {
        // A node's present code stands for all that it has ever run.
        sql!(
            "UPDATE lineage_links SET superseded_in = $2 WHERE table_id = $1
               AND superseded_in IS NULL AND ($3 = 1 OR (carrier = $4 AND written_by <> $5))",
            table.id,
            table.versions,
            empties,
            Json(&carrier),
            turn,
        )
        .run(db)
        .await?;
    }
    for inflow in &write.lineage {
        let digest = add(db, table.id, inflow, &carrier).await?;
        sql!(
            "UPDATE lineage_links SET written_by = $3, superseded_in = NULL
             WHERE table_id = $1 AND digest = $2",
            table.id,
            digest,
            turn
        )
        .run(db)
        .await?;
    }
    Ok(())
}

/// Has masks hold for a write's rows before they are committed, and draws nothing.
pub(crate) async fn foresee(db: &mut Db, table: Uuid, job: Uuid, write: &TableWrite) -> Result<()> {
    let (carrier, _) = writer(db, job).await?;
    for inflow in &write.lineage {
        add(db, table, inflow, &carrier).await?;
    }
    Ok(())
}

/// For a link that only masks follow.
pub(super) async fn add_undrawn(db: &mut Db, table: Uuid, inflow: &Inflow) -> Result<()> {
    match inflow.edges.is_empty() {
        true => Ok(()),
        false => add(db, table, inflow, &by_hand()).await.map(drop),
    }
}

pub(super) fn by_hand() -> Carrier {
    Carrier { kind: CarrierKind::Manual, name: String::new(), workflow: None }
}

/// What a job runs, and an id that all attempts of one instance share. A node's workflow is given
/// by its id, which outlasts a rename.
async fn writer(db: &mut Db, job: Uuid) -> Result<(Carrier, Uuid)> {
    let node = sql!(
        "SELECT instances.id, instances.workflow_id, instances.node_name
         FROM jobs JOIN instances ON instances.id = jobs.instance_id
         WHERE jobs.id = $1 AND instances.workflow_id IS NOT NULL",
        job
    );
    let read = |row: &Row| {
        let (name, workflow) = (row.get("node_name")?, row.get("workflow_id")?);
        Ok((Carrier { kind: CarrierKind::Node, name, workflow }, row.get("id")?))
    };
    Ok(node.first(db, read).await?.unwrap_or_else(|| (by_hand(), job)))
}

/// Adds a link that is not drawn, unless it is there. Gives its digest.
async fn add(db: &mut Db, table: Uuid, inflow: &Inflow, carrier: &Carrier) -> Result<String> {
    let digest = digest(&serde_json::to_string(&(inflow, carrier)).or_internal()?);
    let added = sql!(
        "INSERT INTO lineage_links (table_id, digest, from_table, origin, carrier, behind_view,
           written_by, superseded_in, edges)
         VALUES ($1, $2, $3, $4, $5, $6, '', 0, $7) ON CONFLICT DO NOTHING",
        table,
        digest,
        inflow.from.id(),
        Json(&inflow.from),
        Json(carrier),
        inflow.behind_view,
        Json(&inflow.edges),
    );
    if added.run(db).await? > 0
        && let Some(from) = inflow.from.id()
    {
        masks::follow_link(db, from, table, &inflow.edges).await?;
    }
    Ok(digest)
}

/// Draws again the links that a version or a later one took the place of.
pub(crate) async fn follow_undo(db: &mut Db, table: Uuid, version: u64) -> Result<()> {
    sql!(
        "UPDATE lineage_links SET superseded_in = NULL WHERE table_id = $1 AND superseded_in >= $2",
        table,
        version
    )
    .run(db)
    .await
    .map(drop)
}

/// Where a table's columns keep their values under new ids, each descends from its former self.
/// It goes both ways, since earlier links and versions have the former ids.
pub(crate) async fn follow_new_ids(
    db: &mut Db,
    table: Uuid,
    before: &TableDefinition,
    after: &TableDefinition,
) -> Result<()> {
    let former: HashMap<_, _> = before.all_columns().map(|it| (&it.name, it)).collect();
    let edges = after.all_columns().filter_map(|column| {
        let old = former.get(&column.name).filter(|old| old.id != column.id)?;
        let (from, to) = (ColumnKey::of(old), ColumnKey::of(column));
        let copy = |(from, to)| ColumnEdge { from, to, derivation: Derivation::Copied };
        Some([(from.clone(), to.clone()), (to, from)].map(copy))
    });
    let from = Dataset::Table { id: table, name: after.name.clone() };
    let inflow = Inflow { from, behind_view: false, edges: edges.flatten().collect() };
    add_undrawn(db, table, &inflow).await
}
