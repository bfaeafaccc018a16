//! The one way in which a table changes: a new version, inside the caller's transaction.
//!
//! Its cost depends on what it changes, and never on the size or the age of the table.

use std::collections::BTreeMap;

use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    cursor::StoredCursor,
    history::Operation,
    job::DataFile,
    table::{MAX_PARTITIONS, PartitionValues, TableDefinition},
    words::{count, grouped},
};

use super::{
    Entry, cursors,
    files::Span,
    partitions::{self, Partitions},
};
use crate::{
    access::Permit,
    store::{Db, Inserts, Json, Micros, Row, now},
    upkeep::compaction,
    usage,
};

/// A SQL condition: the partition is one that version `$2` of table `$1` changes.
pub(crate) const CHANGED: &str = "table_id = $1 AND partition_values IN
    (SELECT partition_values FROM partition_changes WHERE table_id = $1 AND version = $2)";

/// Which files a version removes.
pub(crate) enum Removal<'a> {
    Nothing,
    /// All that its written and dropped partitions hold at this moment.
    Partitions,
    /// Their partitions count as written. The version is refused if one of them has gone.
    Files(Vec<&'a str>),
}

pub(crate) struct Revision<'a> {
    pub operation: Operation,
    /// The run's or the query's job that makes it.
    pub job: Option<Uuid>,
    pub definition: Option<&'a TableDefinition>,
    /// Whether files of the earlier definition become unfit.
    pub lays_out: bool,
    /// Partitions that are there afterwards, besides those of the added files.
    pub written: Partitions,
    pub dropped: Partitions,
    pub removal: Removal<'a>,
    /// Each with its place in the order of the table's rows.
    pub added: Vec<(&'a DataFile, u64)>,
    /// For a log: one for each of those.
    pub spans: Vec<Span>,
    /// The version is refused if a user has changed one of its partitions after this one.
    pub read_version: Option<u64>,
    /// More partitions that count for that, as in `TableWrite::searched`.
    pub searched: Option<&'a [Option<String>]>,
    /// An incremental sync's. The version is refused if it has moved since the sync read it.
    pub cursor: Option<&'a StoredCursor>,
}

/// What a version adds to a partition or to the table, less what it removes.
#[derive(Default, Clone, Copy)]
struct Growth {
    rows: i64,
    bytes: i64,
    files: i64,
}

impl Growth {
    fn add(&mut self, files: i64, rows: u64, bytes: u64) {
        self.rows += files * rows as i64;
        self.bytes += files * bytes as i64;
        self.files += files;
    }
}

struct Removed {
    partition: PartitionValues,
    rows: u64,
    bytes: u64,
}

const REMOVE: &str = "UPDATE files SET removed_in = $2 WHERE removed_in IS NULL";
const REMOVED: &str = "RETURNING partition_values, row_count, byte_count";

impl Removed {
    fn from_row(row: &Row) -> Result<Self> {
        let partition = row.json("partition_values")?;
        Ok(Self { partition, rows: row.get("row_count")?, bytes: row.get("byte_count")? })
    }
}

/// The sums that a version's row and its table's row record.
#[derive(Default)]
struct Tally {
    growth: Growth,
    new_partitions: i64,
    rows_added: u64,
    rows_removed: u64,
}

/// Places for new files, behind all that the table has.
pub(crate) fn appended<'a>(table: &Entry, files: &'a [DataFile]) -> Vec<(&'a DataFile, u64)> {
    files.iter().zip(table.versions << 24..).collect()
}

