//! A table's partitions. An unpartitioned table has one, with no values.

use std::collections::BTreeSet;

use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    history::Operation,
    table::{Partition, PartitionValues},
    words::count,
};

use super::{Entry, revision::Revision};
use crate::{
    access::Permit,
    store::{Db, Json, Statement},
};

pub(crate) type Partitions = BTreeSet<PartitionValues>;

/// The partitions in a statement's first column.
pub(crate) async fn listed(db: &mut Db, statement: Statement) -> Result<Partitions> {
    Ok(statement.column(db).await?.into_iter().map(|Json(values)| values).collect())
}

pub(crate) async fn all(db: &mut Db, table: Uuid) -> Result<Partitions> {
    listed(db, sql!("SELECT partition_values FROM partitions WHERE table_id = $1", table)).await
}

/// Those that a user has changed after a version, other than by this job.
pub(crate) async fn changed_since(
    db: &mut Db,
    table: Uuid,
    version: u64,
    job: Option<Uuid>,
) -> Result<Partitions> {
    let changed = sql!(
        "SELECT partition_values FROM partition_changes
         WHERE table_id = $1 AND version IN (SELECT version FROM table_versions
           WHERE table_id = $1 AND version > $2 AND user_name IS NOT NULL AND operation <> $3
             AND COALESCE(job_id, '') <> $4)",
        table,
        version,
        Operation::AddPartitions,
        job.unwrap_or_default(),
    );
    listed(db, changed).await
}

/// Those that a lifecycle may remove and that no user has written since then, with their rows.
pub(crate) async fn idle_since(
    db: &mut Db,
    table: Uuid,
    since: Timestamp,
) -> Result<(Partitions, u64)> {
    let idle = sql!(
        "SELECT partition_values, row_count FROM partitions
         WHERE table_id = $1 AND lifecycle_disabled = 0 AND written_at < $2",
        table,
        since
    )
    .all(db, |row| Ok((row.json("partition_values")?, row.get::<u64>("row_count")?)))
    .await?;
    let rows = idle.iter().map(|(_, rows)| rows).sum();
    Ok((idle.into_iter().map(|(values, _)| values).collect(), rows))
}

/// In the order of their values. An unpartitioned table shows none.
pub(crate) async fn describe(db: &mut Db, table: &Entry) -> Result<Vec<Partition>> {
    let mut partitions =
        sql!("SELECT * FROM partitions WHERE table_id = $1 AND partition_values <> '[]'", table.id)
            .all(db, |row| {
                let values: PartitionValues = row.json("partition_values")?;
                let written_at: Timestamp = row.get("written_at")?;
                let lifecycle_disabled: bool = row.get("lifecycle_disabled")?;
                let lifecycle = table.lifecycle().filter(|_| !lifecycle_disabled);
                Ok(Partition {
                    label: table.definition.partition_label(&values),
                    values,
                    rows: row.get("row_count")?,
                    bytes: row.get("byte_count")?,
                    files: row.get("file_count")?,
                    written_at,
                    expires_at: lifecycle.map(|lasts| written_at + lasts),
                    lifecycle_disabled,
                })
            })
            .await?;
    partitions.sort_by(|a, b| a.values.cmp(&b.values));
    Ok(partitions)
}

/// Splits whole partitions into those that the table has, and those that it lacks.
async fn present_and_absent(
    db: &mut Db,
    table: &Entry,
    partitions: Vec<PartitionValues>,
) -> Result<(Partitions, Partitions)> {
    let (name, depth) = (&table.definition.name, table.definition.partition_columns.len());
    if depth == 0 {
        return Err(Problem::invalid(format!("`{name}` is not partitioned.")));
    }
    let (mut present, mut absent) = (Partitions::new(), Partitions::new());
    for values in partitions {
        if values.len() != depth {
            return Err(Problem::invalid(format!("A partition of `{name}` is named in part."))
                .fix("Give every partition column a value."));
        }
        let found = sql!(
            "SELECT COUNT(*) FROM partitions WHERE table_id = $1 AND partition_values = $2",
            table.id,
            Json(&values)
        );
        if found.count(db).await? > 0 { &mut present } else { &mut absent }.insert(values);
    }
    Ok((present, absent))
}

/// Tells whether any was new.
pub(super) async fn add(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    table: &Entry,
    partitions: Vec<PartitionValues>,
) -> Result<bool> {
    let (_, written) = present_and_absent(db, table, partitions).await?;
    if written.is_empty() {
        return Ok(false);
    }
    let revision = Revision { written, ..Revision::new(Operation::AddPartitions, Some(job)) };
    revision.commit(db, permit, table).await.map(|()| true)
}

/// Tells whether any was there.
pub(super) async fn remove(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    table: &Entry,
    partitions: Vec<PartitionValues>,
) -> Result<bool> {
    let (dropped, _) = present_and_absent(db, table, partitions).await?;
    if dropped.is_empty() {
        return Ok(false);
    }
    let revision = Revision::dropping(Operation::DropPartitions, Some(job), dropped);
    revision.commit(db, permit, table).await.map(|()| true)
}

/// For the whole table, unless partitions are given.
pub(super) async fn switch_lifecycle(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    partitions: Option<Vec<PartitionValues>>,
    disabled: bool,
) -> Result<()> {
    let name = &table.definition.name;
    let mut detail = format!("lifecycle {}", if disabled { "disabled" } else { "enabled" });
    if let Some(partitions) = partitions {
        let (present, absent) = present_and_absent(db, table, partitions).await?;
        if let Some(values) = absent.first() {
            let message = format!("`{name}` has no such partition.");
            return Err(Problem::new(ProblemKind::NotFound, message)
                .fix(format!("List them with SHOW PARTITIONS {name}."))
                .row_data(table.definition.partition_label(values)));
        }
        for values in &present {
            sql!(
                "UPDATE partitions SET lifecycle_disabled = $3
                 WHERE table_id = $1 AND partition_values = $2",
                table.id,
                Json(values),
                disabled
            )
            .run(db)
            .await?;
        }
        detail += &format!(" for {}", count(present.len() as u64, "partition"));
    } else {
        sql!("UPDATE tables SET lifecycle_disabled = $2 WHERE id = $1", table.id, disabled)
            .run(db)
            .await?;
    }
    permit.did("table.change", name).env(table.env).detail(detail).record(db).await
}
