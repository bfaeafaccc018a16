//! A table's versions: listing them, and finding the one that `AS OF` means.

use chrono::TimeDelta;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    history::{ListVersions, Operation, Origin, RESTORABLE_DAYS, Version},
    job::AsOf,
    table::{PartitionValues, TableDefinition},
};

use super::{Entry, definitions, partitions};
use crate::{
    Control,
    access::Permit,
    store::{Db, Json, Row, now},
};

pub(crate) const RESTORABLE: TimeDelta = TimeDelta::days(RESTORABLE_DAYS as i64);
const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 1000;
/// How many of a version's partitions are named.
const NAMED: usize = 5;

/// A version outlasts the run or the query that made it.
const VERSIONS: &str = "
    SELECT v.*, run_id, node_name, title, COALESCE(jobs.id, past.id) AS query_id
    FROM table_versions v LEFT JOIN past_queries past ON past.id = v.job_id
    LEFT JOIN jobs ON jobs.id = v.job_id LEFT JOIN runs ON runs.id = run_id
    WHERE v.table_id = $1";

/// A version as it is stored, with neither its partitions' labels nor a time for undoing it.
pub(super) struct Record {
    pub version: Version,
    pub defines: bool,
    changes_partitions: bool,
}

impl Record {
    fn from_row(row: &Row) -> Result<Self> {
        let origin = match row.get("run_id")? {
            Some(run) => {
                Some(Origin::Run { run, title: row.get("title")?, node: row.get("node_name")? })
            }
            None => row.get::<Option<Uuid>>("query_id")?.map(|query| Origin::Query { query }),
        };
        let version = Version {
            version: row.get("version")?,
            at: row.get("committed_at")?,
            operation: row.get("operation")?,
            user: row.get("user_name")?,
            origin,
            partitions: Vec::new(),
            partition_count: row.get("partition_count")?,
            rows_added: row.get("rows_added")?,
            rows_removed: row.get("rows_removed")?,
            restorable_until: None,
        };
        let defines = row.get::<Option<String>>("definition")?.is_some();
        Ok(Self { changes_partitions: version.partition_count > 0, version, defines })
    }

    pub(super) async fn find(db: &mut Db, table: &Entry, version: u64) -> Result<Self> {
        let found = sql!("{VERSIONS} AND v.version = $2", table.id, version);
        found.first(db, Self::from_row).await?.ok_or_else(|| match version < table.versions {
            true => no_longer_kept(table),
            false => no_such_version(table, version),
        })
    }

    /// Why undoing it would not be exact, if so. `defined_in` is the last version that defines.
    pub(super) fn obstacle(&self, table: &Entry, defined_in: u64) -> Option<Problem> {
        let (Version { version, at, operation, .. }, name) =
            (&self.version, &table.definition.name);
        let refuse = |cause: String| {
            Problem::conflict(format!("Version {version} of `{name}` can't be undone: {cause}."))
        };
        let copy_instead = format!(
            "Copy the rows that you need from `{name} VERSION AS OF {}`.",
            version.saturating_sub(1)
        );
        Some(match operation {
            Operation::Create => refuse("it created the table".into()).fix("Drop the table."),
            _ if *operation == Operation::Compact || !self.changes_partitions => {
                refuse("it changed no rows".into())
            }
            _ if *version <= table.horizon || *at + RESTORABLE < now() => {
                refuse(format!("it is over {RESTORABLE_DAYS} days old"))
            }
            _ if *version < table.laid_out_in => {
                refuse(format!("version {} has changed the columns since", table.laid_out_in))
                    .fix(copy_instead)
            }
            _ if self.defines && *version < defined_in => {
                refuse(format!("version {defined_in} has changed the definition since"))
                    .fix(copy_instead)
            }
            _ => return None,
        })
    }
}

/// The last version that set the table's definition.
pub(super) async fn defined_in(db: &mut Db, table: Uuid) -> Result<u64> {
    sql!(
        "SELECT version FROM table_versions WHERE table_id = $1 AND definition IS NOT NULL
         ORDER BY version DESC LIMIT 1",
        table
    )
    .count(db)
    .await
}

/// Fills in what the records leave out.
pub(super) async fn describe(
    db: &mut Db,
    table: &Entry,
    records: Vec<Record>,
) -> Result<Vec<Version>> {
    let defined_in = defined_in(db, table.id).await?;
    let mut versions = Vec::new();
    for record in records {
        let can_undo = table.captured.is_none() && record.obstacle(table, defined_in).is_none();
        let mut version = record.version;
        version.restorable_until = can_undo.then(|| version.at + RESTORABLE);
        // A version that changes the partition columns names the partitions that it drops.
        let earlier = match version.version <= table.laid_out_in {
            true => Some(definitions::at(db, table.id, version.version.saturating_sub(1)).await?),
            false => None,
        };
        let definition = earlier.as_ref().unwrap_or(&table.definition);
        let first = sql!(
            "SELECT partition_values FROM partition_changes WHERE table_id = $1 AND version = $2
             ORDER BY partition_values LIMIT {NAMED}",
            table.id,
            version.version
        );
        let labels = partitions::listed(db, first).await?;
        let labels = labels.iter().map(|values| definition.partition_label(values));
        version.partitions = labels.filter(|label| !label.is_empty()).collect();
        if version.partitions.is_empty() {
            version.partition_count = 0;
        }
        versions.push(version);
    }
    Ok(versions)
}

