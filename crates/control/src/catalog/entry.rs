//! A table's row in the catalog.

use chrono::TimeDelta;
use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    capture::{Captured, Facet},
    job::{Sight, TableRef, TableSnapshot},
    stream::{Selection, TablePhase},
    table::{Table, TableDefinition},
};

use super::{files, partitions};
use crate::{
    access::Scope,
    store::{Db, Row, Statement},
    streams::subscribed::counts,
};

/// Selects what [`Entry::from_row`] reads.
pub(super) const TABLES: &str = "
    SELECT tables.*, (SELECT MIN(written_at) FROM partitions
      WHERE table_id = tables.id AND partitions.lifecycle_disabled = 0) AS oldest_write,
      c.selection, c.phase, c.key_columns, c.since, c.gaps, c.last_change_at,
      COALESCE(c.ended_at, c.doubted_at, s.watermark) AS readable_until, streams.name AS stream_name,
      c.row_count AS state_rows, c.inserts, c.updates, c.deletes,
      (SELECT row_count FROM tables base WHERE base.id = c.base_id) AS base_rows,
      (SELECT row_count FROM tables changes WHERE changes.id = c.log_id) AS log_rows
    FROM tables LEFT JOIN captures c ON c.id = capture_id
    LEFT JOIN subscriptions s ON s.id = c.subscription_id
    LEFT JOIN streams ON streams.id = s.stream_id";

/// A table or a view.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub id: Uuid,
    pub workspace: Uuid,
    pub env: Env,
    pub definition: TableDefinition,
    pub layout: u64,
    /// How many versions it has, which is also the number of the next.
    pub versions: u64,
    /// How many of them its Delta log has.
    pub logged_versions: u64,
    /// The version that brought the present layout.
    pub laid_out_in: u64,
    /// The last version that was not a compaction.
    pub changed_in: u64,
    /// The oldest version of which vacuum has left every file.
    pub horizon: u64,
    pub rows: u64,
    pub bytes: u64,
    pub partitions: u64,
    pub files: u64,
    pub lifecycle_disabled: bool,
    pub dropped_at: Option<Timestamp>,
    /// Its definition is then the one that SQL sees, and its versions have that of its files.
    pub captured: Option<Captured>,
    created_by: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// Among the partitions that may expire.
    oldest_write: Option<Timestamp>,
}

