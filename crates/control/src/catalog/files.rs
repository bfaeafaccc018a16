//! Finding the files that a table had at a version.

use std::{collections::HashSet, slice};

use headrace_api::{
    Result, Timestamp, Uuid,
    job::{DataFile, LevelFilter, LogFile},
    table::PartitionValues,
};

use super::partitions::Partitions;
use crate::store::{Db, Inserts, Json, Micros, Row};

/// For more partitions than this, reading the whole list is quicker than looking each one up.
const MAX_LOOKUPS: usize = 500;

/// A file with its place in the order of the table's rows.
pub(crate) struct Placed {
    pub file: DataFile,
    pub place: u64,
    pub span: Option<Span>,
}

impl Placed {
    pub(crate) fn from_row(row: &Row) -> Result<Self> {
        let span = |first_record| {
            let time = |column| row.get(column).map(|Micros(time)| time);
            let (first_at, last_at) = (time("first_at")?, time("last_at")?);
            Result::<_>::Ok(Span {
                first_record,
                last_record: row.get("last_record")?,
                first_at,
                last_at,
            })
        };
        let span = row.get::<Option<_>>("first_record")?.map(span).transpose()?;
        Ok(Self { file: from_row(row)?, place: row.get("place")?, span })
    }
}

/// The record ids and commit times of the first and the last row in a file of a log.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub first_record: i64,
    pub last_record: i64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Span {
    /// A log has so many files that their sketches are not kept.
    pub(crate) fn split(file: LogFile) -> (DataFile, Self) {
        let LogFile { file, first_record, last_record, first_at, last_at } = file;
        let span = Self { first_record, last_record, first_at, last_at };
        (DataFile { columns: Vec::new(), ..file }, span)
    }

    pub(crate) fn with(self, file: DataFile) -> LogFile {
        let Self { first_record, last_record, first_at, last_at } = self;
        LogFile { file, first_record, last_record, first_at, last_at }
    }

    pub(crate) fn through(self, later: Self) -> Self {
        Self { last_record: later.last_record, last_at: later.last_at, ..self }
    }
}

/// Has upkeep remove staged files that no version will have.
pub(crate) async fn discard<'a>(
    db: &mut Db,
    table: Uuid,
    files: impl IntoIterator<Item = &'a DataFile>,
) -> Result<()> {
    let mut discarded = Inserts::new("discarded_files (table_id, name)");
    for file in files {
        discarded.row().bind(&table).bind(&file.name);
    }
    discarded.run(db, "").await
}

pub(super) fn from_row(row: &Row) -> Result<DataFile> {
    Ok(DataFile {
        name: row.get("name")?,
        partition: row.json("partition_values")?,
        rows: row.get("row_count")?,
        bytes: row.get("byte_count")?,
        columns: row.json("sketches")?,
    })
}

/// The files that meet a SQL condition, whose parameter `$3` is `key`, in no order.
async fn select(
    db: &mut Db,
    table: Uuid,
    version: u64,
    condition: &str,
    key: &[String],
) -> Result<Vec<Placed>> {
    // The `+ 0` keeps the database from walking every version's additions instead.
    let files =
        format!("SELECT * FROM files WHERE table_id = $1 AND added_in + 0 <= $2 AND {condition}");
    sql!(
        "{files} AND removed_in IS NULL UNION ALL {files} AND removed_in > $2",
        table,
        version,
        Json(key)
    )
    .all(db, Placed::from_row)
    .await
}

const ANY: &str = "$3 IS NOT NULL";
const IN_PARTITION: &str = "partition_values = $3";
const UNDER_PREFIX: &str = "partition_values IN
    (SELECT partition_values FROM partition_prefixes WHERE table_id = $1 AND prefix = $3)";

/// The files of these partitions, in the order of their rows.
pub(crate) async fn within(
    db: &mut Db,
    table: Uuid,
    version: u64,
    partitions: &Partitions,
) -> Result<Vec<Placed>> {
    let mut files = Vec::new();
    if partitions.len() > MAX_LOOKUPS {
        files = select(db, table, version, ANY, &[]).await?;
        files.retain(|placed| partitions.contains(&placed.file.partition));
    } else {
        for values in partitions {
            files.extend(select(db, table, version, IN_PARTITION, values).await?);
        }
    }
    files.sort_by_key(|placed| placed.place);
    Ok(files)
}

/// The partitions of those of these files that the table has now.
pub(crate) async fn partitions_of(
    db: &mut Db,
    table: Uuid,
    names: &[&String],
) -> Result<Partitions> {
    let mut found = Partitions::new();
    for name in names {
        let file = sql!(
            "SELECT partition_values FROM files
             WHERE table_id = $1 AND name = $2 AND removed_in IS NULL",
            table,
            name
        );
        found.extend(super::partitions::listed(db, file).await?);
    }
    Ok(found)
}

/// All the files, in the order of their rows.
pub(crate) async fn all(db: &mut Db, table: Uuid, version: u64) -> Result<Vec<DataFile>> {
    matching(db, table, version, 0, &[]).await
}

/// The files whose partition, of `depth` levels, passes the filters, in the order of their rows.
pub(super) async fn matching(
    db: &mut Db,
    table: Uuid,
    version: u64,
    depth: usize,
    levels: &[LevelFilter],
) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    for key in leading_values(&levels[..levels.len().min(depth)]) {
        let condition = match key.len() {
            0 => ANY,
            known if known < depth => UNDER_PREFIX,
            _ => IN_PARTITION,
        };
        files.extend(select(db, table, version, condition, &key).await?);
    }
    for (level, filter) in levels.iter().enumerate() {
        if let LevelFilter::OneOf(wanted) = filter {
            let wanted: HashSet<_> = wanted.iter().collect();
            files.retain(|it| it.file.partition.get(level).is_some_and(|it| wanted.contains(it)));
        }
    }
    files.sort_by_key(|placed| placed.place);
    Ok(files.into_iter().map(|placed| placed.file).collect())
}

/// Every combination of the first levels' values, for as many levels as keep them few.
fn leading_values(levels: &[LevelFilter]) -> Partitions {
    let mut keys = Partitions::from([PartitionValues::new()]);
    for level in levels {
        let LevelFilter::OneOf(values) = level else { break };
        if keys.len() * values.len() > MAX_LOOKUPS {
            break;
        }
        keys = keys
            .iter()
            .flat_map(|key| values.iter().map(|value| [&key[..], slice::from_ref(value)].concat()))
            .collect();
    }
    keys
}