pub async fn list_versions(
    control: Control,
    permit: Permit,
    request: ListVersions,
) -> Result<Vec<Version>> {
    let ListVersions { env, table, partition, before, limit, .. } = request;
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        let message = format!("A list has 1 to {MAX_LIMIT} versions.");
        return Err(Problem::invalid(message)
            .fix("Page through them with `before`.")
            .field("limit"));
    }
    let db = &mut *control.store.read().await?;
    let table = super::find(db, &permit.workspace, env, &table).await?;
    crate::grants::require_partitions(db, &permit, &table).await?;
    let (before, limit) = (before.unwrap_or(table.versions), u64::from(limit));
    let latest = match partition {
        None => {
            sql!(
                "{VERSIONS} AND v.version < $2 ORDER BY v.version DESC LIMIT $3",
                table.id,
                before,
                limit
            )
        }
        Some(label) => sql!(
            "{VERSIONS} AND v.version IN (SELECT version FROM partition_changes
               WHERE table_id = $1 AND partition_values = $4 AND version < $2
               ORDER BY version DESC LIMIT $3)
             ORDER BY v.version DESC",
            table.id,
            before,
            limit,
            Json(values_of(&table.definition, &label)?),
        ),
    };
    let records = latest.all(db, Record::from_row).await?;
    describe(db, &table, records).await
}

/// Reads a label. A value may hold `/` and `=`, so it ends only where the next column is named.
fn values_of(definition: &TableDefinition, label: &str) -> Result<PartitionValues> {
    let read = || {
        let (first, others) = definition.partition_columns.split_first()?;
        let (mut values, mut rest) = (Vec::new(), label.strip_prefix(&format!("{}=", first.name))?);
        for column in others {
            let (value, after) = rest.split_once(&format!("/{}=", column.name))?;
            values.push(value.to_owned());
            rest = after;
        }
        values.push(rest.to_owned());
        Some(values)
    };
    read().ok_or_else(|| {
        let blanks = vec!["…".to_owned(); definition.partition_columns.len()];
        let fix = match definition.partition_label(&blanks) {
            form if form.is_empty() => "It is not partitioned, so name none.".into(),
            form => format!("Write it as {form}."),
        };
        Problem::invalid(format!("That is not the label of a partition of `{}`.", definition.name))
            .fix(fix)
            .field("partition")
    })
}

/// The version to read for `AS OF`, whose files outlast any job that starts now.
pub(super) async fn readable_version(db: &mut Db, table: &Entry, as_of: AsOf) -> Result<u64> {
    table.require_rows()?;
    let version = match as_of {
        AsOf::Version(version) if version < table.versions => version,
        AsOf::Version(version) => return Err(no_such_version(table, version)),
        AsOf::Time(time) => last_before(db, table, time).await?,
    };
    // Compactions since then have left the rows as they were.
    if version >= table.changed_in {
        return Ok(table.latest_version());
    }
    let replaced_at = Record::find(db, table, version + 1).await?.version.at;
    if version < table.horizon || replaced_at + RESTORABLE < now() {
        return Err(no_longer_kept(table));
    }
    Ok(version)
}

async fn last_before(db: &mut Db, table: &Entry, time: Timestamp) -> Result<u64> {
    let name = &table.definition.name;
    if time > chrono::Utc::now() {
        return Err(Problem::invalid(format!("`{name}` can't be read as of a time to come."))
            .fix("Give a time that has passed, in the workspace's time zone."));
    }
    let last = sql!(
        "SELECT version FROM table_versions WHERE table_id = $1 AND committed_at < $2
         ORDER BY committed_at DESC, version DESC LIMIT 1",
        table.id,
        // Stored times are cut to the millisecond.
        time + TimeDelta::microseconds(999),
    );
    last.value(db).await?.ok_or_else(|| {
        Problem::new(ProblemKind::NotFound, format!("`{name}` did not exist at that time."))
            .fix("Give a later time. The table's page lists its versions.")
    })
}

fn no_such_version(table: &Entry, version: u64) -> Problem {
    let name = &table.definition.name;
    Problem::new(ProblemKind::NotFound, format!("`{name}` has no version {version}."))
        .fix(format!("Its latest is {}.", table.latest_version()))
}

pub(super) fn no_longer_kept(table: &Entry) -> Problem {
    let name = &table.definition.name;
    Problem::new(ProblemKind::NotFound, format!("That version of `{name}` is no longer kept."))
        .fix(format!("A version lasts for {RESTORABLE_DAYS} days after the next one replaces it."))
}