impl Entry {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        let captured =
            row.get::<Option<_>>("capture_id")?.map(|id| captured(row, id)).transpose()?;
        let changed_at = row.optional_micros("last_change_at")?.unwrap_or_default();
        Ok(Self {
            id: row.get("id")?,
            workspace: row.get("workspace_id")?,
            env: row.get("env")?,
            definition: row.json("definition")?,
            layout: row.get("layout")?,
            versions: row.get("versions")?,
            logged_versions: row.get("logged_versions")?,
            laid_out_in: row.get("laid_out_in")?,
            changed_in: row.get("changed_in")?,
            horizon: row.get("horizon")?,
            rows: match captured.as_ref().map(|captured| captured.facet) {
                Some(Facet::State) => row.get("state_rows")?,
                Some(Facet::History) => history_rows(row)?,
                _ => row.get("row_count")?,
            },
            bytes: row.get("byte_count")?,
            partitions: row.get("partition_count")?,
            files: row.get("file_count")?,
            lifecycle_disabled: row.get("lifecycle_disabled")?,
            dropped_at: row.get("dropped_at")?,
            created_by: row.get("created_by")?,
            created_at: row.get("created_at")?,
            updated_at: changed_at.max(row.get("updated_at")?),
            captured,
            oldest_write: row.get("oldest_write")?,
        })
    }

    /// In whatever workspace, and even if it is dropped.
    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Option<Self>> {
        sql!("{TABLES} WHERE tables.id = $1", id).first(db, Self::from_row).await
    }

    pub(crate) async fn load_many(db: &mut Db, ids: &[Uuid]) -> Result<Vec<Self>> {
        let mut tables = Vec::new();
        for some in Statement::among(&format!("{TABLES} WHERE tables.id"), ids) {
            tables.extend(some.all(db, Self::from_row).await?);
        }
        Ok(tables)
    }

    pub(crate) fn latest_version(&self) -> u64 {
        self.versions.saturating_sub(1)
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        !self.definition.partition_columns.is_empty()
    }

    pub(crate) fn is_view(&self) -> bool {
        self.definition.view.is_some()
    }

    pub(crate) fn facet(&self) -> Option<Facet> {
        self.captured.as_ref().map(|captured| captured.facet)
    }

    /// Whether its files are its rows, as they are not for a view, a state or a history.
    pub(crate) fn has_delta_log(&self) -> bool {
        !self.is_view() && !matches!(self.facet(), Some(Facet::State | Facet::History))
    }

    /// Refuses a captured table, which only its stream and upkeep change.
    pub(crate) fn require_changeable(&self) -> Result<()> {
        let Some(Captured { from, .. }) = &self.captured else { return Ok(()) };
        let name = &self.definition.name;
        let message = format!("`{name}` is captured from `{from}`, and only a stream changes it.");
        Err(Problem::conflict(message).fix(format!(
            "Change the source or the stream, or work on a copy, as made by \
             `CREATE TABLE {name}_copy AS SELECT * FROM {name}`."
        )))
    }

    /// A captured table goes once no stream has it, and then whole.
    pub(crate) fn require_droppable(&self) -> Result<()> {
        let Some(Captured { target, stream, phase, facet, .. }) = &self.captured else {
            return Ok(());
        };
        let (name, stream) = (&self.definition.name, stream.as_deref().unwrap_or_default());
        if *phase != TablePhase::Removed {
            return Err(Problem::conflict(format!("The stream `{stream}` still writes `{name}`."))
                .fix(format!("Remove `{target}` from the stream, or delete the stream, first.")));
        }
        if *facet != Facet::State {
            return Err(Problem::conflict(format!("`{name}` is a part of `{target}`."))
                .fix(format!("Drop `{target}`, which drops its base, log and history too.")));
        }
        Ok(())
    }

    /// Refuses a view, where stored rows are needed.
    pub(crate) fn require_rows(&self) -> Result<()> {
        if self.is_view() {
            let name = &self.definition.name;
            return Err(Problem::invalid(format!("`{name}` is a view, which stores no rows."))
                .fix("Name a table instead. Only a query can read a view."));
        }
        Ok(())
    }

    /// How long a partition lasts after its last write, unless it is exempt.
    pub(crate) fn lifecycle(&self) -> Option<TimeDelta> {
        let days = self.definition.lifecycle_days.filter(|_| !self.lifecycle_disabled)?;
        Some(TimeDelta::days(days.into()))
    }

    pub(crate) fn reference(&self, scope: &Scope) -> TableRef {
        let (schema, definition) = (scope.schema(self.env), self.definition.clone());
        TableRef { id: self.id, schema, definition, layout: self.layout }
    }

    pub(crate) fn describe(self) -> Table {
        Table {
            id: self.id,
            version: self.latest_version(),
            rows: self.rows,
            bytes: self.bytes,
            partitions: self.partitions,
            files: self.files,
            created_at: self.created_at,
            updated_at: self.updated_at,
            expires_at: self.oldest_write.zip(self.lifecycle()).map(|(at, lasts)| at + lasts),
            lifecycle_disabled: self.lifecycle_disabled,
            created_by: self.created_by,
            definition: self.definition,
            captured: self.captured,
        }
    }

    pub(crate) async fn snapshot(&self, db: &mut Db, scope: &Scope) -> Result<TableSnapshot> {
        let version = self.latest_version();
        let partitions = partitions::all(db, self.id).await?;
        Ok(TableSnapshot {
            table: self.reference(scope),
            version,
            partitions: partitions.into_iter().filter(|values| !values.is_empty()).collect(),
            files: files::all(db, self.id, version).await?,
            sight: Sight::default(),
        })
    }
}

fn captured(row: &Row, id: Uuid) -> Result<Captured> {
    let Selection { from, target, .. } = row.json("selection")?;
    let since = row.optional_micros("since")?;
    Ok(Captured {
        id,
        facet: row.get("facet")?,
        target,
        stream: row.get("stream_name")?,
        from,
        phase: row.get("phase")?,
        key: row.json("key_columns")?,
        since,
        until: since.and(row.optional_micros("readable_until")?),
        gaps: row.json("gaps")?,
    })
}

/// The base's rows and one for each change. An update has two rows in the log, and once old ones
/// have gone, the share of updates is taken to be what it always was.
fn history_rows(row: &Row) -> Result<u64> {
    let (changes, log_rows) = (counts(row)?, row.get::<u64>("log_rows")?);
    let logged = u128::from(changes.total() + changes.updates).max(1);
    let versions = u128::from(log_rows) * u128::from(changes.total()) / logged;
    Ok(row.get::<u64>("base_rows")? + versions as u64)
}