impl Revision<'_> {
    /// A version that so far changes nothing.
    pub(crate) fn new(operation: Operation, job: Option<Uuid>) -> Self {
        Self {
            operation,
            job,
            definition: None,
            lays_out: false,
            written: Partitions::new(),
            dropped: Partitions::new(),
            removal: Removal::Nothing,
            added: Vec::new(),
            spans: Vec::new(),
            read_version: None,
            searched: None,
            cursor: None,
        }
    }

    pub(crate) fn dropping(operation: Operation, job: Option<Uuid>, dropped: Partitions) -> Self {
        Self { dropped, removal: Removal::Partitions, ..Self::new(operation, job) }
    }

    /// Makes it the table's next version. `table` is out of date afterwards.
    pub(crate) async fn commit(
        mut self,
        db: &mut Db,
        permit: &Permit,
        table: &Entry,
    ) -> Result<()> {
        if permit.user_name().is_some() {
            table.require_changeable()?;
        }
        // Versions are found by their time, so that never runs backwards.
        let last = sql!(
            "SELECT committed_at FROM table_versions WHERE table_id = $1 AND version = $2",
            table.id,
            table.latest_version()
        );
        let at = now().max(last.value(db).await?.unwrap_or_default());
        if let Some(cursor) = self.cursor {
            cursors::advance(db, permit, table, cursor).await?;
        }
        let mut removed = self.remove_named(db, table).await?;
        self.written.extend(removed.iter().map(|file| file.partition.clone()));
        self.written.extend(self.added.iter().map(|(file, _)| file.partition.clone()));
        self.written.retain(|values| !self.dropped.contains(values));
        self.check_unchanged(db, table).await?;
        let existing = self.note_changes(db, table).await?;
        if matches!(self.removal, Removal::Partitions) {
            removed = sql!("{REMOVE} AND {CHANGED} {REMOVED}", table.id, table.versions)
                .all(db, Removed::from_row)
                .await?;
        }
        self.add_files(db, table).await?;
        let tally = self.update_partitions(db, table, at, &existing, &removed).await?;
        if table.captured.is_none() {
            usage::admit(db, table, self.size(&tally)).await?;
        }
        self.record(db, permit, table, at, &tally).await?;
        if table.rows > 0 && tally.rows_removed == table.rows {
            cursors::follow_removal(db, permit, table, &self, tally.rows_added).await?;
        } else if self.operation == Operation::Overwrite && tally.rows_added > 0 {
            cursors::follow_overwrite(db, permit, table, &self).await?;
        }
        match table.captured {
            Some(_) => Ok(()),
            None => self.audit(db, permit, table, &tally).await,
        }
    }

    fn size(&self, tally: &Tally) -> usage::Written {
        usage::Written {
            operation: self.operation,
            job: self.job,
            rows_added: tally.rows_added,
            rows_removed: tally.rows_removed,
            bytes_added: self.added.iter().map(|(file, _)| file.bytes).sum(),
            growth: tally.growth.bytes,
        }
    }

    async fn remove_named(&self, db: &mut Db, table: &Entry) -> Result<Vec<Removed>> {
        let Removal::Files(names) = &self.removal else { return Ok(Vec::new()) };
        let mut removed = Vec::new();
        for name in names {
            let file = sql!(
                "{REMOVE} AND table_id = $1 AND name = $3 {REMOVED}",
                table.id,
                table.versions,
                name
            );
            let file = file.first(db, Removed::from_row).await?;
            removed.push(file.ok_or_else(|| overtaken(table))?);
        }
        Ok(removed)
    }

    async fn check_unchanged(&self, db: &mut Db, table: &Entry) -> Result<()> {
        let Some(read) = self.read_version else { return Ok(()) };
        let changed = partitions::changed_since(db, table.id, read, self.job).await?;
        let was_searched = |values: &PartitionValues| {
            self.searched.is_some_and(|levels| {
                levels.iter().zip(values).all(|(level, it)| level.as_ref().is_none_or(|v| v == it))
            })
        };
        match changed.iter().any(|values| self.written.contains(values) || was_searched(values)) {
            true => Err(overtaken(table)),
            false => Ok(()),
        }
    }

    /// Records which partitions change, and gives those of them that are there already.
    async fn note_changes(&self, db: &mut Db, table: &Entry) -> Result<Partitions> {
        let (id, version) = (table.id, table.versions);
        let mut changes = Inserts::new("partition_changes (table_id, version, partition_values)");
        for values in self.written.union(&self.dropped) {
            changes.row().bind(&id).bind(&version).bind(&Json(values));
        }
        changes.run(db, "").await?;
        let for_undoing = sql!(
            "UPDATE partition_changes SET lifecycle_disabled = (SELECT p.lifecycle_disabled
               FROM partitions p
               WHERE p.table_id = $1 AND p.partition_values = partition_changes.partition_values)
             WHERE table_id = $1 AND version = $2",
            id,
            version
        );
        if table.captured.is_none() {
            for_undoing.run(db).await?;
        }
        let existing = sql!("SELECT partition_values FROM partitions WHERE {CHANGED}", id, version);
        partitions::listed(db, existing).await
    }

    async fn add_files(&self, db: &mut Db, table: &Entry) -> Result<()> {
        let mut files = Inserts::new(
            "files (table_id, added_in, name, partition_values, row_count, byte_count, sketches,
               place, first_record, last_record, first_at, last_at)",
        );
        let mut prefixes = Inserts::new("partition_prefixes (table_id, prefix, partition_values)");
        let mut spans = self.spans.iter();
        for (DataFile { name, partition, rows, bytes, columns }, place) in &self.added {
            let row = files.row().bind(&table.id).bind(&table.versions).bind(name);
            row.bind(&Json(partition)).bind(rows).bind(bytes).bind(&Json(columns)).bind(place);
            let span = spans.next();
            row.bind(&span.map(|it| it.first_record)).bind(&span.map(|it| it.last_record));
            row.bind(&span.map(|it| Micros(it.first_at))).bind(&span.map(|it| Micros(it.last_at)));
            for depth in 1..partition.len() {
                let prefix = Json(&partition[..depth]);
                prefixes.row().bind(&table.id).bind(&prefix).bind(&Json(partition));
            }
        }
        files.run(db, "").await?;
        prefixes.run(db, "ON CONFLICT DO NOTHING").await
    }

    async fn update_partitions(
        &self,
        db: &mut Db,
        table: &Entry,
        at: Timestamp,
        existing: &Partitions,
        removed: &[Removed],
    ) -> Result<Tally> {
        let (mut growths, mut tally) = (BTreeMap::<_, Growth>::new(), Tally::default());
        for Removed { partition, rows, bytes } in removed {
            growths.entry(partition).or_default().add(-1, *rows, *bytes);
            tally.growth.add(-1, *rows, *bytes);
            tally.rows_removed += rows;
        }
        for (DataFile { partition, rows, bytes, .. }, _) in &self.added {
            growths.entry(partition).or_default().add(1, *rows, *bytes);
            tally.growth.add(1, *rows, *bytes);
            tally.rows_added += rows;
        }
        for values in self.dropped.intersection(existing) {
            sql!(
                "DELETE FROM partitions WHERE table_id = $1 AND partition_values = $2",
                table.id,
                Json(values)
            )
            .run(db)
            .await?;
            tally.new_partitions -= i64::from(!values.is_empty());
        }
        let mut written = Inserts::new(
            "partitions (table_id, partition_values, written_at, row_count, byte_count, file_count)",
        );
        for values in &self.written {
            let Growth { rows, bytes, files } = growths.get(values).copied().unwrap_or_default();
            let row = written.row().bind(&table.id).bind(&Json(values)).bind(&at);
            row.bind(&rows).bind(&bytes).bind(&files);
            tally.new_partitions += i64::from(!values.is_empty() && !existing.contains(values));
        }
        // Moving rows to other files is no write, as far as the lifecycle goes.
        let moves_rows = matches!(self.operation, Operation::Compact | Operation::Alter);
        let clock = if moves_rows { "partitions" } else { "excluded" };
        let update = format!(
            "ON CONFLICT (table_id, partition_values) DO UPDATE SET written_at = {clock}.written_at,
               row_count = partitions.row_count + excluded.row_count,
               byte_count = partitions.byte_count + excluded.byte_count,
               file_count = partitions.file_count + excluded.file_count"
        );
        written.run(db, &update).await?;
        compaction::schedule(db, table).await?;
        Ok(tally)
    }

    async fn record(
        &self,
        db: &mut Db,
        permit: &Permit,
        table: &Entry,
        at: Timestamp,
        tally: &Tally,
    ) -> Result<()> {
        let partitions = table.partitions.saturating_add_signed(tally.new_partitions);
        if partitions > MAX_PARTITIONS && table.captured.is_none() {
            let (name, limit) = (&table.definition.name, grouped(MAX_PARTITIONS));
            let message = format!("`{name}` would have more than {limit} partitions.");
            return Err(Problem::invalid(message).fix("Partition it by something coarser."));
        }
        let version = table.versions;
        sql!(
            "INSERT INTO table_versions (table_id, version, committed_at, operation, user_name,
               job_id, definition, partition_count, rows_added, rows_removed)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            table.id,
            version,
            at,
            self.operation,
            permit.user_name(),
            self.job,
            self.definition.map(Json),
            (self.written.len() + self.dropped.len()) as u64,
            tally.rows_added,
            tally.rows_removed,
        )
        .run(db)
        .await?;
        sql!(
            "UPDATE tables SET versions = versions + 1, logged_versions = logged_versions + $2,
               changed_in = $3, updated_at = COALESCE($4, updated_at), partition_count = $5,
               row_count = row_count + $6, byte_count = byte_count + $7,
               file_count = file_count + $8
             WHERE id = $1",
            table.id,
            // Without a Delta log, nothing can fall behind.
            !table.has_delta_log(),
            if self.operation == Operation::Compact { table.changed_in } else { version },
            permit.user_name().map(|_| at),
            partitions,
            tally.growth.rows,
            tally.growth.bytes,
            tally.growth.files,
        )
        .run(db)
        .await?;
        let Some(definition) = self.definition else { return Ok(()) };
        if crate::masks::follow_definition(db, table.workspace, table.id, definition).await? {
            crate::masks::follow_rename(db, permit, table, definition).await?;
        }
        sql!(
            "UPDATE tables SET definition = $2, name = $3, lifecycle_days = $4,
               layout = layout + $5, laid_out_in = $6
             WHERE id = $1",
            table.id,
            Json(definition),
            definition.name,
            definition.lifecycle_days.map(u64::from),
            self.lays_out,
            if self.lays_out { version } else { table.laid_out_in },
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Partition values are data, and stay out of the audit trail.
    async fn audit(
        &self,
        db: &mut Db,
        permit: &Permit,
        table: &Entry,
        tally: &Tally,
    ) -> Result<()> {
        let (added, removed) = (count(tally.rows_added, "row"), count(tally.rows_removed, "row"));
        let partitions = count((self.written.len() + self.dropped.len()) as u64, "partition");
        let (action, what) = match self.operation {
            Operation::Append => ("table.append", added),
            Operation::Overwrite => ("table.overwrite", added),
            Operation::Truncate => ("table.truncate", removed),
            Operation::Update => ("table.update", partitions),
            Operation::Delete => ("table.delete", partitions),
            Operation::Merge => ("table.merge", partitions),
            Operation::AddPartitions => ("table.add_partitions", partitions),
            Operation::DropPartitions => ("table.drop_partitions", partitions + ", " + &removed),
            Operation::Expire => ("table.expire", partitions + ", " + &removed),
            // Their callers have more to say. A compaction changes no row.
            Operation::Create | Operation::Alter | Operation::Restore | Operation::Compact => {
                return Ok(());
            }
        };
        let detail = format!("{what}, version {}", table.versions);
        permit.did(action, &table.definition.name).env(table.env).detail(detail).record(db).await
    }
}

pub(super) fn overtaken(table: &Entry) -> Problem {
    let name = &table.definition.name;
    Problem::conflict(format!("`{name}` was written by another job after this one had read it."))
        .fix("Nothing was changed. Run it again.")
}
